"""What changed, who changed it, and bringing a version back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import pygit2
from pygit2 import Commit, Oid

from hub.errors import NotFound
from hub.memory.merge import make_private
from hub.memory.transaction import Transaction, Written
from hub.notes import paths
from hub.notes.note import Note, timestamp
from hub.store.repository import Author, Store, message_of, parent_of
from hub.store.trees import Change

_MOST_FILES = 10


@dataclass(frozen=True)
class Revision:
    commit: Commit
    changes: list[Change]

    def summary(self) -> dict[str, object]:
        author, shown = Author.of(self.commit), self.changes[:_MOST_FILES]
        return {
            "commit": str(self.commit.id),
            "time": timestamp(datetime.fromtimestamp(self.commit.commit_time, UTC)),
            "author": author.name,
            "origin": author.origin,
            "message": message_of(self.commit)[:200],
            "files": [{"path": change.path, "op": operation(change)} for change in shown],
            **({"more_files": len(self.changes) - len(shown)} if len(shown) < len(self.changes) else {}),
        }


def operation(change: Change) -> str:
    return "delete" if change.new is None else "update" if change.old else "create"


def resolve(store: Store, name: str) -> Commit:
    try:
        if re.fullmatch(r"[0-9a-fA-F]{4,40}|HEAD", name.partition("~")[0].removesuffix("^")):
            return store.repo.revparse_single(name).peel(Commit)
    except (KeyError, ValueError, pygit2.GitError):
        pass
    raise NotFound(f"There is no commit {name[:50]!r}.", "Take one from the history.")


def revisions(store: Store, path: str | None = None, start: Oid | None = None) -> Iterator[Revision]:
    """The commits that changed notes, newest first. One note's history follows it through renames."""
    start = start or store.head()
    return _of_note(store, paths.check(path), start) if path else _of_all(store, start)


def _of_all(store: Store, start: Oid) -> Iterator[Revision]:
    for commit in store.first_parents(start):
        if changes := [
            change for change in store.changes(parent_of(commit), commit.id) if paths.is_note(change.path)
        ]:
            yield Revision(commit, changes)


def _of_note(store: Store, path: str, start: Oid) -> Iterator[Revision]:
    for commit in store.touching(start, path):
        parent = parent_of(commit)
        change = Change(path, store.entry(parent, path) if parent else None, store.entry(commit.id, path))
        if parent and change.old is None:
            for gone in store.changes(parent, commit.id):
                if gone.old == change.new and not gone.new:
                    yield Revision(commit, [change, gone])
                    yield from _of_note(store, gone.path, parent)
                    return
        yield Revision(commit, [change])


def revision(store: Store, path: str | None, commit: str | None) -> Revision:
    """The change that a commit made or, with none, the latest one. For a note, its last one up to then."""
    start = resolve(store, commit).id if commit else None
    if path and start and not store.entry(start, paths.check(path)):  # It may have had another name then.
        for found in revisions(store, path):
            if found.commit.id == start:
                return found
    for found in revisions(store, path, start):
        return found
    raise NotFound(
        f"{path or 'The memory'} has no history{f' up to {commit}' if commit else ''}.", "Check the path."
    )


def diff(store: Store, changes: list[Change]) -> str:
    """A unified diff."""
    patches = []
    for path, old, new in changes:
        before, after = (
            note.content.encode() if (note := store.note(path, side)) else None for side in (old, new)
        )
        patch = pygit2.Patch.create_from(before, after, old_as_path=path, new_as_path=path)
        patches.append(patch.text or "")
    return "".join(patches)


def version(store: Store, found: Revision) -> Note | None:
    """A note as one of its revisions left it or, if that deleted it, as it was just before."""
    path, old, new = found.changes[0]
    return store.note(path, new or old)


def restore(transaction: Transaction, store: Store, path: str, commit: str | None) -> Written:
    """Bring back the version of a commit. With none, undo the note's last change or its deletion."""
    current = transaction.read(path)
    latest = revision(store, path, None)
    if commit:
        wanted = version(store, revision(store, path, commit))
    else:
        edits = (found.changes[0] for found in revisions(store, path) if len(found.changes) == 1)  # No moves.
        wanted = next((store.note(name, old) for name, old, _ in edits), None)
    if wanted is None:
        raise NotFound(f"{path} has no earlier version.", "See its history.")
    last = current or version(store, latest)
    stays_private = bool(last and last.private and not wanted.private)
    written = transaction.put(
        path, make_private(wanted.content) if stays_private else wanted.content, dated=False
    )
    if stays_private:
        written.warnings.append("It stays private; set `sync: true` to share it.")
    return written
