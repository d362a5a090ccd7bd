import asyncio
from contextlib import suppress

import pytest

from hub.delivery.tasks import together


@pytest.mark.anyio
async def test_a_failure_ends_even_a_task_that_swallows_its_cancellation():
    ended = []

    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    async def failing():
        raise LookupError

    with pytest.raises(LookupError):
        await together(stubborn(), failing())
    assert ended
