"""One runner per sink at a time."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError

from hub.delivery.records import GIVE_WAY, WAKE, Pulse, Records
from hub.errors import BrokerError

RENEW_SECONDS = 2
EXPIRY_SECONDS = 8
"""Longer than a renewal and its time-out, so that a holder gives up before anyone takes over."""


class HandedOver(Exception):
    """A dedicated runner has asked for the lease."""


class Lease:
    def __init__(self, records: Records, pulse: Pulse, on_wake: Callable[[], None]) -> None:
        self._records = records
        self._pulse = pulse
        self._on_wake = on_wake
        self._key = f"{records.name}.pulse"
        self._subject = records.stream.layout.runner(records.name)
        self._revision = 0
        self._is_wanted = asyncio.Event()

    async def take(self) -> None:
        """Stand by until the lease is free. Clocks are never compared between machines."""
        client = self._records.stream.client
        await client.subscribe(f"{self._subject}.{self._pulse.holder}", cb=self._answer)
        watched, since = -1, 0.0
        while True:
            try:
                entry = await self._records.bucket.get(self._key)
                revision, holder = entry.revision or 0, Pulse.model_validate_json(entry.value or b"")
            except KeyNotFoundError as missing:
                revision, holder = missing.entry.revision if missing.entry else 0, None
            if revision != watched:
                watched, since = revision, time.monotonic()
            if not holder or time.monotonic() - since > EXPIRY_SECONDS or await self._is_gone(holder):
                self._revision = revision
                with suppress(KeyWrongLastSequenceError):
                    await self._write()
                    await client.subscribe(self._subject, cb=self._answer)
                    return
            await asyncio.sleep(0.5)

    async def _is_gone(self, holder: Pulse) -> bool:
        """A holder that has lost its connection stops at once, so there is no need to wait for expiry."""
        if holder.state == "stopped":
            return True
        request = GIVE_WAY if self._pulse.dedicated and not holder.dedicated else b""
        try:
            await self._records.stream.client.request(f"{self._subject}.{holder.holder}", request, timeout=1)
        except NatsError as error:
            return isinstance(error, NoRespondersError)
        return False

    async def keep(self) -> None:
        """Renew until that fails, which ends the runner."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_wanted.wait(), RENEW_SECONDS)
                raise HandedOver
            try:
                await asyncio.wait_for(self._write(), EXPIRY_SECONDS - 2 * RENEW_SECONDS)
            except KeyWrongLastSequenceError as error:
                raise BrokerError(f"Another runner has taken over the sink {self._records.name}.") from error

    async def release(self) -> None:
        if self._pulse.state != "blocked":  # That is worth showing even while nothing runs.
            self._pulse.state = "stopped"
        with suppress(NatsError, TimeoutError):
            await asyncio.wait_for(self._write(), 1)

    async def _write(self) -> None:
        self._pulse.heartbeat = time.time()
        value = self._pulse.model_dump_json().encode()
        self._revision = await self._records.bucket.update(self._key, value, last=self._revision)

    async def _answer(self, message: Msg) -> None:
        if message.data == WAKE:
            self._on_wake()
        elif message.data == GIVE_WAY:
            self._is_wanted.set()
        await message.respond(self._pulse.model_dump_json().encode())
