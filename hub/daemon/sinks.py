"""Keeping the running sinks in line with `config.toml`, and with the claims."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from hub.config import Table, expand
from hub.daemon.claim_ref import Claim
from hub.daemon.claims import Claims, Offer, Seat, Standing
from hub.daemon.standby import Standby, take_up
from hub.delivery.contract import Feed, Sink
from hub.delivery.records import Place, Records
from hub.delivery.registry import build_sink
from hub.delivery.runner import Runner
from hub.errors import ConfigError, Problem
from hub.home import Home
from hub.stream.broker import Broker
from hub.stream.layout import digest
from hub.stream.reader import Stream

log = logging.getLogger(__name__)


class _SinkThread(threading.Thread):
    """A sink has its own thread, event loop and connection, so that even one that blocks delays no other."""

    def __init__(self, runner: Runner, broker: Broker, store: str) -> None:
        super().__init__(name=f"sink {runner.name}", daemon=True)
        self.runner = runner
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(runner.run_forever(lambda: broker, store))
        self.start()

    def run(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)
        self._loop.close()

    async def stop(self) -> None:
        with suppress(RuntimeError):  # Its loop is closed already.
            self._loop.call_soon_threadsafe(self._task.cancel)
        await asyncio.to_thread(self.join, 3)


@dataclass
class _Configured:
    settings: Table
    seat: Seat
    sink: Sink
    build: Callable[[], Sink]
    """A runner gets a sink of its own, since one that has run is bound to its thread."""


class Sinks:
    def __init__(self, home: Home, broker: Broker, stream: Stream, claims: Claims, holder: str) -> None:
        self._home = home
        self._broker = broker
        self._stream = stream
        self._claims = claims
        self._holder = holder
        self._configured: dict[str, _Configured] = {}
        self._threads: dict[str, _SinkThread] = {}
        self._standbys: dict[str, Standby] = {}
        self._misconfigured: list[Problem] = []

    @property
    def problems(self) -> list[Problem]:
        """What stops a sink before it can report on itself."""
        return self._misconfigured + [
            Problem(where=f"sink {name}", cause=thread.runner.error, fix="")
            for name, thread in self._threads.items()
            if thread.runner.error
        ]

    async def configure(self, tables: dict[str, Table], variables: dict[str, str]) -> None:
        """Stop the sinks that have gone or changed. `arrange` starts their successors."""
        starts = self._home.load("starts").get("sinks", {})
        configured: dict[str, _Configured] = {}
        problems = []
        for name, table in tables.items():
            build = partial(build_sink, table, variables)
            try:
                sink = await asyncio.to_thread(build)  # Importing an SDK takes a while.
            except ConfigError as error:
                problems.append(error.problem(f"sink {name}"))
                continue
            starts_now = isinstance(sink, Feed) and not sink.archive and name in starts
            seat = Seat(
                name,
                key=digest(f"{name} {table['type']} {sink.target()}"),
                target=digest(sink.target()),
                start=Place(**starts[name]) if starts_now else None,
            )
            configured[name] = _Configured(expand(table, variables), seat, sink, build)
        await self._stop(
            name
            for name, old in self._configured.items()
            if name not in configured or configured[name].settings != old.settings
        )
        self._configured, self._misconfigured = configured, problems
        seats = tuple(each.seat for each in configured.values())
        self._claims.offer = Offer(self._holder, self._stream.layout.store, seats)

    async def arrange(self, *, by_claim: bool, is_published: Callable[[], bool]) -> None:
        """Run what this machine may deliver, and stand by for the rest."""
        standings = {
            name: self._claims.standing(self._holder, each.seat.key) if by_claim else Standing(runs=True)
            for name, each in self._configured.items()
        }
        await self._stop(
            [name for name in self._threads if not standings[name].runs]
            + [name for name in self._standbys if not standings[name].stands_by]
        )
        for name, standing in standings.items():
            # Another machine's place can be found only on a stream that has caught up with it.
            if name not in self._threads and (not standing.claim or is_published()):
                if standing.runs:
                    await self._start(name, standing.claim)
                elif standing.stands_by and standing.claim:
                    await self._stand_by(name, standing.claim)

    async def _start(self, name: str, claim: Claim | None) -> None:
        each = self._configured[name]
        if claim:
            await take_up(await Records.open(self._stream, name), each.sink, each.seat.key, claim)
        runner = Runner(name, each.build(), kind=each.settings["type"], start=each.seat.start)
        self._threads[name] = _SinkThread(runner, self._broker, self._stream.layout.store)

    async def _stand_by(self, name: str, claim: Claim) -> None:
        each = self._configured[name]

        def take() -> None:
            self._claims.wanted |= {each.seat.key}

        if standby := self._standbys.get(name):
            standby.claim = claim
            await standby.follow()
        else:
            log.info("Sink %s stands by for %s", name, claim.host, extra={"sink": name})
            records = await Records.open(self._stream, name)
            standby = self._standbys[name] = Standby(records, each.sink, each.settings["type"], claim, take)
            await standby.follow()
            await standby.open()

    async def _stop(self, names: Iterable[str]) -> None:
        names = list(names)
        await asyncio.gather(
            *(self._threads.pop(name).stop() for name in names if name in self._threads),
            *(self._standbys.pop(name).close() for name in names if name in self._standbys),
        )

    async def close(self) -> None:
        await self._stop(self._configured)
