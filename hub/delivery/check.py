"""Trying a sink's settings against its target."""

import asyncio
from contextlib import suppress

from hub.delivery.contract import Sink, State
from hub.delivery.failures import Failure
from hub.delivery.records import Records
from hub.delivery.settings import explain
from hub.errors import MemstreamError

_SECONDS = 60


async def check(sink: Sink, records: Records | None = None) -> bool:
    """Raises unless the target is usable. False means that the sink has no check beyond opening."""
    if records:  # A copy, since the runner may be using the real one.
        sink._state = State(dict((await records.state("state", sink.target())).items()))
    try:
        async with asyncio.timeout(_SECONDS):
            await sink.open()
            try:
                await sink.check()
            finally:
                with suppress(Exception):
                    await sink.close()
    except Exception as error:
        fix = error.fix if isinstance(error, Failure) else ""
        raise MemstreamError(
            explain(error, sink), fix or "Check the sink's settings and its target."
        ) from None
    return type(sink).check is not Sink.check
