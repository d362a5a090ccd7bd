"""Keeping the running sinks in line with `config.toml`."""

import asyncio
import threading
from contextlib import suppress

from hub.config import Table, expand
from hub.delivery.records import Place
from hub.delivery.registry import build_sink
from hub.delivery.runner import Runner
from hub.errors import ConfigError, Problem
from hub.home import Home
from hub.stream.broker import Broker


class _SinkThread(threading.Thread):
    """A sink has its own thread, event loop and connection, so that even one that blocks delays no other."""

    def __init__(self, runner: Runner, settings: Table, broker: Broker, store: str) -> None:
        super().__init__(name=f"sink {runner.name}", daemon=True)
        self.runner = runner
        self.settings = settings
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


class Sinks:
    def __init__(self, home: Home, broker: Broker, store: str) -> None:
        self._home = home
        self._broker = broker
        self._store = store
        self._threads: dict[str, _SinkThread] = {}
        self._misconfigured: list[Problem] = []

    @property
    def problems(self) -> list[Problem]:
        """What stops a sink before it can report on itself."""
        return self._misconfigured + [
            Problem(where=f"sink {name}", cause=thread.runner.error, fix="")
            for name, thread in self._threads.items()
            if thread.runner.error
        ]

    async def follow(self, tables: dict[str, Table], variables: dict[str, str]) -> None:
        """Start, restart and stop sinks. One whose settings are unchanged is left alone."""
        starts = self._home.load("starts").get("sinks", {})
        wanted: dict[str, tuple[Runner, Table]] = {}
        problems = []
        for name, table in tables.items():
            try:
                sink = await asyncio.to_thread(
                    build_sink, table, variables
                )  # Importing an SDK takes a while.
            except ConfigError as error:
                problems.append(error.problem(f"sink {name}"))
            else:
                start = Place(**starts[name]) if name in starts else None
                wanted[name] = Runner(name, sink, kind=table["type"], start=start), expand(table, variables)
        self._misconfigured = problems
        outdated = [
            name
            for name, thread in self._threads.items()
            if name not in wanted or wanted[name][1] != thread.settings
        ]
        await asyncio.gather(*(self._threads.pop(name).stop() for name in outdated))
        for name in wanted.keys() - self._threads.keys():
            self._threads[name] = _SinkThread(*wanted[name], self._broker, self._store)
