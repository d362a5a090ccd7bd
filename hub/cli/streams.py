"""For commands that work on the stream."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hub.config import load_config, suggest, variables
from hub.daemon.report import open_stream, wait_for_hub
from hub.delivery import control
from hub.delivery.records import Records
from hub.errors import NotFound
from hub.home import Home
from hub.stream.broker import Broker
from hub.stream.reader import Stream

T = TypeVar("T")


async def ensure_hub(home: Home) -> None:
    """Start this home's hub, unless this machine has no store and only uses an outside broker."""
    if home.clone.exists() or not Broker.outside(variables(home)):
        home.create()
        await wait_for_hub(home)


def with_stream(job: Callable[[Stream], Awaitable[T]]) -> T:
    async def run() -> T:
        await ensure_hub(Home())
        async with open_stream(Home()) as stream:
            return await job(stream)

    return asyncio.run(run())


async def select_sinks(stream: Stream, name: str | None) -> list[Records]:
    """The named sink or, with no name, all."""
    sinks = await control.all_records(stream, list(load_config(Home()).sinks))
    if name is None:
        return sinks
    if chosen := [records for records in sinks if records.name == name]:
        return chosen
    fix = (
        suggest(name, [records.name for records in sinks]) if sinks else "Add one with `memstream sink add`."
    )
    raise NotFound(f"There is no sink named {name}.", fix)
