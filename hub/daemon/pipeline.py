"""From the clone to the sinks: the broker, the relay and the runners, restarted together on any failure."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from hub.config import config_version, variables
from hub.daemon.backup import Backup
from hub.daemon.remote import RemoteSync
from hub.daemon.sinks import Sinks
from hub.daemon.sources import Sources
from hub.daemon.standby import holder_id
from hub.errors import BrokerError, ConfigError, MemstreamError, Problem, describe
from hub.memory.service import Memory
from hub.store.address import store_id
from hub.store.repository import Store
from hub.stream.broker import Broker
from hub.stream.embedded import EmbeddedServer
from hub.stream.reader import Stream
from hub.stream.relay import Relay

log = logging.getLogger(__name__)

POLL_SECONDS = 1
"""For what rings no bell: the user's own `git commit`, and changes to the settings."""
PROBE_SECONDS = 5


class Pipeline:
    def __init__(self, memory: Memory, remote: RemoteSync) -> None:
        self._memory = memory
        self._home = memory.home
        self._store = Store(memory.home)  # Its own handle, so that reading history never waits for a write.
        self._remote = remote
        self._embedded: EmbeddedServer | None = None
        self._probed_at = time.monotonic()
        self._error: Problem | None = None
        self._sinks: Sinks | None = None
        self.stream: Stream | None = None
        """Set while connected."""
        self.settings_version: tuple[int, ...] | None = None
        """The version of the settings that the sinks are running with."""
        self.wake = asyncio.Event()
        self.on_change: Callable[[], None] = lambda: None

    @property
    def problems(self) -> list[Problem]:
        own = filter(None, (self._error, self._remote.claims_problem))
        return [*own, *(self._sinks.problems if self._sinks else [])]

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # The claims are pushed once more after the loop has closed.
                loop.call_soon_threadsafe(self.wake.set)

        self._remote.claims.on_change = wake
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Sources(self._memory).run())  # Beside the broker, which it does not need.
            await self._deliver()

    async def _deliver(self) -> None:
        delay = 0.0
        while True:
            try:
                async with self._broker() as broker, broker.connect() as client:
                    await self._serve(broker, await Stream.find(client, store_id(self._store)))
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                known = error if isinstance(error, MemstreamError) else BrokerError(describe(error))
                delay = min(3, delay * 2) if self._error else 0.1
                if known.problem("stream") != self._error:
                    log.warning("Stream: %s", known)
                self._error = known.problem("stream")
            self.on_change()
            await asyncio.sleep(delay)

    @asynccontextmanager
    async def _broker(self) -> AsyncIterator[Broker]:
        if outside := Broker.outside(variables(self._home)):
            self._embedded = None
            yield outside
        else:
            self._embedded = EmbeddedServer(self._home)
            async with self._embedded.running() as broker:
                yield broker

    async def _serve(self, broker: Broker, stream: Stream) -> None:
        committer = self._memory.committer
        config = committer.config
        relay = Relay(self._store, stream, mask=config.mask_secrets, fetch=self._remote.fetch)
        opened_with = (config.replicas, None if self._embedded else broker)

        async def arrange() -> None:
            await sinks.arrange(
                by_claim=config.claims and bool(self._store.remote_url),
                is_published=lambda: self._store.final() in (relay.place, None),
            )

        async with Backup(self._home, stream, self._has_lost_data).kept(config.replicas):
            await relay.open(config.replicas)
            holder = await holder_id(self._home, stream, embedded=bool(self._embedded))
            sinks = self._sinks = Sinks(self._home, broker, stream, self._remote.claims, holder)
            broker.remember(self._home, stream.layout.store)
            self.stream = stream
            try:
                self.on_change()
                while True:
                    self.wake.clear()
                    version = config_version(self._home)
                    config = committer.config  # This fixes a new feed's "now"; the relay must then reach it.
                    await arrange()  # A sink whose claim is lost stops before it is shown the new commits.
                    await relay.catch_up()
                    self._error = None
                    if version != self.settings_version:
                        with suppress(ConfigError):  # `status` reports a broken env file.
                            await sinks.configure(config.sinks, variables(self._home))
                            if (config.replicas, Broker.outside(variables(self._home))) != opened_with:
                                return
                        self._remote.wake()
                    await arrange()
                    self.settings_version = version
                    self.on_change()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(POLL_SECONDS):
                            await self.wake.wait()
                    await self._check_broker(stream, relay)
            finally:
                self.stream = self.settings_version = None
                self.on_change()  # At once, so that nobody takes a hub on its way out for a ready one.
                await sinks.close()

    def _has_lost_data(self) -> bool:
        return self._embedded is not None and self._embedded.lost_its_data

    async def _check_broker(self, stream: Stream, relay: Relay) -> None:
        if self._has_lost_data():
            raise BrokerError("The broker's data was deleted, so the stream is being rebuilt from git.")
        if time.monotonic() - self._probed_at < (PROBE_SECONDS if self._embedded else POLL_SECONDS):
            return
        self._probed_at = time.monotonic()
        await relay.check()
        if self._embedded:
            # After one failed write, as on a full disk, the server refuses that stream until it is restarted.
            await stream.js.publish(f"$KV.{stream.layout.bucket}._hub.probe.pulse", b"{}")
