"""Ending tasks for certain.

Before Python 3.12, `wait_for` swallows a cancellation that arrives together with its result, and every NATS
request uses it. A TaskGroup cancels once, so a runner in one could go on delivering without its lease.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def end(*tasks: "asyncio.Future[Any]", clean_up_seconds: float = 1) -> None:
    """Cancel until they have ended. If the caller is cancelled meanwhile, that takes effect afterwards."""
    interruption = None
    while running := [task for task in tasks if task.cancel()]:
        try:
            await asyncio.wait(running, timeout=clean_up_seconds)
        except asyncio.CancelledError as error:
            interruption = error
    if interruption:
        raise interruption


async def together(*jobs: Coroutine[Any, Any, None]) -> None:
    """Run until one of them ends, end the others, and raise what that one raised."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await end(*tasks)
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
