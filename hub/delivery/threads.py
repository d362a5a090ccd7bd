"""Letting a sink's methods be plain `def`s."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")

_caller = threading.local()


def in_thread(method: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    """Each sink has one worker, so a call that was given up on still ends before the next begins."""

    @wraps(method)
    async def call(sink: Any, *arguments: Any) -> T:
        loop = asyncio.get_running_loop()

        def work() -> T:
            _caller.loop = loop
            return method(sink, *arguments)

        return await loop.run_in_executor(sink._worker, work)

    return call


def blocking(step: Coroutine[Any, Any, T]) -> T:
    """In a plain `def`, this stands for `await`: `blocking(self.state.set("page", 7))`."""
    return asyncio.run_coroutine_threadsafe(step, _caller.loop).result()
