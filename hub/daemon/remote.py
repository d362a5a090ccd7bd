"""When the hub fetches and pushes."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from hub.daemon.claims import Claims, Need
from hub.errors import Problem, describe
from hub.home import Home
from hub.memory.replica import Replica
from hub.store import git

log = logging.getLogger(__name__)

PUSHES_A_MINUTE = 6
"""The most that GitHub recommends."""
PUSH_SECONDS = 60 / PUSHES_A_MINUTE
BLOCKED_SECONDS = 120
WATCH_SECONDS = 5
"""How often a machine that stands by looks, while commits wait for another."""
_ASLEEP_SECONDS = 30
_LEAVE_SECONDS = 5


class RemoteSync:
    """A thread of its own, so that a hanging remote holds up nothing else."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._replica = Replica(home)
        self.claims = Claims(self._replica)
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="remote", daemon=True)
        self._stopping = False
        self._hurry = False
        self._fetch_due = 0.0
        self._fetched_at = float("-inf")
        """When the last fetch that succeeded began."""
        self._asked_at = self._pushed_at = float("-inf")
        self._pushes = deque[float](maxlen=PUSHES_A_MINUTE)
        self._last_error = ""
        self.hurried_at = 0.0
        """When the last finished round that `memstream sync` asked for began, on the wall clock."""

    @property
    def claims_problem(self) -> Problem | None:
        """Unless the remote refuses everything, which `status` says already."""
        problem = self.claims.problem
        return problem if problem and not self._home.load("remote").get("problem") else None

    def __enter__(self) -> "RemoteSync":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(_LEAVE_SECONDS if self.claims.holds_any else 1)
        for _attempt in range(50):  # A round may go on to another git command.
            git.interrupt_all()
            self._thread.join(0.1)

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
            self._attempt(self._round)
            rested_at = time.time()  # Only the wall clock counts a laptop's sleep.
            self._wake.wait(0.5)
            if time.time() - rested_at > _ASLEEP_SECONDS:
                self.claims.doubt()
                self._fetch_due = 0
        self._attempt(self._leave)

    def _attempt(self, job: Callable[[], None]) -> None:
        try:
            if self._replica.store.remote_url:
                with self.claims.busy():
                    job()
        except Exception as error:
            if describe(error) != self._last_error and not self._stopping:
                log.warning("Remote: %s", describe(error))
            self._last_error = describe(error)

    def _round(self) -> None:
        hurry, self._hurry, began = self._hurry, False, time.monotonic()
        asked_at = time.time()
        claim, push = (True, True) if hurry else self._turn(began)
        is_watching = self.claims.is_waiting and began - self._asked_at > WATCH_SECONDS
        fetch = hurry or is_watching or began >= self._fetch_due
        if not (fetch or push or claim):
            return
        self._asked_at = began
        if fetch:
            self._fetch_due = began + self._replica.committer.config.fetch_seconds
        # The claims come first, so that a machine learns that it has lost one before it sees new commits.
        has_looked, tip = self.claims.look() if self.claims.are_used else (False, None)
        needs_fetch = hurry or (not tip or tip != self._replica.store.final() if has_looked else fetch)
        last_push = self._home.load("remote").get("pushed_at")
        try:
            if self._replica.round(fetch=needs_fetch, push=push):
                self._hurry |= hurry  # Whoever waits wants the other parts too.
            self._fetched_at, self._last_error = began if fetch else self._fetched_at, ""
        finally:
            if push and self._home.load("remote").get("pushed_at") != last_push:
                self._spend(hurry, spaced=True)
            if claim and has_looked:
                is_urgent = self.claims.need() is Need.URGENT
                if self.claims.push():
                    self._spend(hurry, spaced=not is_urgent)
            if hurry:
                self.hurried_at = asked_at
                self.claims.on_change()

    def _turn(self, now: float) -> tuple[bool, bool]:
        """Whether to push the claims, and whether the branch. They share one budget, and take turns."""
        need = self.claims.need()
        if len(self._pushes) == PUSHES_A_MINUTE and now - self._pushes[0] < 60:
            return False, False
        if need is Need.URGENT:
            return True, False
        if now - self._pushed_at < PUSH_SECONDS:
            return False, False
        push = need is not Need.OVERDUE and self._may_push()
        return need is not Need.NONE and not push, push

    def _spend(self, hurry: bool, *, spaced: bool) -> None:
        if spaced:
            self._pushed_at = time.monotonic()
        if not hurry:
            self._pushes.append(time.monotonic())

    def _may_push(self) -> bool:
        if not self._replica.has_unpushed:
            return False
        state = self._home.load("remote")
        since = time.time() - state.get("pushed_at", 0)
        return not 0 <= since < (BLOCKED_SECONDS if state.get("blocked") else PUSH_SECONDS)

    def _leave(self) -> None:
        """Record the last places, so that whoever takes over repeats nothing."""
        self.claims.stop_taking()
        if self.claims.need() and self.claims.look()[0]:
            self.claims.push()
