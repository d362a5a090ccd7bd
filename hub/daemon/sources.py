"""Following the sources in `config.toml`."""

import asyncio
import logging
import threading

from hub.config import Table, expand, variables
from hub.errors import ConfigError
from hub.home import Home
from hub.importer.follow import Outcome, follow
from hub.importer.importer import Importer
from hub.importer.registry import build_source
from hub.importer.status import StatusFile
from hub.importer.summary import Summary
from hub.memory.service import Memory

log = logging.getLogger(__name__)

POLL_SECONDS = 1


class _SourceThread(threading.Thread):
    def __init__(self, memory: Memory, name: str, table: Table, settings: Table | ConfigError) -> None:
        super().__init__(name=f"source {name}", daemon=True)
        self.key = (table, str(settings))
        self.stop = threading.Event()
        self._memory = memory
        self._settings = settings
        self._file = StatusFile(memory.home, name, table)
        self.start()

    def run(self) -> None:
        status = self._file.status
        try:
            if isinstance(self._settings, ConfigError):
                raise self._settings
            source = build_source(self._memory.home, self._settings)
        except ConfigError as error:
            self._note(Outcome(None, error))
            return
        self._file.save()
        for outcome in follow(Importer(self._memory, source, status.type, status.name), self.stop):
            self._note(outcome)

    def _note(self, outcome: Outcome) -> None:
        status, last_cause = self._file.status, self._file.status.cause
        self._file.note(outcome)
        if isinstance(outcome.result, Summary) and outcome.result.changed:
            log.info("Source %s: %s", status.name, outcome.result.line(), extra={"source": status.name})
        if status.cause and status.cause != last_cause:
            log.warning("Source %s: %s", status.name, status.cause, extra={"source": status.name})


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
