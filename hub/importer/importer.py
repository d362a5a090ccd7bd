"""One pass over a source: whatever is new or changed becomes notes, a batch to a commit."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pygit2 import Oid

from hub import locks
from hub.errors import InvalidInput
from hub.importer.contract import Bad, File, Item, LeftOut, Record, Removed, Source
from hub.importer.layout import Layout, digest
from hub.importer.ledger import Imported, Ledger, trailer
from hub.importer.render import render
from hub.importer.summary import DELETED_HERE, EDITED_HERE, OLDER, PATH_TAKEN, Passed, Summary
from hub.memory.merge import make_private
from hub.memory.service import Memory
from hub.memory.transaction import Transaction
from hub.notes import frontmatter, index_file, paths
from hub.notes.note import Note, check_size, decode
from hub.store.repository import Author
from hub.store.trees import Entry

BATCH_NOTES = 500
BATCH_CHARACTERS = 4_000_000
"""Other writers wait while a batch is written, so both are small."""
SETTLE_NOTES = 1500
"""Staging for git also makes them wait, in proportion to what is new, so it is not left until the end.
Each time rewrites git's whole index, so in a large store it is done less often."""
OWN_INDEX = "index-note.md"


class Stopped(Exception):
    """The pass was told to stop. What it committed stands, and the next one goes on from there."""


@dataclass
class Importer:
    memory: Memory
    source: Source
    kind: str
    """The source's type."""
    name: str
    """The author of the commits."""
    dry_run: bool = False
    following: bool = False
    stop: threading.Event | None = None
    on_progress: Callable[[int], None] = lambda done: None
    on_full_batch: Callable[[], None] = lambda: None

    def run(self) -> Summary:
        with self._turn(), closing(Ledger(self.memory.store, self.kind, dry_run=self.dry_run)) as ledger:
            work = _Pass(self, ledger)
            for done, item in enumerate(self.source.read(), 1):
                work.take(item)
                if done % 50 == 1:
                    self._check_stop()
                    self.on_progress(done)
            work.flush()
        work.summary.remarks = self.source.remarks()
        return work.summary

    def _check_stop(self) -> None:
        if self.stop and self.stop.is_set():
            raise Stopped

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Two imports of one type, such as the hub's and the user's, take turns."""
        path = self.memory.home.state / f"import-{self.kind}.lock"
        while (lock := locks.acquire(path, timeout=0.2)) is None:
            self._check_stop()
        try:
            yield
        finally:
            os.close(lock)


class _Change(NamedTuple):
    about: Passed
    content: str | None
    """None removes the note."""
    digest: str = ""
    masked: int = 0


class _Pass:
    def __init__(self, importer: Importer, ledger: Ledger) -> None:
        self._importer = importer
        self._memory = memory = importer.memory
        self._ledger = ledger
        self._owner = digest(importer.source.identity())
        self._mask = memory.committer.config.mask_secrets
        self._into = into = importer.source.into and importer.source.into.strip("/").removeprefix("./")
        if into:
            paths.check(f"{into}/note.md")
        self._uncommitted = memory.uncommitted()
        if self._uncommitted and not importer.dry_run:
            memory.absorb()
            self._uncommitted = memory.uncommitted()
        everything = memory.store.changes(None, memory.store.head())
        self._here = {path: str(new.id) for path, _, new in everything if new}
        self._layout = Layout(importer.kind if into is None else into, [*self._here, *ledger.notes])
        self._seen: set[str] = set()
        self._batch: list[_Change] = []
        self._hidden: list[str] = []
        """Edited here, and private at the source since. They keep their edits, and turn private too."""
        self._characters = 0
        self._settled = 0
        self.summary = Summary()

    def take(self, item: Item) -> None:
        if isinstance(item, LeftOut):
            self.summary.left_out.append(Passed(item.where, item.why, item.id))
        elif isinstance(item, Bad):
            if item.unfinished and self._importer.following:
                self.summary.left_out.append(Passed(item.where, "still being written", item.id))
            else:
                self.summary.bad.append(Passed(item.where, item.why, item.id))
        else:
            about = Passed(item.path, "") if isinstance(item, File) else Passed(item.where, "", item.id)
            about = about._replace(where=about.where or f"record {about.id}")
            try:
                if isinstance(item, File):
                    self._take_file(item, about)
                else:
                    self._take_record(item, about)
            except InvalidInput as error:
                self.summary.bad.append(about._replace(why=str(error)))
            except RecursionError:
                self.summary.bad.append(about._replace(why="Its fields are nested too deeply."))
        if len(self._batch) >= BATCH_NOTES or self._characters >= BATCH_CHARACTERS:
            self.flush()
            self._importer.on_full_batch()
            if self.summary.changed - self._settled >= max(SETTLE_NOTES, len(self._ledger.notes) // 8):
                self._settled = self.summary.changed
                self._memory.settle()

    def _take_file(self, file: File, about: Passed) -> None:
        path = f"{self._into}/{file.path}" if self._into else file.path
        text = decode("It", file.data)
        if paths.fold(path) == paths.INDEX:
            if index_file.is_generated(text):
                self.summary.left_out.append(about._replace(why="a generated index"))
                return
            path = OWN_INDEX
        self._claim(path, "Another file has the same path here.")
        if not self._is_unchanged(path, mark := self._digest(file.data)):
            self._add(_Change(about._replace(path=paths.check(path)), text, mark))

    def _take_record(self, record: Record | Removed, about: Passed) -> None:
        key = digest(self._importer.kind, self._importer.source.identity(), record.within, record.id)
        self._claim(key, "An earlier record has the same id.")
        path = self._layout.find(key)
        gone = record.why if isinstance(record, Removed) else record.stale
        known = self._ledger.notes.get(path or "")
        if gone and (path is None or (known and known.sha is None and path not in self._here)):
            self.summary.left_out.append(about._replace(why=gone))
        elif isinstance(record, Removed):
            self._add(_Change(about._replace(why=gone, path=path or ""), None))
        elif not self._is_unchanged(path, mark := self._digest(repr(record).encode())):
            check_size("Its text", len(record.text))
            title, project, content, masked = render(record, self._importer.kind, mask=self._mask)
            path = path or self._layout.place(key, title, project, record.checkout)
            self._add(_Change(about._replace(path=path), content, mark, masked))

    def _claim(self, key: str, complaint: str) -> None:
        if key in self._seen:
            raise InvalidInput(complaint)
        self._seen.add(key)

    def _digest(self, data: bytes) -> str:
        return hashlib.sha256(data + bytes([self._mask])).hexdigest()[:24]

    def _is_unchanged(self, path: str | None, mark: str) -> bool:
        """The quick answer, which takes no lock and reads no note. It counts the record if it says yes."""
        if path is None or path in self._uncommitted or path not in self._here:
            return False
        same = self._ledger.notes.get(path) == (self._here[path], self._owner, mark)
        self.summary.unchanged += same
        return same

    def _add(self, change: _Change) -> None:
        self._batch.append(change)
        self._characters += len(change.content or "")

    def flush(self) -> None:
        batch, self._batch, self._characters = self._batch, [], 0
        if not batch:
            return
        importer, before, commit = self._importer, self.summary.changed, None
        with self._memory.transaction() as transaction:
            for change in batch:
                try:
                    if why := self._apply(transaction, change):
                        self.summary.left_out.append(change.about._replace(why=why))
                except InvalidInput as error:
                    self.summary.bad.append(change.about._replace(why=str(error)))
            if not importer.dry_run:
                count = self.summary.changed - before
                subject = f"Import {count} change{'s' * (count != 1)} from {importer.name}"
                message = f"{subject}\n\n{trailer(importer.kind, self._owner)}"
                commit = transaction.commit(message, Author(importer.name, "import"))
        self._ledger.save(commit)
        hidden, self._hidden = self._hidden, []
        if hidden and not importer.dry_run:
            self._make_private(hidden)

    def _make_private(self, hidden: list[str]) -> None:
        """In a commit with no trailer, so that the notes do not become the import's."""
        name = self._importer.name
        with self._memory.transaction() as transaction:
            for note in filter(None, map(transaction.read, hidden)):
                transaction.put(note.path, make_private(note.content), dated=False)
            transaction.commit(f"Follow {name}", Author(name, "import"))

    def _was_promoted(self, note: Note) -> bool:
        store, sha = self._memory.store, self._ledger.notes[note.path].sha or ""
        imported = store.note(note.path, Entry(Oid(hex=sha))) if store.has(sha) else None
        says_yes = imported and frontmatter.sync_setting(imported.content)
        return bool(frontmatter.sync_setting(note.content) and not says_yes)

    def _apply(self, transaction: Transaction, change: _Change) -> str | None:
        """Make the change, or say why not. This runs under the store's lock, so nothing slips in between."""
        path = change.about.path
        known = self._ledger.notes.get(path)
        imported = known and known.sha
        if path in self._uncommitted:
            if not imported:
                return PATH_TAKEN
            return EDITED_HERE if (self._memory.store.work.root / path).exists() else DELETED_HERE
        current = transaction.read(path)
        is_ours = bool(current and known and known[:2] == (current.sha, self._owner))
        not_ours = EDITED_HERE if imported and known and known.owner == self._owner else PATH_TAKEN
        if change.content is None:
            if not is_ours:
                return not_ours if current else change.about.why
            transaction.remove(path)
            self._ledger.set(path, Imported(None, self._owner))
            self.summary.deleted += 1
            return None
        if current is None and imported:
            return DELETED_HERE
        note, masked = transaction.prepare(path, change.content, dated=False)
        if note is current:
            self.summary.unchanged += 1
        elif current and not is_ours:
            if (
                not_ours == EDITED_HERE
                and note.private
                and not (current.private or self._was_promoted(current))
            ):
                self._hidden.append(path)
            return not_ours
        elif current and change.about.id and _is_older(note, current):
            return OLDER
        else:
            transaction.put_prepared(note, masked)
            self.summary.masked += change.masked + len(masked)
            self.summary.updated += current is not None
            self.summary.created += current is None
        self._ledger.set(path, Imported(note.sha, self._owner, change.digest))
        return None


def _is_older(note: Note, current: Note) -> bool:
    """Importing last month's backup must not undo what came since."""
    try:
        return datetime.fromisoformat(note.updated or "") < datetime.fromisoformat(current.updated or "")
    except (ValueError, TypeError):
        return False
