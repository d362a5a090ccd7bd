"""What `index.md` is made from, kept between writes: how many notes each top folder has, and a small store's rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from pygit2 import Oid, Signature

from hub.notes import index_file, paths
from hub.store.repository import Author, Store
from hub.store.trees import Change, Entry


def _is_note(path: str, entry: Entry | None) -> bool:
    return entry is not None and entry.is_file and paths.is_note(path)


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._commit: Oid | None = None
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, dict[str, str]] | None = None
        """By top folder and path. None until a full table is needed."""

    def commit(
        self,
        parent: Oid,
        entries: Mapping[str, Entry | None],
        order: Sequence[str],
        message: str,
        author: Author | Signature,
    ) -> Oid:
        """Write a commit with these changes and the `index.md` that goes with them."""
        store = self._store
        self._follow(parent)
        self._commit = None  # If anything below fails, the next call starts afresh.
        self._apply([Change(path, store.entry(parent, path), entry) for path, entry in entries.items()])
        index = store.blob(self._render(parent, entries, order).encode())
        self._commit = store.write_commit(parent, {**entries, paths.INDEX: index}, message, author)
        return self._commit

    def count(self, commit: Oid) -> int:
        self._follow(commit)
        return self._counts.total()

    def _follow(self, commit: Oid) -> None:
        if commit == self._commit:
            return
        store, previous, self._commit = self._store, self._commit, None
        if is_fresh := previous is None or not store.has(previous):
            # Counting a large store anew would make each command's write cost in proportion to it.
            saved = store.home.load("counts")
            previous = Oid(hex=saved["commit"]) if saved and store.has(saved["commit"]) else None
            self._counts, self._rows = Counter(saved["folders"] if previous else ()), None
        self._apply(store.changes(previous, commit))
        self._commit = commit
        if is_fresh and previous != commit and self._counts.total() > index_file.FULL_TABLE_LIMIT:
            with suppress(OSError):
                store.home.save("counts", {"commit": str(commit), "folders": self._counts})

    def _apply(self, changes: Sequence[Change]) -> None:
        for path, old, new in changes:
            folder = paths.top_folder(path)
            self._counts[folder] += _is_note(path, new) - _is_note(path, old)
            if not self._counts[folder]:
                del self._counts[folder]
        if self._counts.total() > index_file.FULL_TABLE_LIMIT:
            self._rows = None
        elif self._rows is not None:
            self._set_rows(self._rows, ((path, new) for path, _, new in changes))

    def _render(self, parent: Oid, entries: Mapping[str, Entry | None], order: Sequence[str]) -> str:
        store = self._store
        if self._counts.total() > index_file.FULL_TABLE_LIMIT:
            notes = filter(paths.is_note, order)
            kept = [path for path in notes if _is_note(path, entries.get(path, store.entry(parent, path)))]
            return index_file.summary(self._counts, kept)
        if self._rows is None:
            files, self._rows = {path: new for path, _, new in store.changes(None, parent)}, {}
            self._set_rows(self._rows, {**files, **entries}.items())
        everything = {path for rows in self._rows.values() for path in rows}
        return index_file.full(self._rows, index_file.ordered(everything, order))

    def _set_rows(self, rows: dict[str, dict[str, str]], files: Iterable[tuple[str, Entry | None]]) -> None:
        for path, entry in files:
            folder = paths.top_folder(path)
            if _is_note(path, entry):
                note = self._store.note(path, entry)
                facts = (note.topic, note.tags, note.updated) if note else (paths.stem(path), [], None)
                rows.setdefault(folder, {})[path] = index_file.row(path.partition("/")[2] or path, *facts)
            elif rows.get(folder, {}).pop(path, None) and not rows[folder]:
                del rows[folder]
