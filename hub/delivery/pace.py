"""Keeping to a target's rate limit."""

import asyncio
import threading
import time
from functools import cache


class RateLimit:
    """Safe to share between sinks, each of which runs in a thread of its own."""

    def __init__(self, per_second: float, burst: int = 1) -> None:
        self._interval = 1 / per_second
        self._slack = (burst - 1) * self._interval
        self._next = float("-inf")
        self._lock = threading.Lock()

    @staticmethod
    @cache
    def shared(key: str, per_second: float, burst: int = 1) -> "RateLimit":
        """One limit for all who name the same key, such as a token."""
        return RateLimit(per_second, burst)

    async def wait(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = max(self._next, now - self._slack)
            self._next = turn + self._interval
        if turn > now:
            await asyncio.sleep(turn - now)
