"""Pushing a long backlog in parts. Someone who pushes often would outrun a rebase of all of it, every time."""

from collections.abc import Iterator

from pygit2 import Oid

from hub.memory.committer import Committer
from hub.memory.rebase import Rebase
from hub.store import unpushed
from hub.store.renames import find_renames
from hub.store.repository import FINAL_REF, parent_of

SMALLEST = 50


class Parts:
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._store = committer.store
        self._size: int | None = None
        """How many commits to push at once. None is all of them."""
        self._hidden: dict[Oid, set[str]] = {}
        self._last: Rebase | None = None

    @property
    def last(self) -> Rebase | None:
        """The last part that went up, until some process rebases the branch."""
        return self._last if self._last and unpushed.is_announced(self._store, self._last.tip) else None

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
        hidden = dict(self._private_later(backlog))
        self._hidden = {commit: hidden[commit] for commit in backlog[: self._size]}
        return True

    def _private_later(self, backlog: list[Oid]) -> Iterator[tuple[Oid, set[str]]]:
        """Each commit's notes that turn private in the backlog. A hub that sees only a part must not publish them."""
        store, names = self._store, set[str]()
        for commit in reversed(backlog):
            changes = store.changes(parent_of(store.commit_at(commit)), commit)
            names |= {path for path, _, new in changes if (note := store.note(path, new)) and note.private}
            yield commit, {path for path, _, new in changes if new and path in names}
            former = {was for now, was in find_renames(store, changes).items() if now in names}
            names = names - {path for path, old, _ in changes if not old} | former

    def build(self, tip: Oid) -> Rebase:
        rebase, commits = Rebase(self._committer, tip, after=self.last), self._backlog(tip)
        commits = [commit for commit in commits if commit in self._hidden]
        for commit in commits:
            rebase.replay(self._store.commit_at(commit), self._hidden[commit])
        if commits:
            unpushed.announce_part(self._store, rebase.tip, commits[-1])
        return rebase

    def went_up(self, part: Rebase) -> None:
        self._last, self._size = part, self._size and self._size * 2

    def finish(self) -> None:
        """The whole backlog is on the remote."""
        self._size, self._hidden, self._last = None, {}, None
