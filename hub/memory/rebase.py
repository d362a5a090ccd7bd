"""Replaying unpushed commits on the remote's tip. It never stops, asks, or writes a conflict marker."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from pygit2 import Commit, Oid

from hub.memory.committer import Committer
from hub.memory.merge import conflict_path, make_private, merge, without_scrubbed
from hub.notes import index_file, paths
from hub.store import trees, unpushed
from hub.store.renames import find_renames
from hub.store.repository import message_of, parent_of
from hub.store.trees import Change, Entry


class _Copy(NamedTuple):
    path: str
    entry: Entry
    """As we last wrote it."""
    is_another_note: bool
    """Whether both sides had created the path, so that the remote's note has nothing to do with ours."""


class Rebase:
    def __init__(
        self,
        committer: Committer,
        onto: Oid,
        *,
        forced_from: Oid | None = None,
        after: "Rebase | None" = None,
    ) -> None:
        """`forced_from` is the tip that a force-push replaced. `after` replayed earlier commits, which were pushed."""
        self._committer = committer
        self._store = committer.store
        self._forced_from = forced_from
        self._onto = self.tip = onto
        self._copies: dict[str, _Copy] = dict(after._copies) if after else {}
        """By our name for a note whose merge failed. The copy takes our later versions too."""
        self._places: dict[str, str] = {}
        """Where the note is that one of our commits gave this name."""
        self._earlier = (after.tip, after._names_at_the_end()) if after else (None, {})
        self._scrubbed: dict[str, tuple[str, str]] = {}
        """By our name for a note: its text before and after a force-push."""
        self._entries: dict[str, Entry | None] = {}
        """What the commit that is being replayed changes."""

    def replay(self, commit: Commit, hidden: Collection[str] = ()) -> None:
        """The versions of `hidden` paths are marked private."""
        store, self._entries = self._store, {}
        parent = parent_of(commit)
        changes = {change.path: change for change in store.changes(parent, commit.id)}
        changes.pop(paths.INDEX, None)
        renames = find_renames(store, list(changes.values()))
        for name in changes.keys() & self._copies.keys():
            if self._theirs(self._copies[name].path) != self._copies[name].entry:
                del self._copies[name]  # Someone has settled or edited it since it was pushed.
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

    def _their_path(self, name: str, base: Entry | None) -> str:
        """Where the remote has the note that we knew under this name."""
        if name in self._places or self._theirs(name) == base:
            return self._places.get(name, name)
        return next((path for path, ours in self._our_names.items() if ours == name), name)

    @cached_property
    def _our_names(self) -> dict[str, str]:
        """For each note that the remote has moved since we parted, the path that it had then."""
        store, (seen, names) = self._store, self._earlier
        steps: list[tuple[Oid | None, Oid]] = [(self._forced_from, self._onto)]
        if not self._forced_from:
            commits = unpushed.commits(store, self._onto, store.head(), seen)
            steps = [(parent_of(commit), commit.id) for commit in commits]
        for old, new in steps:
            changes = store.changes(old, new)
            moved = {now: names.get(was, was) for now, was in find_renames(store, changes).items()}
            for change in changes:
                if change.new is None:
                    names.pop(change.path, None)
            names |= moved
        return names

    def _names_at_the_end(self) -> dict[str, str]:
        theirs = {path: name for path, name in self._our_names.items() if name not in self._places}
        return theirs | {path: name for name, path in self._places.items() if path != name}

    def _move(self, source: Change, target: Change) -> None:
        """A rename takes along what the remote did to the note meanwhile."""
        here, name = self._their_path(source.path, source.old), target.path
        theirs, copy = self._theirs(here), self._copies.pop(source.path, None)
        self._places[source.path] = source.path
        if source.path in self._scrubbed:
            self._scrubbed[name] = self._scrubbed.pop(source.path)
        if copy:
            self._entries[copy.path] = None
            if copy.is_another_note:
                self._apply(target)
                return
        is_taken = self._theirs(name) not in (None, target.new) or not self._is_free(name)
        path = self._places[name] = here if is_taken else name
        if theirs:
            self._entries |= {here: None} | {path: theirs}
        if copy:
            self._copies[name] = copy._replace(path=conflict_path(path, str(copy.entry.id)))
        is_scrubbed = self._forced_from and theirs is None
        if copy or source.old != target.new or not (theirs or is_scrubbed):
            self._apply(Change(name, source.old, target.new))

    def _apply(self, change: Change) -> None:
        name, base, ours = change
        if base is None:
            self._places[name] = name
        path = self._their_path(name, base)
        theirs = self._theirs(path)
        if name in self._copies:
            if ours is None:
                self._entries[self._copies.pop(name).path] = None
                return
        elif theirs == ours or (theirs == base and self._is_free(path)):
            self._entries[path] = ours
            return
        if ours:  # Otherwise the remote's later edit outlives our deletion.
            self._merge(name, path, base, ours, theirs)

    def _merge(self, name: str, path: str, base: Entry | None, ours: Entry, theirs: Entry | None) -> None:
        store, copy = self._store, self._copies.get(name)
        original, mine, other = (store.note(path, entry) for entry in (base, ours, theirs))
        if mine and other and not copy and (text := merge(store, original, mine, other)) is not None:
            self._entries[path] = store.blob(text.encode())
            return
        beside = path if self._is_free(path) else path.replace("/", "-")
        copy = copy or _Copy(conflict_path(beside, str(ours.id)), ours, is_another_note=base is None)
        if mine:
            text = mine.content
            if self._forced_from and not copy.is_another_note:
                texts = (original.content if original else "", other.content if other else "")
                text = without_scrubbed(text, *self._scrubbed.setdefault(name, texts))
            ours = store.blob(make_private(text).encode())
        self._copies[name], self._entries[copy.path] = copy._replace(entry=ours), ours
        if mine and other and mine.private:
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
