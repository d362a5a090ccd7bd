"""Keeping the clone and its remote the same. The network is never used under the store's lock."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pygit2 import Oid

from hub import launcher, locks
from hub.config import variables
from hub.errors import MemstreamError, Problem, RemoteError, StoreError
from hub.home import Home
from hub.memory.committer import Committer
from hub.memory.parts import Parts
from hub.memory.rebase import Rebase
from hub.notes import index_file, paths, secrets
from hub.store import unpushed
from hub.store.remote import Remote, RemoteMoved, Unreachable
from hub.store.repository import FINAL_REF, Author, Store

_RACES = 5


class Replica:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.store = Store(home)
        self.committer = Committer(self.store, starts_hub=False)
        self._parts = Parts(self.committer)

    @property
    def has_unpushed(self) -> bool:
        return self.store.head() != self.store.final()

    def remote(self) -> Remote:
        if not (url := self.store.remote_url):
            raise RemoteError("This store has no remote.", "Add one with `memstream init --remote URL`.")
        return Remote(self.store, url, variables(self._home))

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Only one process at a time rebases or pushes."""
        lock = locks.acquire(self._home.root / "remote.lock", timeout=60)
        if lock is None:
            raise Unreachable("Another process is still waiting for the remote.", "Try again later.")
        try:
            yield
        finally:
            os.close(lock)

    def sync(self, *, fetch: bool, push: bool) -> None:
        """As many rounds as it takes."""
        while self.round(fetch=fetch, push=push):
            pass

    def round(self, *, fetch: bool, push: bool) -> bool:
        """Push at most once. True means that it was only a part of the backlog.

        What came of it is recorded for `status` and for the next write's result.
        """
        with self.alone():
            began, state = time.time(), self._home.load("remote")
            try:
                was_part = self._exchange(state, fetch=fetch, push=push)
            except MemstreamError as error:
                state |= {
                    "problem": error.problem("remote"),
                    "blocked": not isinstance(error, Unreachable | RemoteMoved),
                }
                raise
            else:
                if push or not self.has_unpushed:  # A good fetch says nothing about a refused push.
                    state |= {"problem": None, "blocked": False}
                return was_part
            finally:
                self._home.save("remote", state | ({"synced_at": began} if fetch and push else {}))
                launcher.ring(self._home)

    def _exchange(self, state: dict[str, object], *, fetch: bool, push: bool) -> bool:
        remote = self.remote()
        for races in range(_RACES):
            seen = self.store.ref(FINAL_REF)
            is_part = push and self._parts.prepare()
            fetch = (
                fetch or is_part or races > 0 or not (seen and self.store.descends(self.store.head(), seen))
            )
            tip = remote.fetch(self.store.branch) if fetch else seen
            # Between two parts the branch here is not rebased, which would take as long as the whole backlog.
            is_between = not push and self._parts.last and not state.get("blocked")
            part = None
            if (is_part or is_between) and tip and seen and self.store.descends(tip, seen):
                self.store.set_ref(FINAL_REF, tip)
                part = self._parts.build(tip) if is_part else None
            elif fetch:
                self.integrate(tip, state)
            try:
                self._push(remote, state, part, wanted=push)
            except RemoteMoved:
                if fetch:
                    self._parts.shrink()
                if races == _RACES - 1:
                    raise
            else:
                break
        return part is not None

    def _push(self, remote: Remote, state: dict[str, object], part: Rebase | None, *, wanted: bool) -> None:
        store = self.store
        tip, seen = part.tip if part else store.head(), store.ref(FINAL_REF)
        if wanted and tip != seen:
            state["pushed_at"] = time.time()
            remote.push(tip, store.branch, seen)
            store.set_ref(FINAL_REF, seen := tip)
        if part:
            self._parts.went_up(part)
        elif tip == seen:
            self._parts.finish()
            store.joining.unlink(missing_ok=True)

    def integrate(self, tip: Oid | None, state: dict[str, object]) -> None:
        """Put our unpushed commits after the remote's tip."""
        store = self.store
        seen = store.ref(FINAL_REF)
        if tip is None:
            if seen:  # Pushing again would bring back whatever it was deleted to be rid of.
                raise RemoteError(
                    f"The branch {store.branch} is gone from the remote.",
                    f"To push this clone's whole history there, run `memstream init --remote {store.remote_url}`.",
                )
            return
        was_forced = seen is not None and not store.descends(tip, seen)
        if was_forced or not store.descends(store.head(), tip):
            self._rebase(tip, seen, was_forced)
        if was_forced:
            state["forced_at"] = time.time()
            state["forced"] = Problem(
                where="remote",
                cause="A force-push rewrote the remote's history. This clone followed, and kept its unpushed changes.",
                fix=f"If it was meant, dismiss this with `memstream repair`. If not, the old tip is {seen}.",
            )
        if tip != seen:
            store.set_ref(FINAL_REF, tip)

    def _rebase(self, tip: Oid, seen: Oid | None, was_forced: bool) -> None:
        """Nothing that the remote ever had is replayed, so what it scrubbed stays gone."""
        store, rebase = (
            self.store,
            Rebase(self.committer, tip, forced_from=seen if was_forced else None, after=self._parts.last),
        )
        self.committer.absorb(store.work.suspects())
        early = store.head()
        for commit in unpushed.commits(store, early, tip, seen):  # Most of the work, while writers carry on.
            rebase.replay(commit)
        with store.lock():
            self.committer.absorb(
                [paths.INDEX, *(change.path for change in store.changes(store.head(), rebase.tip))]
            )
            head = store.head()
            for commit in unpushed.commits(store, head, tip, seen, early):
                rebase.replay(commit)
            try:
                store.advance(head, rebase.tip)
            except OSError as error:
                raise StoreError(
                    f"Cannot check out the remote's changes: {error}.", "Check the disk."
                ) from error
            store.staging.catch_up()
        unpushed.forget_parts(store)

    def repair(self) -> tuple[int, list[str]]:
        """Replace the unpushed commits by one with their outcome, masked. Returns their number, and what was masked.

        A secret that was written and then removed is in no version that is left.
        """
        store = self.store
        with suppress(RemoteError):
            self.sync(fetch=True, push=False)
        with self.alone(), store.lock():
            self.committer.absorb()
            self.integrate(store.ref(FINAL_REF), {})  # It may be offline, between two parts.
            head, seen = store.head(), store.ref(FINAL_REF)
            count, masked = len(unpushed.commits(store, head, seen)), []
            if count:
                base = seen or store.write_commit(None, {}, "Start a memory", Author("memstream", "cli"))
                entries = {path: new for path, _, new in store.changes(base, head) if path != paths.INDEX}
                for path, entry in entries.items():
                    if (note := store.note(path, entry)) and (found := secrets.mask(note.content))[1]:
                        entries[path] = store.blob(found[0].encode())
                        masked.append(path)
                order, author = index_file.chosen_order(store.index_text(head)), Author("memstream", "cli")
                squashed = self.committer.catalog.commit(
                    base, entries, order, f"Update {len(entries)} notes", author
                )
                store.advance(head, squashed)
                store.staging.catch_up()
            self._home.save("remote", {**self._home.load("remote"), "forced": None})
        return count, masked


def wait_for_remote(home: Home, commit: str | None) -> str | None:
    """For `write = "pushed"`. Returns the id that the commit has on the remote."""
    replica = Replica(home)
    try:
        if replica.has_unpushed:
            replica.sync(fetch=False, push=True)
    except MemstreamError as error:
        raise RemoteError(
            f"The write is committed on this machine but not pushed. {error.cause}", error.fix
        ) from error
    final = replica.store.final()
    return commit if not commit or not final or replica.store.descends(final, Oid(hex=commit)) else str(final)
