"""The SQLite index. It is derived from git and follows it, so it is never on the write path."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pygit2 import Oid

from hub import locks
from hub.errors import InvalidInput, Problem, StoreError
from hub.notes import paths
from hub.notes.note import Note
from hub.recall import facts, text
from hub.recall.listing import pack
from hub.store.repository import Store

T = TypeVar("T")

FORMAT = 3
BUSY_SECONDS = 600  # Another process may be building the index of a very large store.
PASSAGE_BITS = 16
"""A passage's row id is its note's, followed by its number in this many bits."""

# Each version of a note gets a higher id than any before, so `embedded` says which ones have vectors.
# `generation` changes whenever ids or vectors lose their meaning.
_SCHEMA = """
CREATE TABLE place (commit_id TEXT, notes INTEGER, model TEXT, embedded INTEGER, generation INTEGER);
INSERT INTO place VALUES (NULL, 0, NULL, 0, random());
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, sha TEXT NOT NULL, topic TEXT NOT NULL,
    tags TEXT NOT NULL, updated TEXT, expires TEXT, private INTEGER NOT NULL,
    type TEXT, projects TEXT NOT NULL, pinned INTEGER NOT NULL, superseded INTEGER NOT NULL,
    confidence REAL, severity TEXT, files TEXT NOT NULL,
    day TEXT, fingerprint TEXT NOT NULL, folded_topic TEXT NOT NULL, folded_tags TEXT NOT NULL
);
CREATE INDEX notes_by_project ON notes (projects);
CREATE INDEX notes_by_fingerprint ON notes (fingerprint);
CREATE TABLE odd_files (path TEXT PRIMARY KEY, cause TEXT NOT NULL, fix TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(title, body, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE VIRTUAL TABLE characters USING fts5(content, tokenize = 'trigram case_sensitive 1', detail = none);
CREATE VIRTUAL TABLE passages USING fts5(body, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE vectors (note INTEGER PRIMARY KEY, digests BLOB NOT NULL, vectors BLOB NOT NULL);
CREATE TABLE earlier_vectors (path TEXT PRIMARY KEY, digests BLOB NOT NULL, vectors BLOB NOT NULL);
"""


class Index:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Each format has its own file, so two versions of memstream can share a home.
        self._file = store.home.index / f"search-{FORMAT}.sqlite"
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    def read(self, query: Callable[[sqlite3.Connection], T], *, follow: bool = True) -> T:
        """Run a query on an index that reflects the branch. A damaged index is built again.

        `follow=False` takes the index as it is.
        """
        connect = self._current if follow else self._connect
        with self._lock:
            try:
                return query(connect())
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
                    raise StoreError(
                        f"The search index cannot be updated: {error}.", "Check the disk."
                    ) from error
                self.discard()
                return query(connect())

    def catch_up(self) -> int:
        """Bring the index up to date, and return how many notes it holds."""
        return self.read(lambda db: int(db.execute("SELECT notes FROM place").fetchone()[0]))

    def odd_files(self) -> list[Problem]:
        rows = self.read(lambda db: db.execute("SELECT * FROM odd_files LIMIT 20").fetchall())
        return [Problem(where=path, cause=cause, fix=fix) for path, cause, fix in rows]

    def discard(self) -> None:
        with self._lock:
            self.close()
            with self._store.lock():
                shutil.rmtree(self._file.parent, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
                self._db = None

    def _connect(self) -> sqlite3.Connection:
        with suppress(FileNotFoundError):
            if self._db and os.stat(self._file).st_ino == self._inode:
                return self._db
        self.close()
        guard = locks.acquire(self._store.home.root / "index.lock", timeout=BUSY_SECONDS)
        try:
            self._file.parent.mkdir(exist_ok=True)
            if not self._file.exists():  # Whoever deleted it may have left its log behind.
                for suffix in ("-wal", "-shm"):
                    self._file.with_name(self._file.name + suffix).unlink(missing_ok=True)
            db = self._db = sqlite3.connect(
                self._file, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._inode = os.stat(self._file).st_ino
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
            return db
        finally:
            if guard is not None:
                os.close(guard)

    def _current(self) -> sqlite3.Connection:
        db = self._connect()
        if _place(db) != self._store.head():
            with db:
                db.execute("BEGIN IMMEDIATE")
                self._follow(db, _place(db), self._store.head())
        return db

    def _follow(self, db: sqlite3.Connection, place: Oid | None, head: Oid) -> None:
        if place is not None and not self._store.has(place):
            place = None
            for table in (
                "notes",
                "odd_files",
                "words",
                "characters",
                "passages",
                "vectors",
                "earlier_vectors",
            ):
                db.execute(f"DELETE FROM {table}")
        changes = [change for change in self._store.changes(place, head) if paths.is_note(change.path)]
        # FTS5 writes out its buffer whenever row ids stop rising, so all removals go first.
        for path, old, new in changes:
            if old:
                _remove(db, path, returns=new is not None)
        for path, _, new in changes:
            try:
                if new:
                    _add(db, self._store.load(path, new))
            except InvalidInput as error:
                db.execute(
                    "INSERT INTO odd_files VALUES (?, ?, ?)", (path, f"Not read: {error.cause}", error.fix)
                )
        db.execute("UPDATE place SET commit_id = ?, notes = (SELECT count(*) FROM notes)", (str(head),))


def _place(db: sqlite3.Connection) -> Oid | None:
    (commit,) = db.execute("SELECT commit_id FROM place").fetchone()
    return Oid(hex=commit) if commit else None


def _remove(db: sqlite3.Connection, path: str, *, returns: bool) -> None:
    db.execute("DELETE FROM odd_files WHERE path = ?", (path,))
    for (row,) in db.execute("SELECT id FROM notes WHERE path = ?", (path,)).fetchall():
        # An edit leaves most passages as they were, and their vectors need not be computed again.
        keep = "REPLACE INTO earlier_vectors SELECT ?, digests, vectors FROM vectors WHERE note = ?"
        db.execute(keep, (path, row))
        for table in ("notes", "words", "characters", "vectors"):
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
        span = (row << PASSAGE_BITS, (row + 1) << PASSAGE_BITS)
        db.execute("DELETE FROM passages WHERE rowid >= ? AND rowid < ?", span)
    if not returns:
        db.execute("DELETE FROM earlier_vectors WHERE path = ?", (path,))


def passages_of(note: Note) -> list[str]:
    """The texts that are ranked. The first one says what the note is about."""
    body = note.body
    first, *rest = (body[start:end].strip() for start, end in text.passages(body))
    return [first if note.topic.rstrip("…") in first else f"{note.topic}\n{first}", *rest]


def _add(db: sqlite3.Connection, note: Note) -> None:
    topic, tags, expires = note.topic, note.tags, note.expires
    type = facts.type_name(note.field("type") or "")
    columns = {
        "path": note.path,
        "sha": note.sha,
        "topic": topic,
        "tags": pack(tags),
        "updated": note.updated,
        "expires": expires and expires.isoformat(),
        "private": note.private,
        "type": type if type in facts.TYPES else None,
        "projects": pack([name for name in facts.values(note, "project") if name.lower() != "global"]),
        "pinned": facts.is_pinned(note),
        "superseded": bool(note.field("superseded_by")),
        "confidence": facts.confidence(note),
        "severity": (note.field("severity") or "").lower()[:20] or None,
        "files": pack(facts.values(note, "files")),
        "day": (note.updated or note.field("created") or note.field("date") or "")[:10] or None,
        "fingerprint": facts.fingerprint(note.body, type),
        "folded_topic": text.fold(topic),
        "folded_tags": pack([text.fold_tag(tag) for tag in tags]),
    }
    insert = f"INSERT INTO notes ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    row = db.execute(insert, list(columns.values())).lastrowid or 0
    title = " ".join([topic, note.path.removesuffix(".md"), *tags])
    db.execute(
        "INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)",
        (row, text.for_words(title), text.for_words(note.content)),
    )
    db.execute("INSERT INTO characters (rowid, content) VALUES (?, ?)", (row, text.fold(note.content)))
    db.executemany(
        "INSERT INTO passages (rowid, body) VALUES (?, ?)",
        enumerate(map(text.for_words, passages_of(note)), row << PASSAGE_BITS),
    )
