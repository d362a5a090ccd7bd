"""Finding and connecting to NATS."""

import asyncio
import logging
import os
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import nats
from nats.aio.client import Client, RawCredentials

from hub.config import read_text, variables
from hub.errors import BrokerError, ConfigError, describe
from hub.home import Home

# nats-py starts TLS behind its stream's back, so asyncio warns, harmlessly, whenever such a connection ends.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))

_PREFIX = "MEMSTREAM_NATS_"
_FILES = ("creds", "ca", "cert", "key")
_URL = re.compile(r"((nats|tls)://)?([^/?#@\s]+@)?(\[[\da-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?/?")
_FIXES = (
    ("permissions violation", "Use the hub's NATS user for a hub, and each sink's own for that sink."),
    (
        "authoriz|authenticat",
        f"Check {_PREFIX}CREDS, {_PREFIX}TOKEN, or {_PREFIX}USER and {_PREFIX}PASSWORD.",
    ),
    (
        "certificate.verify",
        f"Check the host name, and set {_PREFIX}CA to the file of the server's authority.",
    ),
    (
        "ssl|secure conn",
        f"Check the server's TLS, and {_PREFIX}CERT and {_PREFIX}KEY if it verifies clients.",
    ),
    (
        "replicas|suitable peers|insufficient resources",
        "Start more nodes, or lower `replicas` in config.toml.",
    ),
)


@dataclass(frozen=True, repr=False)
class Broker:
    """Each field is the variable MEMSTREAM_NATS_ with its name."""

    url: str
    """One URL, or several with commas. It may hold a token or a password."""
    token: str = ""
    user: str = ""
    password: str = ""
    creds: str = ""
    ca: str = ""
    cert: str = ""
    key: str = ""

    @classmethod
    def outside(cls, values: Mapping[str, str]) -> "Broker | None":
        given = {each.name: values.get(_PREFIX + each.name.upper(), "").strip() for each in fields(cls)}
        if not given["url"]:
            return None
        for name in filter(given.get, _FILES):
            given[name] = os.path.expanduser(given[name])
            if not (os.path.isabs(given[name]) and os.path.isfile(given[name])):
                raise ConfigError(
                    f"{_PREFIX}{name.upper()} does not name a file.", "Give the file's full path."
                )
        broker = cls(**given)
        if not broker.servers or not all(map(_URL.fullmatch, broker.servers)):
            raise ConfigError(
                f"{_PREFIX}URL is not a list of URLs like nats://HOST:4222 or tls://HOST:4222.",
                f"Correct it. A secret with special characters goes in {_PREFIX}PASSWORD or {_PREFIX}TOKEN.",
            )
        if bool(broker.user) != bool(broker.password) or (broker.key and not broker.cert):
            raise ConfigError(
                f"{_PREFIX}USER and {_PREFIX}PASSWORD need each other, and {_PREFIX}KEY needs {_PREFIX}CERT.",
                "Set the missing one.",
            )
        return broker

    @classmethod
    def of(cls, home: Home) -> "Broker":
        """The broker that this home's hub last used, or else the configured one."""
        if (saved := home.load("broker")).pop("store", None):
            return cls(**saved)
        if outside := cls.outside(variables(home)):
            return outside
        raise BrokerError("No hub has run here yet.", "Run `memstream up`, or set MEMSTREAM_NATS_URL.")

    def remember(self, home: Home, store: str) -> None:
        home.save("broker", {**asdict(self), "store": store})

    @property
    def servers(self) -> list[str]:
        return [url.strip() for url in self.url.split(",") if url.strip()]

    def __str__(self) -> str:
        return re.sub(r"[^/,]*@", "", self.url)

    def options(self) -> dict[str, Any]:
        """Arguments for a nats-py or FastStream connection."""
        return {
            "servers": self.servers,
            "connect_timeout": 2,
            # Whoever is cut off starts again from what is stored; that is simpler to get right than resuming.
            "allow_reconnect": False,
            "max_reconnect_attempts": 1,
            "reconnect_time_wait": 0,
            "ping_interval": 5,
        }

    def tls(self) -> ssl.SSLContext | None:
        """With any of these files set, a server that offers no TLS is refused."""
        if not (self.ca or self.cert):
            return None
        try:
            authority = read_text(Path(self.ca)).encode("ascii", "ignore").decode() if self.ca else None
            context = ssl.create_default_context(cadata=authority)
            if self.cert:  # With no password given, an encrypted key would make OpenSSL prompt for one.
                context.load_cert_chain(self.cert, self.key or None, password="")
        except (OSError, ValueError) as error:
            raise ConfigError(
                f"Cannot load the TLS files for NATS ({describe(error)}).",
                f"{_PREFIX}CA, {_PREFIX}CERT and {_PREFIX}KEY must name unencrypted PEM files.",
            ) from None
        return context

    def credentials(self) -> RawCredentials | None:
        """Laid out afresh: nats-py misreads CRLF, and never returns from a file without a JWT."""
        if not self.creds:
            return None
        text = read_text(Path(self.creds))
        jwt = re.search(r"BEGIN NATS USER JWT-*\s+(\S+)", text)
        seed = re.search(r"BEGIN USER NKEY SEED-*\s+(SU[A-Z2-7]{56})\b", text)
        if not (jwt and seed):
            raise ConfigError(
                f"{self.creds} is not a NATS credentials file.", "It needs a user's JWT and seed."
            )
        return RawCredentials(f"BEGIN NATS USER JWT\n{jwt[1]}\nBEGIN USER NKEY SEED\n{seed[1]}\n")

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
            client = await nats.connect(
                **self.options(),
                tls=self.tls(),
                user_credentials=self.credentials(),
                token=self.token or None,
                user=self.user or None,
                password=self.password or None,
                error_cb=on_error,
                closed_cb=on_closed,
            )
        except (OSError, ValueError, nats.errors.Error) as error:
            reason = describe(last_error[0] if last_error else error)
            # A server that wants a client certificate may just hang up.
            over_tls = f", and {_PREFIX}CERT if it verifies clients" if self.ca or "tls:" in self.url else ""
            raise BrokerError(
                f"Cannot connect to NATS at {self} ({reason}).",
                _fix(reason, f"Check that it runs, and check {_PREFIX}URL{over_tls}."),
            ) from None
        last_error.clear()  # A server that was passed over is not the cause of what fails later.
        try:
            async with lost:
                inside = True
                try:
                    yield client
                finally:
                    inside = False
        except (TimeoutError, nats.errors.Error, ExceptionGroup) as raised:
            cause: Exception = raised
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            if not isinstance(cause, TimeoutError | nats.errors.Error):
                raise
            reason = (
                "the connection was lost"
                if client.is_closed
                else describe(last_error[0] if last_error else cause)
            )
            raise BrokerError(
                f"NATS at {self} failed: {reason}.", _fix(reason, "Check that it runs, with JetStream on.")
            ) from cause
        finally:
            with suppress(Exception):
                await asyncio.wait_for(client.close(), 2)


def _fix(reason: str, otherwise: str) -> str:
    return next((fix for pattern, fix in _FIXES if re.search(pattern, reason, re.IGNORECASE)), otherwise)
