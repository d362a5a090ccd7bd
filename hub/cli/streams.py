"""For commands that work on the stream."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hub import launcher, locks
from hub.config import config_version, load_config, variables
from hub.daemon.report import open_stream, wait_for_hub
from hub.delivery import control
from hub.delivery.records import Records
from hub.delivery.replays import require_runner
from hub.errors import ConfigError
from hub.home import Home
from hub.stream.broker import Broker
from hub.stream.reader import Stream

T = TypeVar("T")

_START_SECONDS = 30


def has_store(home: Home) -> bool:
    """False on a machine that only uses an outside broker."""
    return home.clone.exists() or not Broker.outside(variables(home))


async def ensure_hub(home: Home) -> None:
    """Start this home's hub, if it has a store."""
    if has_store(home):
        home.create()
        await wait_for_hub(home)


def keep_hub(home: Home) -> None:
    """Stop a hub that was started on demand from leaving before this process does."""
    if has_store(home):
        home.create()
        locks.acquire(launcher.clients_path(home), shared=True, timeout=1)


def with_stream(job: Callable[[Stream], Awaitable[T]]) -> T:
    async def run() -> T:
        keep_hub(Home())
        await ensure_hub(Home())
        async with open_stream(Home()) as stream:
            return await job(stream)

    return asyncio.run(run())


async def find_sink(stream: Stream, name: str) -> Records:
    return await control.find_sink(stream, list(load_config(Home()).sinks), name)


async def select_sinks(stream: Stream, name: str | None) -> list[Records]:
    """The named sink or, with no name, all."""
    if name is None:
        return await control.all_records(stream, list(load_config(Home()).sinks))
    return [await find_sink(stream, name)]


async def wait_for_settings(home: Home) -> None:
    """Until the hub, if one runs, has started and stopped sinks as config.toml now says."""
    deadline = time.monotonic() + _START_SECONDS
    while home.load("hub").get("settings") != list(config_version(home)) and time.monotonic() < deadline:
        if not launcher.ring(home):
            return
        await asyncio.sleep(0.05)


async def wait_for_runner(records: Records) -> None:
    """A configured sink gets time to start. Any other must be running."""
    home, deadline = Home(), time.monotonic() + _START_SECONDS
    await wait_for_settings(home)
    while records.name in load_config(home).sinks and time.monotonic() < deadline:
        if await records.ask_runner():
            return
        for problem in home.load("hub").get("problems", []):
            if problem["where"] == f"sink {records.name}" and problem["fix"]:
                raise ConfigError(problem["cause"], problem["fix"])
        await asyncio.sleep(0.05)
    await require_runner(records)
