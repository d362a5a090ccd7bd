"""When the hub fetches and pushes."""

import asyncio
import logging
import threading
import time

from hub.errors import describe
from hub.home import Home
from hub.memory.replica import Replica
from hub.store import git

log = logging.getLogger(__name__)

PUSH_SECONDS = 10
"""GitHub recommends at most six pushes a minute."""
BLOCKED_SECONDS = 120


class RemoteSync:
    """A thread of its own, so that a hanging remote holds up nothing else."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._replica = Replica(home)
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="remote", daemon=True)
        self._stopping = False
        self._hurry = False
        self._fetch_due = 0.0
        self._fetched_at = float("-inf")
        """When the last fetch that succeeded began."""
        self._last_error = ""

    def __enter__(self) -> "RemoteSync":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(1)
        git.interrupt_all()
        self._thread.join(5)

    def wake(self, *, hurry: bool = False) -> None:
        """`hurry` is someone waiting in `memstream sync`: fetch and push now."""
        self._hurry = self._hurry or hurry
        self._wake.set()

    async def fetch(self) -> None:
        """Return once the clone has seen the remote as it is now."""
        asked, self._fetch_due = time.monotonic(), 0
        self._wake.set()
        while self._replica.store.remote_url and self._fetched_at < asked:
            await asyncio.sleep(0.05)

    def _run(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                if self._replica.store.remote_url:
                    self._round()
            except Exception as error:
                if describe(error) != self._last_error and not self._stopping:
                    log.warning("Remote: %s", describe(error))
                self._last_error = describe(error)
            self._wake.wait(0.5)

    def _round(self) -> None:
        hurry, self._hurry, began = self._hurry, False, time.monotonic()
        fetch, push = hurry or began >= self._fetch_due, hurry or self._may_push()
        if fetch:
            self._fetch_due = began + self._replica.committer.config.fetch_seconds
        if fetch or push:
            self._replica.sync(fetch=fetch, push=push)
            self._fetched_at, self._last_error = began if fetch else self._fetched_at, ""

    def _may_push(self) -> bool:
        if not self._replica.has_unpushed:
            return False
        state = self._home.load("remote")
        since = time.time() - state.get("pushed_at", 0)
        return not 0 <= since < (BLOCKED_SECONDS if state.get("blocked") else PUSH_SECONDS)
