"""Pushing a long backlog in parts. Someone who pushes often would outrun a rebase of all of it, every time."""

from pygit2 import Oid

from hub.memory.committer import Committer
from hub.memory.rebase import Rebase
from hub.store import unpushed
from hub.store.repository import FINAL_REF
from hub.stream.steps import plan

SMALLEST = 50


class Parts:
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._store = committer.store
        self._size: int | None = None
        """How many commits to push at once. None is all of them."""
        self._hidden: dict[Oid, set[str]] = {}
        self.last: Rebase | None = None
        """The last part that went up, while more must follow."""

    def shrink(self) -> None:
        """Someone else has pushed in the time that a rebase took."""
        self._size = max(SMALLEST, (self._size or len(self._backlog())) // 2)

    def _backlog(self, tip: Oid | None = None) -> list[Oid]:
        store = self._store
        return [commit.id for commit in unpushed.commits(store, store.head(), store.ref(FINAL_REF), tip)]

    def prepare(self) -> bool:
        """Whether the next push is to be a part. This takes a while, so it comes before the fetch."""
        if self._size is None or len(backlog := self._backlog()) <= self._size:
            return False
        # No hub that sees only a part may publish a note that turns private in a later one.
        steps = plan(self._store, next(iter(self._store.commit_at(backlog[0]).parent_ids), None), backlog[-1])
        self._hidden = {step.new: step.hidden for step in steps[: self._size]}
        return True

    def build(self, tip: Oid) -> Rebase:
        rebase, commits = Rebase(self._committer, tip, after=self.last), self._backlog(tip)
        commits = [commit for commit in commits if commit in self._hidden]
        for commit in commits:
            rebase.replay(self._store.commit_at(commit), self._hidden[commit])
        if commits:
            unpushed.announce_part(self._store, rebase.tip, commits[-1])
        return rebase

    def went_up(self, part: Rebase) -> None:
        self.last, self._size = part, self._size and self._size * 2

    def finish(self) -> None:
        """The whole backlog is on the remote."""
        self._size, self._hidden = None, {}
