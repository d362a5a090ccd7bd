"""Listening, inside the hub's event loop."""

import asyncio
import errno
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from hub.errors import ConfigError

log = logging.getLogger(__name__)

DEFAULT_PORT = 3005


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = asyncio.Event()

    async def main_loop(self) -> None:
        """uvicorn's own looks for its stop signal ten times a second, which is much of an idle hub's work."""
        while not self.stop.is_set():
            await self.on_tick(0)  # Renews the Date header.
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.stop.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The hub handles them.


class Listener:
    def __init__(self, host: str, port: int | None) -> None:
        """With no port given, a busy default is no reason to fail: PACK, or another home, may have it."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            try:
                self._socket = socket.create_server(
                    (host, DEFAULT_PORT if port is None else port), family=family
                )
            except OSError as error:
                if port is not None or error.errno != errno.EADDRINUSE:
                    raise
                log.warning("Port %s is in use, so HTTP takes another", DEFAULT_PORT)
                self._socket = socket.create_server((host, 0), family=family)
        except OSError as error:
            raise ConfigError(
                f"Cannot listen on {host}: {error.strerror}.", "Choose another --host or --port."
            ) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{self._socket.getsockname()[1]}"

    async def serve(self, application: ASGIApp) -> None:
        config = uvicorn.Config(
            application, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([self._socket]))
        try:
            await asyncio.shield(serving)
        finally:
            server.stop.set()
            await asyncio.wait([serving], timeout=3)
