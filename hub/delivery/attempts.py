"""Trying until it works: back-off, pauses, and the state that `status` shows meanwhile."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential_jitter

from hub.delivery.contract import Sink
from hub.delivery.failures import Blocked, Failure, Refused, Retry
from hub.delivery.pace import RateLimit
from hub.delivery.records import Control, Pulse, Records
from hub.delivery.settings import explain
from hub.errors import BrokerError

T = TypeVar("T")

log = logging.getLogger(__name__)

_PASSING = wait_exponential_jitter(multiplier=0.2, max=30, jitter=0.2)
_BLOCKED = wait_exponential_jitter(multiplier=5, max=300, jitter=2)
_IS_THE_SINKS = retry_if_exception(
    lambda error: isinstance(error, Exception) and not isinstance(error, BrokerError)
)


class Attempts:
    def __init__(self, records: Records, pulse: Pulse, sink: Sink) -> None:
        self._records = records
        self.pulse = pulse
        self.control = Control()
        self.rate = RateLimit(sink.rate) if sink.rate else None
        self._sink = sink
        self.busy = asyncio.Lock()
        """Held during each attempt."""
        self.on_wake: Callable[[], None] = lambda: None
        self.is_failing = False
        self._woken = asyncio.Event()
        self._woken.set()  # So that the first `obey` reads the controls.
        self._starts_over = False
        self.not_before = 0.0

    def wake(self) -> None:
        self._starts_over = True
        self._woken.set()
        self.on_wake()

    def progressed(self) -> None:
        """Part of a long job is done, so its next failure is not one more in a row."""
        self._starts_over = True

    @property
    def is_woken(self) -> bool:
        return self._woken.is_set()

    async def obey(self) -> None:
        """Read the operator's controls if they may have changed, and wait out a pause."""
        while self._woken.is_set():
            self._woken.clear()
            self.control = await self._records.get("control", Control) or Control()
            if self.control.paused:
                self.pulse.state = "paused"
                await self._woken.wait()
                self.pulse.state = "delivering"

    def count(self, outcome: str, number: int = 1) -> None:
        self.pulse.attempts[outcome] = self.pulse.attempts.get(outcome, 0) + number

    def recovered(self) -> None:
        if self.is_failing:
            log.info("Sink %s is delivering again", self._records.name)
        self.is_failing = False
        self.pulse.state, self.pulse.cause, self.pulse.fix, self.pulse.event_id = "delivering", "", "", None

    async def persist(self, action: Callable[[], Awaitable[T]]) -> T:
        """Call `action` until it returns. Trouble with the stream ends the runner, which starts afresh."""
        await self.obey()
        self.pulse.state = "delivering"
        retrying = AsyncRetrying(retry=_IS_THE_SINKS, wait=self._note_failure, sleep=self.sleep)
        async for attempt in retrying:
            with attempt:
                async with self.busy:
                    result = await action()
        self.recovered()
        return result

    def _note_failure(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert error
        while isinstance(error, BaseExceptionGroup):  # From a sink's own task group.
            error = error.exceptions[0]
        cause = explain(error, self._sink)
        failure = error if isinstance(error, Failure) else Retry(cause)
        blocked = isinstance(failure, Blocked | Refused)  # A refusal that gets here concerns no single event.
        name, pulse = self._records.name, self.pulse
        if cause != pulse.cause:
            log.warning("Sink %s: %s", name, cause, extra={"sink": name, "event_id": pulse.event_id})
        self.is_failing = True
        self.count("blocked" if blocked else "retry")
        pulse.state, pulse.cause, pulse.failed_at = (
            "blocked" if blocked else "retrying",
            cause,
            time.time(),
        )
        if blocked:
            pulse.fix = f"{failure.fix or f'Check [sinks.{name}] in config.toml.'} Then run `memstream sync`."
        else:
            skip = f" `memstream sink skip {name}` parks this event." if pulse.event_id else ""
            pulse.fix = failure.fix or f"It is retried by itself.{skip}"
        if self._starts_over:  # Someone is waiting for this, or the attempt got somewhere.
            self._starts_over, state.attempt_number = False, 1
        after = failure.after if isinstance(failure, Retry) else None
        self.not_before = time.monotonic() + (after or 0)
        return after or (_BLOCKED if blocked else _PASSING)(state)

    async def sleep(self, seconds: float) -> None:
        """A wake-up cuts a back-off short, but not the target's own Retry-After."""
        seconds = max(seconds, self.not_before - time.monotonic())
        while seconds > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._woken.wait()
            await self.obey()
            skipped = self.control.skip and self.control.skip == self.pulse.event_id
            if skipped:
                self.not_before = 0
            seconds = self.not_before - time.monotonic()
