"""Deciding which machine delivers each sink, when several have the same sinks and a broker each.

The remote's thread looks and pushes; the pipeline offers its sinks and asks how each stands. Each side
replaces whole values, so they share no lock. In doubt the last known holder delivers: a repeat is
allowed, and a silent stop is not.
"""

import logging
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from pygit2 import Oid

from hub.config import variables
from hub.daemon.backup import Progress, progress_of
from hub.daemon.claim_ref import Claim, ClaimRef, last_seen
from hub.delivery.records import Place
from hub.errors import MemstreamError, Problem
from hub.home import Home
from hub.memory.replica import Replica
from hub.store.remote import RemoteMoved, Unreachable

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15
"""How long sinks wait for a remote that does not answer."""
_UNREACHABLE_SECONDS = 10
_REFUSED_SECONDS = 600


class Need(IntEnum):
    """How badly the claims need a push."""

    NONE = 0
    ROUTINE = 1
    OVERDUE = 2
    """Much longer, and another machine would take over."""
    URGENT = 3
    """A sink is waiting for it."""


@dataclass(frozen=True)
class Seat:
    """A sink that is configured here."""

    name: str
    key: str
    """The same on every machine that gives it the same name, type and target."""
    target: str
    start: Place | None
    """For a feed that starts now. Mirrors and archives have none."""


@dataclass(frozen=True)
class Offer:
    holder: str
    store: str
    seats: tuple[Seat, ...]


@dataclass(frozen=True)
class Standing:
    claim: Claim | None = None
    runs: bool = False
    stands_by: bool = False
    """With neither, the remote has not been asked yet."""


def recorded_places(home: Home) -> dict[str, str | None]:
    """The sinks that this machine holds, and the commit that the remote has as each one's place."""
    return {entry["name"]: entry["commit"] for entry in home.load("claims").get("held", {}).values()}


class Claims:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._store = replica.store
        self.offer: Offer | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.problem: Problem | None = None
        self.wanted: frozenset[str] = frozenset()
        """Claims that the operator has asked for."""
        self.is_waiting = False
        """Whether final commits wait for another machine."""
        self._claims = last_seen(self._store)
        self._commit: Oid | None = None
        self._is_missing = False
        self._cleared: frozenset[str] = frozenset()
        """Claims that no other machine can be about to take."""
        self._held: dict[str, Any] = self._store.home.load("claims").get("held", {})
        self._watched: dict[str, tuple[Claim, float]] = {}
        self._fingerprints: dict[str, int] = {}
        self._recorded_at = time.monotonic()
        self._retry_at = 0.0
        self._busy_since: float | None = None

    # For the pipeline

    def standing(self, holder: str, key: str) -> Standing:
        claim, busy_since = self._claims.get(key), self._busy_since
        if claim and claim.holder != holder:
            return Standing(claim, stands_by=True)
        hangs = busy_since is not None and time.monotonic() - busy_since > PATIENCE_SECONDS
        return Standing(claim, runs=key in self._cleared or hangs)

    # For the remote's thread

    @property
    def are_used(self) -> bool:
        config = self._replica.committer.config
        return config.claims and bool(config.sinks or self._held)

    @property
    def holds_any(self) -> bool:
        return bool(self._held)

    def stop_taking(self) -> None:
        """For a hub that is leaving."""
        if offer := self.offer:
            self.offer = replace(offer, seats=tuple(seat for seat in offer.seats if seat.key in self._held))

    def doubt(self) -> None:
        """After a sleep, anything may have happened."""
        self._cleared, self._watched = frozenset(), {}
        self.on_change()

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._busy_since = time.monotonic()
        try:
            yield
        finally:
            self._busy_since = None

    def look(self) -> tuple[bool, Oid | None]:
        """Read the claims. Returns whether that worked, and the tip of the remote's branch."""
        try:
            self._commit, claims, tip = self._ref().look()
        except MemstreamError as error:
            self._failed(error)
            return False, None
        self._claims = self._claims | claims  # A deleted ref must not lose anyone's place.
        self._is_missing = self._commit is None
        self._cleared |= {
            key
            for key, claim in claims.items()
            if (claim.commit == str(tip) or claim.paused) and not claim.released
        }
        if not self._changes():
            self.problem, self._retry_at = None, 0
        self.on_change()
        return True, tip

    def need(self) -> Need:
        changes = self._changes()
        if not self.are_used:
            self.problem = None
        if time.monotonic() < self._retry_at:
            self._clear_all()
            return Need.NONE
        return max((need for _, need in changes.values()), default=Need.NONE)

    def push(self) -> bool:
        """Right after `look`. Returns whether the remote was sent a push."""
        if not (changes := self._changes()):
            return False
        claims = self._claims | {key: claim for key, (claim, _) in changes.items()}
        try:
            self._commit = self._ref().replace(self._commit, claims)
        except RemoteMoved:
            return True  # The next round looks again.
        except MemstreamError as error:
            self._failed(error)
            return True
        self._claims, self._recorded_at, self._retry_at, self.problem = claims, time.monotonic(), 0, None
        self._cleared = self._cleared.union(changes) - {key for key in changes if claims[key].released}
        self.wanted, self._is_missing = self.wanted.difference(changes), False
        offer = self.offer
        assert offer
        self._fingerprints = {seat.key: self._progress(offer, seat).fingerprint for seat in offer.seats}
        self._remember(offer)
        self.on_change()
        return True

    def _ref(self) -> ClaimRef:
        return ClaimRef(self._store, self._store.remote_url or "", variables(self._store.home))

    def _failed(self, error: MemstreamError) -> None:
        passes = isinstance(error, Unreachable)
        self._retry_at = time.monotonic() + (_UNREACHABLE_SECONDS if passes else _REFUSED_SECONDS)
        if not passes:
            problem = Problem(
                where="claims",
                cause=f"Machines cannot agree on who delivers, so two may both do it. {error.cause}",
                fix=f"{error.fix} With only one machine, `claims = false` in config.toml is enough.",
            )
            if problem != self.problem:
                log.warning("Claims: %s", error.cause)
            self.problem = problem
        self._clear_all()

    def _clear_all(self) -> None:
        keys = {seat.key for seat in self.offer.seats} if self.offer else set()
        if not keys <= self._cleared:
            self._cleared |= keys
            self.on_change()

    def _remember(self, offer: Offer) -> None:
        """For `memstream sync`, which waits until places are recorded, and for releasing a removed sink."""
        names = {key: entry["name"] for key, entry in self._held.items()}
        names |= {seat.key: seat.name for seat in offer.seats}
        held = {
            key: {"name": name, "commit": claim.commit}
            for key, name in names.items()
            if (claim := self._claims.get(key)) and claim.holder == offer.holder and not claim.released
        }
        if held != self._held:
            self._store.home.save("claims", {"held": held})
            self._held = held

    # Deciding

    def _changes(self) -> dict[str, tuple[Claim, Need]]:
        if not (offer := self.offer) or not self.are_used:
            self.is_waiting = False
            return {}
        self._remember(offer)
        changes = {
            key: (self._claims[key].model_copy(update={"released": True}), Need.ROUTINE)
            for key in self._held.keys() - {seat.key for seat in offer.seats}
        }
        watched, self._watched = self._watched, {}
        for seat in offer.seats:
            claim, progress = self._claims.get(seat.key), self._progress(offer, seat)
            if claim and claim.holder != offer.holder:
                change = self._take(offer, seat, claim, progress, watched.get(seat.key))
            else:
                change = self._keep(offer, seat, claim, progress)
            if change:
                changes[seat.key] = change
        self.is_waiting = bool(self._watched)
        return changes

    def _progress(self, offer: Offer, seat: Seat) -> Progress:
        return progress_of(self._store.home, offer.store, seat.name)

    def _keep(
        self, offer: Offer, seat: Seat, claim: Claim | None, progress: Progress
    ) -> tuple[Claim, Need] | None:
        place = progress.place
        if not place or not (seat.start or place.target == seat.target):
            place = seat.start
        update: dict[str, Any] = {"paused": progress.paused, "released": False}
        if place and place.commit and not (claim and self._covers(claim, place.commit)):
            update |= {"commit": place.commit, "time": place.time}
        if claim is None:
            return Claim(holder=offer.holder, host=_host(), **update), Need.URGENT
        renewed = claim.model_copy(update=update | {"beat": claim.beat + 1, "host": _host()})
        # Commits waited while this hub was away, so another may be about to take over. Only one swap can win.
        if claim.released or seat.key not in self._cleared:
            return renewed, Need.URGENT
        is_overdue = (
            time.monotonic() - self._recorded_at > self._replica.committer.config.takeover_seconds / 3
        )
        if claim.model_copy(update=update) != claim or self._is_missing:
            return renewed, Need.OVERDUE if is_overdue else Need.ROUTINE
        # A long job shows life. A sink that gets nowhere stays silent, so that another machine may try.
        has_worked = self._fingerprints.setdefault(seat.key, progress.fingerprint) != progress.fingerprint
        return (renewed, Need.OVERDUE) if is_overdue and has_worked and self._is_behind(claim) else None

    def _take(
        self, offer: Offer, seat: Seat, claim: Claim, progress: Progress, watched: tuple[Claim, float] | None
    ) -> tuple[Claim, Need] | None:
        """Clocks are never compared: what counts is how long this machine has seen the claim stand still."""
        is_due = claim.released and not progress.paused
        if self._is_behind(claim) and not (claim.paused or progress.paused):
            since = watched[1] if watched and watched[0] == claim else time.monotonic()
            self._watched[seat.key] = claim, since
            is_due |= time.monotonic() - since > self._replica.committer.config.takeover_seconds
        if not is_due and seat.key not in self.wanted:
            return None
        commit, moment = claim.commit, claim.time
        if claim.released and seat.start and seat.start.time > moment:  # Nobody is owed the time between.
            commit, moment = seat.start.commit, seat.start.time
        taken = Claim(
            holder=offer.holder,
            host=_host(),
            commit=commit,
            time=moment,
            term=claim.term + 1,
            paused=progress.paused,
        )
        return taken, Need.URGENT

    def _is_behind(self, claim: Claim) -> bool:
        final = self._store.final()
        return final is not None and claim.commit != str(final)

    def _covers(self, claim: Claim, commit: str) -> bool:
        """Whether the claim is at this commit or past it. A place never moves back."""
        store = self._store
        if not claim.commit or not store.has(claim.commit) or not store.has(commit):
            return False
        return store.descends(Oid(hex=claim.commit), Oid(hex=commit))


def _host() -> str:
    return re.sub(r"[^\w.-]", "", socket.gethostname(), flags=re.ASCII)[:64]
