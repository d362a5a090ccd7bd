"""How each followed source is doing. A follower writes it down after every pass, and `status` reads it."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal

from pydantic import BaseModel

from hub import locks
from hub.config import Table
from hub.errors import ConfigError, MemstreamError
from hub.home import Home
from hub.importer.follow import Outcome, as_known
from hub.importer.layout import digest
from hub.importer.registry import build_configured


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


class StatusFile:
    def __init__(self, home: Home, name: str, table: Table, *, file: str = "") -> None:
        self._home = home
        self._file = file or f"source-{name}"
        self._table = table
        self.status = SourceStatus(name=name, type=str(table.get("type", "")))

    def note(self, outcome: Outcome) -> None:
        status, result = self.status, outcome.result
        if isinstance(result, MemstreamError):
            status.state = "misconfigured" if isinstance(result, ConfigError) else "failing"
            status.cause, status.fix = result.cause, result.fix
        else:
            status.state, status.cause, status.fix = "following", "", ""
            status.read_at, status.counts, status.kept = time.time(), result.counts(), len(result.kept)
            if result.bad:
                first, more = result.bad[0], len(result.bad) - 1
                status.cause = f"{first.where}: {first.why}" + f" And {more:,} more." * bool(more)
                status.fix = "Correct or remove that in the source. The other records are imported."
        status.caught_up = status.state == "following"
        self.save(outcome.version)

    def save(self, version: str | None = None) -> None:
        saved = {"table": digest(str(self._table)), "version": version, "status": self.status.model_dump()}
        with suppress(OSError):  # A full disk shows by itself.
            self._home.save(self._file, saved)

    def load(self, *, hub_runs: bool) -> SourceStatus:
        """The last pass, held against the source as it is now, so that `sync` waits for a change just made."""
        saved = self._home.load(self._file)
        is_current = saved.get("table") == digest(str(self._table))
        status = SourceStatus(**saved["status"]) if is_current else self.status
        if status.state in ("following", "failing"):
            self._compare(status, saved["version"])
        status.caught_up = status.state == "following"
        if not hub_runs and status.state in ("following", "importing"):
            if not status.caught_up:
                status.cause, status.fix = "No hub is running.", "Run `memstream sync` or `memstream up`."
            status.state = "stopped"
        return status

    def _compare(self, status: SourceStatus, imported: str | None) -> None:
        try:
            with closing(build_configured(self._home, self._table)) as source:
                if source.version() not in (None, imported):
                    status.state, status.cause, status.fix = "importing", "", ""
        except ConfigError:
            pass  # The hub has a variable that this process lacks.
        except Exception as error:
            known = as_known(error)
            status.state, status.cause, status.fix = "failing", known.cause, known.fix


@contextmanager
def shown_in_status(home: Home, name: str, table: Table) -> Iterator[StatusFile]:
    """For a follower outside the hub. It is shown while it holds its lock, so a killed one is not."""
    lock = home.state / f"follower-{os.getpid()}.lock"
    descriptor = locks.acquire(lock, timeout=5)
    try:
        file = StatusFile(home, name, {"type": table["type"]}, file=lock.stem)
        file.save()
        yield file
    finally:
        lock.with_suffix(".json").unlink(missing_ok=True)
        lock.unlink(missing_ok=True)
        if descriptor is not None:
            os.close(descriptor)


def source_statuses(home: Home, tables: dict[str, Table], *, hub_runs: bool) -> list[SourceStatus]:
    found = [StatusFile(home, name, table).load(hub_runs=hub_runs) for name, table in tables.items()]
    for lock in sorted(home.state.glob("follower-*.lock")):
        if locks.is_held(lock) and (saved := home.load(lock.stem)):
            found.append(SourceStatus(**saved["status"]))
    return found
