"""The answer to "is everything delivered, and if not, why, and what do I do?"."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import takewhile
from typing import Any

from pydantic import BaseModel
from pygit2 import Commit, Oid

from hub import launcher
from hub.config import config_version, variables
from hub.daemon.backup import delivered_commit
from hub.delivery import control
from hub.delivery.control import SinkStatus
from hub.errors import BrokerError, ConfigError, MemstreamError, Problem
from hub.home import Home
from hub.importer.status import SourceStatus, source_statuses
from hub.memory import health
from hub.memory.service import Memory
from hub.store import unpushed
from hub.store.repository import Store
from hub.stream.broker import Broker
from hub.stream.reader import Stream


class StoreStatus(BaseModel):
    path: str
    id: str | None
    branch: str
    commit: str
    notes: int
    remote: str | None
    unpushed: int = 0
    unpushed_seconds: float = 0


class StreamStatus(BaseModel):
    broker: str
    name: str
    messages: int
    commit: str | None
    """The last commit that is published."""
    behind: int
    """Final commits that are not."""
    lag_seconds: float = 0


class Report(BaseModel):
    ok: bool = False
    """Nothing is behind, and there are no problems."""
    home: str
    store: StoreStatus
    hub: dict[str, Any]
    stream: StreamStatus | None = None
    sources: list[SourceStatus] = []
    sinks: list[SinkStatus] = []
    behind: list[str] = []
    problems: list[Problem] = []


@asynccontextmanager
async def open_stream(home: Home) -> AsyncIterator[Stream]:
    """This home's stream, or the one that MEMSTREAM_NATS_URL leads to on a machine with no hub."""
    store = home.load("broker").get("store") or variables(home).get("MEMSTREAM_STORE")
    async with Broker.of(home).connect() as client:
        yield await Stream.find(client, store)


async def report(memory: Memory) -> Report:
    home = memory.home
    status = await asyncio.to_thread(_local_report, memory)
    configured = memory.committer.config.sinks
    if status.hub["running"]:
        try:
            async with open_stream(home) as stream:
                await add_stream(status, memory.store, stream, list(configured))
        except MemstreamError as error:
            status.behind.append("stream")
            if status.hub.get("connected") and not any(
                problem["where"] == "stream" for problem in status.problems
            ):
                status.problems.append(error.problem("stream"))
    if status.stream is None:
        state = "starting" if status.hub["running"] else "stopped"
        status.sinks = [SinkStatus(name=name, state=state) for name in configured]
    _judge_sinks(status, home, configured, str(memory.store.final()))
    status.ok = not status.behind and not status.problems
    return status


def _local_report(memory: Memory) -> Report:
    home, store = memory.home, memory.store
    problems = health.problems(memory)
    try:
        variables(home)
    except ConfigError as error:
        problems.append(error.problem("config"))
    running = launcher.is_running(home)
    hub = home.load("hub") if running else {}
    hub.pop("hurried_at", None)
    problems += [problem for problem in hub.pop("problems", []) if problem not in problems]
    # Before the head is read: a source that has caught up has made its commits.
    sources = source_statuses(home, memory.committer.config.sources, hub_runs=running)
    head = store.head()
    summary = StoreStatus(
        path=str(home.clone),
        id=store.setting("memstream.store"),
        branch=store.branch,
        commit=str(head),
        notes=memory.index.catch_up(),
        remote=store.remote_url,
    )
    if store.remote_url:
        summary.unpushed, summary.unpushed_seconds = _waiting(unpushed.commits(store, head, store.final()))
    behind = ["remote"] if summary.unpushed else []
    for source in sources:
        if source.state in ("importing", "stopped") and not source.caught_up:
            behind.append(f"source {source.name}")
        if source.cause:
            problems.append(Problem(where=f"source {source.name}", cause=source.cause, fix=source.fix))
    return Report(
        home=str(home.root),
        store=summary,
        hub={**hub, "running": running},
        sources=sources,
        behind=behind,
        problems=problems,
    )


def _waiting(commits: Iterable[Commit]) -> tuple[int, float]:
    """How many there are, and the age of the oldest."""
    times = [commit.commit_time for commit in commits]
    return len(times), round(max(0, time.time() - min(times)), 1) if times else 0


async def add_stream(status: Report, store: Store, stream: Stream, configured: list[str]) -> None:
    tally, (_, last), final = await stream.tally(), await stream.last_checkpoint() or (0, None), store.final()
    place = last and Oid(hex=last.commit)
    behind, lag = _waiting(
        takewhile(lambda commit: commit.id != place, store.first_parents(final) if final else ())
    )
    if last and tally.missing > last.erased:  # It is about to be rebuilt, or a withdrawal is under way.
        behind = max(behind, 1)
    sinks = await asyncio.gather(*map(control.status_of, await control.all_records(stream, configured)))
    status.sinks = list(sinks)
    status.stream = StreamStatus(
        broker=str(Broker.of(store.home)),
        name=stream.layout.stream,
        messages=tally.last - tally.missing,
        commit=last and last.commit,
        behind=behind,
        lag_seconds=lag,
    )
    if behind:
        status.behind.append("stream")


def _judge_sinks(status: Report, home: Home, configured: dict[str, Any], final: str) -> None:
    from_hub = {problem["where"]: problem for problem in status.problems}
    is_current = status.hub.pop("settings", None) == list(config_version(home))
    for sink in status.sinks:
        where = f"sink {sink.name}"
        if sink.name in configured:
            sink.type = str(configured[sink.name].get("type", ""))
            if not status.hub["running"]:
                sink.commit = delivered_commit(home, status.store.id, sink.name)
                sink.caught_up = sink.commit == final
                if not sink.caught_up:
                    sink.cause, sink.fix = "No hub is running.", "Run `memstream sync` or `memstream up`."
            elif not is_current:
                sink.caught_up, sink.state, sink.cause = False, "starting", ""
            elif where in from_hub and from_hub[where]["fix"]:
                sink.caught_up, sink.state = False, "misconfigured"
                sink.cause, sink.fix = from_hub[where]["cause"], from_hub[where]["fix"]
        elif sink.state == "stopped":
            sink.cause = "It is not in config.toml, and no runner is attached."
            sink.fix = f"Start it again, or forget it with `memstream sink remove {sink.name}`."
        if not sink.caught_up:
            status.behind.append(where)
        if sink.cause and where not in from_hub:
            status.problems.append(Problem(where=where, cause=sink.cause, fix=sink.fix))
        if sink.dead_letters:
            cause = f"{sink.dead_letters} dead letter{'s' * (sink.dead_letters > 1)}."
            status.problems.append(Problem(where=where, cause=cause, fix="See `memstream dlq list`."))
        for path, cause in sink.differing.items():
            status.problems.append(
                Problem(where=where, cause=f"{path}: {cause}", fix="Change or exclude that note.")
            )


async def wait_for_hub(home: Home, timeout: float = 30) -> None:
    """Start a hub if none runs, and wait until its stream is open."""
    deadline, started = time.monotonic() + timeout, float("-inf")
    while True:
        hub = home.load("hub") if launcher.is_running(home) else None
        if hub and hub.get("connected"):
            return
        if hub is None and time.monotonic() - started > 10:
            started = time.monotonic()
            launcher.start(home, whole_environment=True)
        if time.monotonic() > deadline:
            causes = [f"{problem['cause']} {problem['fix']}" for problem in (hub or {}).get("problems", [])]
            raise BrokerError("The hub is not ready.", " ".join(causes) or f"See {home.log}.")
        await asyncio.sleep(0.05)
