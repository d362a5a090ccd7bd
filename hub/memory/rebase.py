"""Replaying unpushed commits on the remote's tip. It never stops, asks, or writes a conflict marker."""

from collections.abc import Collection
from functools import cached_property

from pygit2 import Commit, Oid

from hub.memory.committer import Committer
from hub.memory.merge import conflict_path, make_private, merge, without_scrubbed
from hub.notes import index_file, paths
from hub.store import trees, unpushed
from hub.store.renames import find_renames
from hub.store.repository import message_of
from hub.store.trees import Change, Entry


class Rebase:
    def __init__(
        self, committer: Committer, onto: Oid, *, was_forced: bool = False, after: "Rebase | None" = None
    ) -> None:
        """`after` replayed the commits before ours, and they are on the remote now."""
        self._committer = committer
        self._store = committer.store
        self._was_forced = was_forced
        self._onto = self.tip = onto
        self._copies: dict[str, str] = dict(after._copies) if after else {}
        """For a path whose merge failed, the conflict copy that takes our later versions too."""
        self._named_here: set[str] = set(after._named_here) if after else set()
        """Paths that our commits gave to a note, so that the remote's renames concern another."""
        self._earlier = (after.tip, dict(after._first_names)) if after else (None, {})
        self._scrubbed: dict[str, tuple[str, str]] = {}
        self._entries: dict[str, Entry | None] = {}
        """What the commit that is being replayed changes."""

    def replay(self, commit: Commit, hidden: Collection[str] = ()) -> None:
        """The versions of `hidden` paths are marked private."""
        store, self._entries = self._store, {}
        parent = commit.parent_ids[0] if commit.parent_ids else None
        changes = {change.path: change for change in store.changes(parent, commit.id)}
        changes.pop(paths.INDEX, None)
        renames = find_renames(store, list(changes.values()))
        for path in changes.keys() & hidden:
            changes[path] = changes[path]._replace(new=self._private(path, changes[path].new))
        for now, was in renames.items():
            self._move(changes.pop(was), changes.pop(now))
        for change in sorted(changes.values(), key=lambda change: change.new is not None):
            self._apply(change)
        entries = {
            path: entry for path, entry in self._entries.items() if entry != store.entry(self.tip, path)
        }
        theirs, ours = store.index_text(self.tip), store.index_text(commit.id)
        before = store.index_text(parent) if parent else ""
        order = index_file.chosen_order(theirs)
        is_reordered = index_file.chosen_order(before) != index_file.chosen_order(ours) != order
        if ours != before and ours != theirs:
            entries |= self._committer.rescue_index(self.tip, store.entry(commit.id, paths.INDEX), entries)
        if entries or is_reordered:
            entries |= self._committer.rescue_index(self.tip, store.entry(self.tip, paths.INDEX), entries)
            order = index_file.chosen_order(ours) if is_reordered else order
            self.tip = self._committer.catalog.commit(
                self.tip, entries, order, message_of(commit), commit.author
            )

    def _theirs(self, path: str) -> Entry | None:
        return self._entries[path] if path in self._entries else self._store.entry(self.tip, path)

    def _their_path(self, path: str, base: Entry | None) -> str:
        """Where the remote has the note that we knew under this path."""
        if base is None or path in self._named_here or self._was_forced or self._theirs(path) == base:
            return path
        return next((now for now, first in self._first_names.items() if first == path), path)

    @cached_property
    def _first_names(self) -> dict[str, str]:
        """For each note that the remote has moved since we parted, the path that it had then."""
        store, (seen, names) = self._store, self._earlier
        for commit in unpushed.commits(store, self._onto, store.head(), seen):
            changes = store.changes(next(iter(commit.parent_ids), None), commit.id)
            for now, was in find_renames(store, changes).items():
                names[now] = names.pop(was, was)
        return names

    def _move(self, source: Change, target: Change) -> None:
        """A rename takes along what the remote did to the note meanwhile."""
        here, path = self._their_path(source.path, source.old), target.path
        theirs = self._theirs(here)
        if here != path and theirs and (self._theirs(path) or not self._is_free(path) or not theirs.is_file):
            if (mine := self._store.note(path, target.new)) and mine.private and theirs != source.old:
                self._entries[here] = self._private(here, theirs)
            self._apply(source)
            self._apply(target)
            return
        if theirs:
            self._entries |= {here: None} | {path: theirs}
        if copy := self._copies.pop(source.path, None):
            self._entries[copy] = None
            self._copies[path] = conflict_path(path, copy.rpartition(".conflict-")[2])
        self._named_here.add(path)
        is_scrubbed = self._was_forced and theirs is None
        if copy or source.old != target.new or not (theirs or is_scrubbed):
            self._apply(Change(path, source.old, target.new))

    def _apply(self, change: Change) -> None:
        name, base, ours = change
        path = self._their_path(name, base)
        theirs = self._theirs(path)
        if base is None:
            self._named_here.add(name)
        if name in self._copies:
            if ours is None:
                self._entries[self._copies.pop(name)] = None
                return
        elif theirs == ours or (theirs == base and self._is_free(path)):
            self._entries[path] = ours
            return
        if ours:  # Otherwise the remote's later edit outlives our deletion.
            self._merge(name, Change(path, base, ours), theirs)

    def _merge(self, name: str, change: Change, theirs: Entry | None) -> None:
        store, (path, base, ours) = self._store, change
        assert ours
        original, mine, other = (store.note(path, entry) for entry in (base, ours, theirs))
        if (
            mine
            and other
            and name not in self._copies
            and (text := merge(store, original, mine, other)) is not None
        ):
            self._entries[path] = store.blob(text.encode())
            return
        beside = path if self._is_free(path) else path.replace("/", "-")
        copy = self._copies.setdefault(name, conflict_path(beside, str(ours.id)))
        if not mine:
            self._entries[copy] = ours
            return
        text = mine.content
        if self._was_forced and (original or path in self._scrubbed):
            texts = (original.content if original else "", other.content if other else "")
            text = without_scrubbed(text, *self._scrubbed.setdefault(path, texts))
        self._entries[copy] = store.blob(make_private(text).encode())
        if other and mine.private:
            self._entries[path] = self._private(path, theirs)

    def _private(self, path: str, entry: Entry | None) -> Entry | None:
        note = self._store.note(path, entry)
        return self._store.blob(make_private(note.content).encode()) if note else entry

    def _is_free(self, path: str) -> bool:
        """False where the remote has a file in place of one of this path's folders."""
        while path := path.rpartition("/")[0]:
            if (entry := self._theirs(path)) and entry.mode != trees.FOLDER:
                return False
        return True
