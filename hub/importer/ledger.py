"""What the importer last wrote at each path, which is how it tells its own notes from edited ones.

Git is the record: an import's commit names its source in a trailer. This file only saves reading
that history again, so a crash, a lost file or a second machine loses nothing.
"""

import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from pygit2 import Oid
from pygit2.enums import SortMode

from hub.notes import paths
from hub.store.repository import Author, Store, message_of, parent_of

FORMAT = 1
_TRAILER = re.compile(rf"^Import-{FORMAT}: (.+) (\w+)$", re.MULTILINE)
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS place (id INTEGER PRIMARY KEY, commit_id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS notes (path TEXT PRIMARY KEY, sha TEXT, owner TEXT NOT NULL, digest TEXT NOT NULL);
"""


class Imported(NamedTuple):
    sha: str | None
    """None when the importer itself removed the note."""
    owner: str
    """Which source of this type wrote it."""
    digest: str = ""
    """Of the record that it was made from, so that an unchanged one need not be rendered."""


def trailer(kind: str, owner: str) -> str:
    return f"Import-{FORMAT}: {kind} {owner}"


class Ledger:
    """For one type of source. The caller holds that type's lock."""

    def __init__(self, store: Store, kind: str, *, dry_run: bool) -> None:
        self._store = store
        self._kind = kind
        self._dry_run = dry_run
        self._unsaved: dict[str, Imported] = {}
        # Inside the clone, because it describes this history and no other.
        file = store.scratch / f"imports-{kind}-{FORMAT}.sqlite"
        try:
            place = self._load(file)
        except sqlite3.DatabaseError:
            self._db.close()
            for suffix in ("", "-wal", "-shm"):
                Path(f"{file}{suffix}").unlink(missing_ok=True)
            place = self._load(file)
        self._follow(place)

    def _load(self, file: Path) -> Oid | None:
        self._db = sqlite3.connect(":memory:" if self._dry_run and not file.exists() else file)
        self._db.executescript(_SCHEMA)
        self.notes = {row[0]: Imported(*row[1:]) for row in self._db.execute("SELECT * FROM notes")}
        row = self._db.execute("SELECT commit_id FROM place").fetchone()
        return Oid(hex=row[0]) if row else None

    def _follow(self, place: Oid | None) -> None:
        self._place = self._store.head()
        history = self._store.repo.walk(self._place, SortMode.TOPOLOGICAL | SortMode.REVERSE)
        if place is not None and self._store.has(place):
            history.hide(place)
        for commit in history:
            found = Author.of(commit).origin == "import" and _TRAILER.search(message_of(commit))
            if not found or found[1] != self._kind:
                continue
            for path, old, new in self._store.changes(parent_of(commit), commit.id):
                known = self.notes.get(path)
                # An import only replaces its own text. Anything else is a rebase that merged an edit in.
                if paths.is_note(path) and (known is None or known.sha == (old and str(old.id))):
                    self.set(path, Imported(new and str(new.id), found[2]))
        if self._place != place:
            self.save()

    def set(self, path: str, imported: Imported) -> None:
        self.notes[path] = self._unsaved[path] = imported

    def save(self, commit: str | None = None) -> None:
        """`commit` is the one just made, which need not be read again if nothing came before it."""
        if commit and self._store.commit_at(commit).parent_ids == [self._place]:
            self._place = Oid(hex=commit)
        if not self._dry_run:
            with self._db:
                rows = ((path, *imported) for path, imported in self._unsaved.items())
                self._db.executemany("REPLACE INTO notes VALUES (?, ?, ?, ?)", rows)
                self._db.execute("REPLACE INTO place VALUES (1, ?)", (str(self._place),))
        self._unsaved = {}

    def close(self) -> None:
        self._db.close()
