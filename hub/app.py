"""The hub: one process per home, which wires the parts together."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hub import launcher, locks
from hub.daemon.pipeline import Pipeline
from hub.daemon.remote import RemoteSync
from hub.daemon.report import report
from hub.delivery.tasks import end
from hub.errors import MemstreamError
from hub.home import Home
from hub.memory.service import Memory
from hub.memory.upkeep import Upkeep

log = logging.getLogger(__name__)


class Hub:
    def __init__(
        self,
        home: Home,
        *,
        automatic: bool = False,
        http: tuple[str, int | None] | None = None,
        on_ready: Callable[[str | None], None] | None = None,
    ) -> None:
        """An automatic hub is one that a client started. It leaves when it has been idle for a while."""
        self.home = home
        self.automatic = automatic
        self.memory = Memory(home)
        self.remote = RemoteSync(home)
        self.pipeline = Pipeline(self.memory, self.remote)
        self.pipeline.on_change = self._announce
        self._http = http
        self._url: str | None = None
        self._on_ready = on_ready
        self._stop = asyncio.Event()
        self._rung_at = time.monotonic()
        self._announced: dict[str, Any] = {}
        self._idle_at: object = None
        """The commit at which the hub found nothing left to do."""

    def run(self) -> None:
        with self._only_hub() as is_ours:
            if not is_ours:
                return
            with self.memory, Upkeep(self.memory, download=not self.automatic), self.remote:
                asyncio.run(self._serve())
        # A write that rang just before the bell closed would be stranded, so look once more.
        if self._idle_at and self._idle_at != self.memory.store.head():
            launcher.start(self.home, whole_environment=True)

    @contextmanager
    def _only_hub(self) -> Iterator[bool]:
        path = launcher.lock_path(self.home)
        if launcher.is_running(self.home):
            if self.automatic:
                yield False
                return
            if (other := self.home.load("hub")).get("automatic"):
                launcher.stop(self.home)
            else:
                raise MemstreamError(
                    f"A hub already runs here (process {other.get('pid')}).", "See `memstream down`."
                )
        # The holder may be a hub that is on its way out, or one that is starting at the same moment.
        for _ in range(100):
            if (lock := locks.acquire(path, timeout=0.1)) is not None or launcher.is_running(self.home):
                break
        if lock is None:
            with self._only_hub() as is_ours:
                yield is_ours
            return
        try:
            path.write_text(str(os.getpid()))
            yield True
        finally:
            path.write_text("")
            os.close(lock)

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._stop.set)
        web = self._listen()
        self._announce()
        log.info("The hub is starting in %s", self.home.root)
        with self._bell():
            async with asyncio.TaskGroup() as tasks:
                jobs = [self.pipeline.run(), self._leave_when_idle(), *web]
                running = [tasks.create_task(job) for job in jobs]
                await self._stop.wait()
                await end(*running, clean_up_seconds=8)
        log.info("The hub has stopped")

    def _listen(self) -> list[Coroutine[None, None, None]]:
        if not self._http:
            return []
        from hub.web.application import build_application  # The MCP SDK takes a second to load.
        from hub.web.server import Listener

        listener = Listener(*self._http)
        self._url = listener.url
        return [listener.serve(build_application(self.memory, self.pipeline, self._http[0]))]

    @contextmanager
    def _bell(self) -> Iterator[None]:
        path = launcher.bell_path(self.home)
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        bell = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # Also a writer, so that it never reads as ended.
        asyncio.get_running_loop().add_reader(bell, lambda: self._rung(os.read(bell, 65536)))
        try:
            yield
        finally:
            asyncio.get_running_loop().remove_reader(bell)
            os.close(bell)

    def _rung(self, reasons: bytes) -> None:
        self._rung_at = time.monotonic()
        self.pipeline.wake.set()
        self.remote.wake(hurry=launcher.SYNC_NOW in reasons)

    def _announce(self) -> None:
        """Keep the file that tells other processes about this hub up to date."""
        state = {
            "pid": os.getpid(),
            "url": self._url,
            "automatic": self.automatic,
            "connected": self.pipeline.settings_version is not None,
            "settings": self.pipeline.settings_version,
            "hurried_at": self.remote.hurried_at,
            "problems": self.pipeline.problems,
        }
        if state != self._announced:
            with suppress(OSError):  # A full disk must not stop deliveries.
                self.home.save("hub", state)
                self._announced = state
        if self.pipeline.stream and self._on_ready:  # Publishing a long history may still take a while.
            self._on_ready(self._url)
            self._on_ready = None

    async def _leave_when_idle(self) -> None:
        while True:
            idle_seconds = self.memory.committer.config.idle_seconds
            await asyncio.sleep(min(idle_seconds / 4, 2))
            if not launcher.lock_path(self.home).exists():
                break  # The home was deleted.
            if not self.automatic:
                continue
            if locks.is_held(launcher.clients_path(self.home)):
                self._rung_at = time.monotonic()
            elif time.monotonic() - self._rung_at > idle_seconds:
                head = self.memory.store.head()
                if await self._has_nothing_to_do():
                    self._idle_at = head
                    break
                self._rung_at = time.monotonic()
        self._stop.set()

    async def _has_nothing_to_do(self) -> bool:
        try:
            status = await report(self.memory)
        except MemstreamError:
            return True
        ours = self.memory.committer.config.sinks
        waiting_for_others = {
            f"sink {sink.name}"
            for sink in status.sinks
            if sink.state in ("blocked", "paused", "misconfigured") or sink.name not in ours
        }
        if self.home.load("remote").get("blocked"):
            waiting_for_others.add("remote")
        return waiting_for_others.issuperset(status.behind)
