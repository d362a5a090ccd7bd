"""Following the sources in `config.toml`, and saying how each one is doing."""

import asyncio
import logging
import threading
import time
from contextlib import closing, suppress
from typing import Literal

from pydantic import BaseModel

from hub.config import Table, expand, variables
from hub.errors import ConfigError, MemstreamError
from hub.home import Home
from hub.importer.follow import Outcome, follow
from hub.importer.importer import Importer
from hub.importer.layout import digest
from hub.importer.registry import build_source
from hub.memory.service import Memory

log = logging.getLogger(__name__)

POLL_SECONDS = 1


class SourceStatus(BaseModel):
    name: str
    type: str = ""
    state: Literal["following", "importing", "failing", "misconfigured", "stopped"] = "importing"
    caught_up: bool = False
    read_at: float | None = None
    counts: dict[str, int] = {}
    """What became of the records in the last pass."""
    kept: int = 0
    """Records left out because the note here was edited, deleted or there first."""
    cause: str = ""
    fix: str = ""


def _state_name(name: str) -> str:
    return f"source-{name}"


class _SourceThread(threading.Thread):
    def __init__(self, memory: Memory, name: str, table: Table, settings: Table | ConfigError) -> None:
        super().__init__(name=f"source {name}", daemon=True)
        self.key = (table, str(settings))
        self.stop = threading.Event()
        self._memory = memory
        self._table = table
        self._settings = settings
        self._status = SourceStatus(name=name, type=str(table.get("type", "")))
        self.start()

    def run(self) -> None:
        try:
            if isinstance(self._settings, ConfigError):
                raise self._settings
            source = build_source(self._memory.home, self._settings)
        except ConfigError as error:
            self._save(Outcome(None, error), "misconfigured")
            return
        for outcome in follow(
            Importer(self._memory, source, self._status.type, self._status.name), self.stop
        ):
            self._save(outcome, "failing" if isinstance(outcome.result, MemstreamError) else "following")

    def _save(self, outcome: Outcome, state: str) -> None:
        result, last = outcome.result, self._status
        if isinstance(result, MemstreamError):
            news: dict[str, object] = {"cause": result.cause, "fix": result.fix}
        else:
            news = {"read_at": time.time(), "counts": result.counts(), "kept": len(result.kept)}
            news |= {"cause": "", "fix": ""}
            if result.bad:
                first, more = result.bad[0], len(result.bad) - 1
                news["cause"] = f"{first.where}: {first.why}" + f" And {more:,} more." * bool(more)
                news["fix"] = "Correct or remove that in the source. The other records are imported."
            if result.changed:
                log.info("Source %s: %s", last.name, result.line())
        self._status = status = last.model_copy(update={**news, "state": state})
        if status.cause and status.cause != last.cause:
            log.warning("Source %s: %s", status.name, status.cause)
        saved = {"table": digest(str(self._table)), "version": outcome.version, "status": status.model_dump()}
        with suppress(OSError):
            self._memory.home.save(_state_name(status.name), saved)


class Sources:
    """Each source has a thread of its own. They only write to git, so they need no broker."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._threads: dict[str, _SourceThread] = {}

    async def run(self) -> None:
        try:
            while True:
                await self._follow(await asyncio.to_thread(lambda: self._memory.committer.config.sources))
                await asyncio.sleep(POLL_SECONDS)
        finally:
            await self._follow({})

    async def _follow(self, tables: dict[str, Table]) -> None:
        """Start, restart and stop sources. One whose settings are unchanged is left alone."""
        wanted = {name: (table, _settings(self._memory.home, table)) for name, table in tables.items()}
        outdated = [
            self._threads.pop(name)
            for name, thread in list(self._threads.items())
            if name not in wanted or thread.key != (tables[name], str(wanted[name][1]))
        ]
        for thread in outdated:
            thread.stop.set()
        await asyncio.gather(*(asyncio.to_thread(thread.join, 5) for thread in outdated))
        for name in wanted.keys() - self._threads.keys():
            self._threads[name] = _SourceThread(self._memory, name, *wanted[name])


def _settings(home: Home, table: Table) -> Table | ConfigError:
    try:
        settings: Table = expand(table, variables(home))
    except ConfigError as error:
        return error
    return settings


def source_status(home: Home, name: str, table: Table, *, hub_runs: bool) -> SourceStatus:
    """The last pass, held against the source as it is now, so that `sync` waits for a change just made."""
    saved = home.load(_state_name(name))
    if saved.get("table") == digest(str(table)):
        status = SourceStatus(**saved["status"])
    else:
        status = SourceStatus(name=name, type=str(table.get("type", "")))
    if status.state in ("following", "failing"):
        try:
            with closing(build_source(home, expand(table, variables(home)))) as source:
                if source.version() not in (None, saved["version"]):
                    status.state, status.cause, status.fix = "importing", "", ""
        except MemstreamError as error:
            if status.state == "following" and not isinstance(error, ConfigError):
                status.state, status.cause, status.fix = "failing", error.cause, error.fix
        except Exception:  # The hub meets the same, and reports it.
            log.debug("Source %s has no version", name)
    status.caught_up = status.state == "following"
    if not hub_runs and status.state in ("following", "importing"):
        if not status.caught_up:
            status.cause, status.fix = "No hub is running.", "Run `memstream sync` or `memstream up`."
        status.state = "stopped"
    return status
