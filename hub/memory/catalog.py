"""What `index.md` is made from: the store's notes by top folder, kept in memory between writes."""

from collections.abc import Iterable, Mapping, Sequence

from pygit2 import Oid, Signature

from hub.notes import index_file, paths
from hub.store.repository import Author, Store
from hub.store.trees import Entry


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._commit: Oid | None = None
        self._folders: dict[str, dict[str, Entry]] = {}
        self._rows: dict[str, str] = {}

    def commit(
        self,
        parent: Oid,
        entries: Mapping[str, Entry | None],
        order: Sequence[str],
        message: str,
        author: Author | Signature,
    ) -> Oid:
        """Write a commit with these changes and the `index.md` that goes with them."""
        self._follow(parent)
        self._commit = None  # If anything below fails, the next call starts afresh.
        self._apply(entries.items())
        index = self._store.blob(self._render(order).encode())
        self._commit = self._store.write_commit(parent, {**entries, paths.INDEX: index}, message, author)
        return self._commit

    def count(self, commit: Oid) -> int:
        self._follow(commit)
        return sum(map(len, self._folders.values()))

    def paths(self, commit: Oid) -> list[str]:
        self._follow(commit)
        return [path for files in self._folders.values() for path in files]

    def _follow(self, commit: Oid) -> None:
        if commit == self._commit:
            return
        previous, self._commit = self._commit, None
        if previous is None or not self._store.has(previous):
            previous, self._folders, self._rows = None, {}, {}
        self._apply((path, new) for path, _, new in self._store.changes(previous, commit))
        self._commit = commit

    def _apply(self, entries: Iterable[tuple[str, Entry | None]]) -> None:
        for path, entry in entries:
            if not paths.is_note(path):
                continue
            self._rows.pop(path, None)
            folder = paths.top_folder(path)
            files = self._folders.setdefault(folder, {})
            if entry and entry.is_file:
                files[path] = entry
            else:
                files.pop(path, None)
                if not files:
                    del self._folders[folder]

    def _render(self, order: Sequence[str]) -> str:
        counts = {folder: len(files) for folder, files in self._folders.items()}
        if sum(counts.values()) > index_file.FULL_TABLE_LIMIT:
            kept = [path for path in order if path in self._folders.get(paths.top_folder(path), ())]
            return index_file.summary(counts, kept)
        rows = {
            folder: {path: self._rows.get(path) or self._row(path, entry) for path, entry in files.items()}
            for folder, files in self._folders.items()
        }
        return index_file.full(rows, index_file.ordered(self._rows, order))

    def _row(self, path: str, entry: Entry) -> str:
        note = self._store.note(path, entry)
        facts = (note.topic, note.tags, note.updated) if note else (paths.stem(path), [], None)
        row = self._rows[path] = index_file.row(path.partition("/")[2] or path, *facts)
        return row
