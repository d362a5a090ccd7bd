"""Replaying unpushed commits on the remote's tip. It never stops, asks, or writes a conflict marker."""

from pygit2 import Commit, Oid

from hub.memory.committer import Committer
from hub.memory.merge import conflict_path, make_private, merge, without_scrubbed
from hub.notes import index_file, paths
from hub.store import trees
from hub.store.repository import message_of
from hub.store.trees import Change, Entry

Entries = dict[str, Entry | None]


class Rebase:
    def __init__(self, committer: Committer, onto: Oid, *, was_forced: bool) -> None:
        self._committer = committer
        self._store = committer.store
        self._was_forced = was_forced
        self.tip = onto
        self._copies: dict[str, str] = {}
        """For a path whose merge failed, the conflict copy that takes our later versions too."""
        self._scrubbed: dict[str, tuple[str, str]] = {}

    def replay(self, commit: Commit) -> None:
        store = self._store
        parent = commit.parent_ids[0] if commit.parent_ids else None
        changes = [change for change in store.changes(parent, commit.id) if change.path != paths.INDEX]
        moved_from = {change.old: change for change in changes if change.new is None}
        entries: Entries = {}
        for change in changes:
            source = moved_from.pop(change.new, None) if change.old is None else None
            if source and source.path not in self._copies:
                entries |= self._move(source, change)
        for change in changes:
            if change.path not in entries:
                entries |= self._apply(change)
        entries = {path: entry for path, entry in entries.items() if entry != store.entry(self.tip, path)}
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

    def _move(self, source: Change, target: Change) -> Entries:
        """A rename takes along what the remote did to the note meanwhile."""
        theirs = self._store.entry(self.tip, source.path)
        if theirs is None and self._was_forced:
            return {target.path: self._store.entry(self.tip, target.path)}
        if (
            theirs
            and theirs.is_file
            and self._is_free(target.path)
            and not self._store.entry(self.tip, target.path)
        ):
            return {source.path: None, target.path: theirs}
        return {}

    def _apply(self, change: Change) -> Entries:
        path, base, ours = change
        theirs = self._store.entry(self.tip, path)
        if path in self._copies:
            if ours is None:
                return {self._copies.pop(path): None}
        elif theirs == ours or (theirs == base and self._is_free(path)):
            return {path: ours}
        if ours is None:
            return {}  # The remote's later edit outlives our deletion.
        mine, other = self._store.note(path, ours), self._store.note(path, theirs)
        original = self._store.note(path, base)
        if (
            mine
            and other
            and path not in self._copies
            and (text := merge(self._store, original, mine, other)) is not None
        ):
            return {path: self._store.blob(text.encode())}
        beside = path if self._is_free(path) else path.replace("/", "-")
        copy = self._copies.setdefault(path, conflict_path(beside, str(ours.id)))
        if not mine:
            return {copy: ours}
        text = mine.content
        if self._was_forced and (original or path in self._scrubbed):
            texts = (original.content if original else "", other.content if other else "")
            text = without_scrubbed(text, *self._scrubbed.setdefault(path, texts))
        entries: Entries = {copy: self._store.blob(make_private(text).encode())}
        if other and mine.private:
            entries[path] = self._store.blob(make_private(other.content).encode())
        return entries

    def _is_free(self, path: str) -> bool:
        """False where the remote has a file in place of one of this path's folders."""
        while path := path.rpartition("/")[0]:
            if (entry := self._store.entry(self.tip, path)) and entry.mode != trees.FOLDER:
                return False
        return True
