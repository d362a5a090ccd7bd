"""Trying each part for real, where `status` only reports what the hub last saw."""

import asyncio
import shutil
from collections.abc import Awaitable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Literal

from hub import launcher
from hub.clients import check as clients
from hub.config import Config, Table, load_config, variables
from hub.daemon.report import open_stream, report, wait_for_hub
from hub.delivery import check as sinks
from hub.delivery.records import Records
from hub.delivery.registry import build_sink
from hub.errors import BrokerError, ConfigError, MemstreamError, Problem, StoreError, describe
from hub.home import Home
from hub.importer.registry import build_configured
from hub.memory.ask.providers import load_provider
from hub.memory.service import Memory
from hub.store import git
from hub.store.remote import Remote
from hub.stream.broker import Broker
from hub.stream.embedded import find_server

HUB_SECONDS = 20
LOW_DISK_BYTES = 200 * 2**20
_CHECKED = {True: "its target passed the sink's check", False: "it opens, and has no check of its target"}


@dataclass(frozen=True)
class Finding:
    part: str
    state: Literal["ok", "note", "fault"]
    """A note is worth knowing, and nothing is broken."""
    detail: str
    fix: str = ""

    @classmethod
    def of(cls, problem: Problem) -> "Finding":
        return cls(problem["where"], "fault", problem["cause"], problem["fix"])


async def examine(home: Home, *, has_store: bool) -> list[Finding]:
    """No fault stops the examination of another part."""
    findings = await _attempt("config", asyncio.to_thread(_config, home))
    config = Config()
    with suppress(ConfigError):
        config = load_config(home)
    memory = None
    if has_store:
        try:
            memory = Memory(home)
        except MemstreamError as error:
            findings.append(Finding.of(error.problem("store")))
    if memory:
        findings += await _attempt("store", asyncio.to_thread(_store, memory))
        findings += await _attempt("remote", asyncio.to_thread(_remote, memory))
        findings += await _attempt("model", asyncio.to_thread(_model, memory))
    findings += await _attempt("broker", _broker(home, start_hub=bool(memory and config.sinks)))
    checks = [
        *(_attempt(f"sink {name}", _sink(home, name, table)) for name, table in config.sinks.items()),
        *(
            _attempt(f"source {name}", asyncio.to_thread(_source, home, table))
            for name, table in config.sources.items()
        ),
    ]
    findings += [finding for found in await asyncio.gather(*checks) for finding in found]
    if config.ask:
        findings += await _attempt("ask", asyncio.to_thread(_provider, home, config.ask))
    if memory:
        findings += _clients(home)
        findings = await _with_status(findings, memory)
    return findings


async def _attempt(part: str, check: Awaitable[str | Finding]) -> list[Finding]:
    """A check says what it found in order, or raises."""
    try:
        result = await check
    except MemstreamError as error:
        return [Finding.of(error.problem(part))]
    except Exception as error:
        return [Finding(part, "fault", f"{describe(error)}.")]
    return [Finding(part, "ok", result) if isinstance(result, str) else result]


def _config(home: Home) -> str:
    load_config(home)
    variables(home)
    if home.env.exists() and home.env.stat().st_mode & 0o077:
        raise ConfigError(f"{home.env} holds secrets and is not private.", f"Run `chmod 600 {home.env}`.")
    return f"{home.config} is valid" if home.config.exists() else "the defaults"


def _store(memory: Memory) -> str:
    clone = memory.home.clone
    checked = git.run(clone, "fsck", "--connectivity-only", "--no-dangling", "--no-progress", timeout=600)
    if checked.returncode:
        said = (checked.stderr + checked.stdout).strip().partition("\n")[0]
        raise StoreError(
            f"The repository in {clone} is damaged. (git: {said})",
            "Keep a copy of that folder, and clone it again from its remote or restore it from a backup.",
        )
    if (free := shutil.disk_usage(clone).free) < LOW_DISK_BYTES:
        raise StoreError(f"Only {free >> 20} MB are free on the disk of {clone}.", "Make room.")
    count = memory.index.catch_up()
    return f"{count:,} note{'s' * (count != 1)} in {clone}; its history is whole"


def _remote(memory: Memory) -> str | Finding:
    if not (url := memory.store.remote_url):
        fix = "Add one with `memstream init --remote URL`."
        return Finding("remote", "note", "none, so the memory is on this machine only", fix)
    remote = Remote(memory.store, url, variables(memory.home))
    remote.check_push()
    return f"{url}: the credentials may write"


def _model(memory: Memory) -> str | Finding:
    state = memory.meaning.state()
    if not state.notice:
        return f"{state.model}; every note has its vectors"
    return Finding("model", "fault" if state.failed else "note", state.notice)


async def _broker(home: Home, *, start_hub: bool) -> str:
    if broker := Broker.outside(variables(home)):
        async with broker.connect() as client:
            await client.jetstream().account_info()
    else:
        program = find_server()
    if start_hub:  # A sink's check needs what the sink remembers, such as which pages are its own.
        await wait_for_hub(home, HUB_SECONDS)
    if not broker and not launcher.is_running(home):
        return f"embedded; {program} starts with the hub"
    broker = broker or Broker.of(home)
    async with broker.connect() as client:
        version = client.connected_server_version
        return f"NATS {version.major}.{version.minor}.{version.patch} with JetStream at {broker}"


async def _sink(home: Home, name: str, table: Table) -> str | Finding:
    sink = build_sink(table, variables(home))
    with suppress(BrokerError):
        async with open_stream(home) as stream:
            records = await Records.open(stream, name)
            pulse = await records.ask_runner()
            if not pulse or pulse.state != "standby":
                return _CHECKED[await sinks.check(sink, records)]
    try:
        return _CHECKED[await sinks.check(sink)]
    except MemstreamError as error:  # It may be taking its own work in the target for someone else's.
        detail = f"Tried without the sink's state, which is not at hand here: {error.cause}"
        return Finding(f"sink {name}", "note", detail, error.fix)


def _source(home: Home, table: Table) -> str:
    with closing(build_configured(home, table)) as source:
        next(iter(source.read()), None)
    return "it can be read"


def _provider(home: Home, table: Table) -> str:
    load_provider(home, table).check()
    return "the provider's settings are valid; no question was sent"


def _clients(home: Home) -> Iterator[Finding]:
    problems, connected = clients.problems(home), clients.connected()
    faulty = {problem["where"] for problem in problems}
    yield from (Finding(name, "ok", "set up for this memory") for name in connected if name not in faulty)
    yield from map(Finding.of, problems)
    if not problems and not connected:
        yield Finding("clients", "note", "none is set up", "Run `memstream setup CLIENT --write`.")


async def _with_status(findings: list[Finding], memory: Memory) -> list[Finding]:
    """Add what `status` knows of parts that passed, such as dead letters, or a push that was refused."""
    faulty = {finding.part for finding in findings if finding.state == "fault"}
    faulty |= {effect for cause, effect in (("broker", "stream"), ("remote", "claims")) if cause in faulty}
    try:
        problems = (await report(memory)).problems
    except Exception as error:
        problems = [Problem(where="store", cause=f"{describe(error)}.", fix="")]
    more = [Finding.of(problem) for problem in problems if problem["where"] not in faulty]
    overruled = {finding.part for finding in more}
    return [finding for finding in findings if finding.part not in overruled] + more
