"""Finding and connecting to NATS."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import nats
from nats.aio.client import Client

from hub.config import variables
from hub.errors import BrokerError, describe
from hub.home import Home


@dataclass(frozen=True)
class Broker:
    url: str = field(repr=False)
    """One URL, or several with commas. It may hold a token or a password."""

    @classmethod
    def outside(cls, values: Mapping[str, str]) -> "Broker | None":
        url = values.get("MEMSTREAM_NATS_URL", "").strip()
        return cls(url) if url else None

    @classmethod
    def of(cls, home: Home) -> "Broker":
        """The broker that this home's hub last used, or else the configured one."""
        if url := home.load("broker").get("url"):
            return cls(url)
        if outside := cls.outside(variables(home)):
            return outside
        raise BrokerError("No hub has run here yet.", "Run `memstream up`, or set MEMSTREAM_NATS_URL.")

    def __str__(self) -> str:
        return re.sub(r"[^/,]*@", "", self.url)

    def options(self) -> dict[str, Any]:
        """Arguments for a nats-py or FastStream connection."""
        return {
            "servers": [url.strip() for url in self.url.split(",")],
            "connect_timeout": 2,
            # Whoever is cut off starts again from what is stored; that is simpler to get right than resuming.
            "allow_reconnect": False,
            "max_reconnect_attempts": 1,
            "reconnect_time_wait": 0,
            "ping_interval": 5,
        }

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        """A connection. Losing it interrupts the block with a BrokerError."""
        last_error: list[Exception] = []
        lost = asyncio.timeout(None)
        inside = False

        async def on_error(error: Exception) -> None:
            last_error[:] = [error]

        async def on_closed() -> None:
            if inside and not lost.expired():
                lost.reschedule(0)

        try:
            client = await nats.connect(**self.options(), error_cb=on_error, closed_cb=on_closed)
        except (OSError, ValueError, nats.errors.Error) as error:
            raise BrokerError(
                f"Cannot connect to NATS at {self} ({describe(last_error[0] if last_error else error)}).",
                "Check that it runs, and check MEMSTREAM_NATS_URL.",
            ) from None
        try:
            async with lost:
                inside = True
                try:
                    yield client
                finally:
                    inside = False
        except (TimeoutError, nats.errors.Error) as error:
            reason = (
                "the connection was lost"
                if client.is_closed
                else describe(last_error[0] if last_error else error)
            )
            raise BrokerError(
                f"NATS at {self} failed: {reason}.", "Check that it runs, with JetStream on."
            ) from error
        finally:
            with suppress(Exception):
                await asyncio.wait_for(client.close(), 2)
