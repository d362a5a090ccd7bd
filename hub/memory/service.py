"""The Memory service: everything that a front can do with notes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import pygit2

from hub.errors import Conflict, InvalidInput, Problem, StoreError
from hub.home import Home
from hub.memory import pathless
from hub.memory.committer import Committer
from hub.memory.transaction import Transaction, Written
from hub.notes import index_file, paths
from hub.notes.note import Note, whole_text
from hub.recall import listing, search
from hub.recall.index import Index
from hub.recall.listing import Filter, Listing, Summary
from hub.recall.meaning import Meaning, Use
from hub.recall.search import Found
from hub.store.address import address_of
from hub.store.repository import Author, Store
from hub.store.trees import Entry

EVERYTHING = Filter(retired=True)
CURRENT = Filter()


class Memory:
    """One home's notes. Any number of threads and processes may use the same home."""

    def __init__(self, home: Home, *, meaning: Use = "always") -> None:
        self.home = home
        self.store = Store(home)
        self.committer = Committer(self.store)
        self.index = Index(self.store)
        self.meaning = Meaning(self.store, self.index, lambda: self.committer.config.search, meaning)
        self.changed = threading.Event()
        """Set after each commit, for `Upkeep`."""

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.settle()

    def settle(self) -> None:
        """Finish what writes leave for later."""
        if self.store.staging.is_behind:
            with self.store.lock():
                self.store.staging.catch_up()

    # Reading

    def get(self, path: str) -> Note | None:
        path = paths.check(path)
        entry = self.store.entry(self.store.head(), path)
        try:
            edited = self.committer.is_edited(path, entry)
        except InvalidInput:
            if entry is None:
                raise
            edited = False
        if edited:
            self.absorb([path])
            entry = self.store.entry(self.store.head(), path)
        return entry and self.store.load(path, entry)

    def notes(self) -> list[Note]:
        """Every note, private ones too, in the order of `index.md`."""
        head = self.store.head()
        found = {
            path: note
            for path, _, new in self.store.changes(None, head)
            if (note := self.store.note(path, new))
        }
        order = index_file.chosen_order(self.store.index_text(head))
        return [found[path] for path in index_file.ordered(found, order)]

    def whole_text(self) -> str:
        self.absorb()
        return whole_text(self.notes())

    def list(self, only: Filter = EVERYTHING, *, offset: int = 0, limit: int | None = None) -> Listing:
        return self.index.read(lambda db: listing.list_notes(db, only, offset, limit))

    def text_of(self, summary: Summary) -> Note:
        """The version of a note that a list or a search saw."""
        return self.store.load(summary.path, Entry(pygit2.Oid(hex=summary.sha)))

    def folders(self) -> dict[str, int]:
        return self.index.read(listing.count_folders)

    def search(
        self, query: str, only: Filter = CURRENT, *, offset: int = 0, limit: int = 10, loose: bool = False
    ) -> Found:
        """The best matches first. `loose` is for a long task, of which any one word may be what matters."""
        query, page = search.check_query(query), slice(offset, offset + limit)
        return self.index.read(
            lambda db: search.find(db, query, only, page, self.meaning, self.text_of, loose=loose)
        )

    # Writing

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Hold the store's lock for several changes. Keep it short: other writers wait."""
        with self._storage_errors(), self.store.lock():
            transaction = Transaction(self.committer)
            yield transaction
        if transaction.commit_id:
            self.changed.set()

    def write(self, change: Callable[[Transaction], Written], message: str | None, author: Author) -> Written:
        """Make one change as one commit, and report on it."""
        with self.transaction() as transaction:
            written = change(transaction)
            verb = "Update" if written.sha else "Delete"
            written.commit = transaction.commit((message or "").strip() or f"{verb} {written.path}", author)
        if written.commit and (address := address_of(self.store)):
            written.commit_url = address.commit_url(written.commit)
        written.warnings += [f"{problem['cause']} {problem['fix']}".strip() for problem in self.problems()]
        return written

    def problems(self) -> "Problems":
        """What a writer should hear of at once. It is cheap to ask."""
        _ = self.committer.config
        error = self.committer.config_error
        return [error.problem("config")] if error else []

    def update(
        self,
        path: str | None,
        content: str,
        *,
        author: Author,
        sha: str | None = None,
        force: bool = False,
        message: str | None = None,
    ) -> Written:
        """Create a note, or replace the version named by `sha`. `force` replaces any version."""

        def change(transaction: Transaction) -> Written:
            if not path:
                written = pathless.append(transaction, content)
                written.warnings.append(f"No path was given, so this was added to {written.path}.")
                return written
            note, masked = transaction.prepare(path, content)
            current = transaction.read(path)
            if note is not current and not force:
                _require_sha(note.path, current, sha)
            return transaction.put_prepared(note, masked)

        return self.write(change, message, author)

    def delete(
        self, path: str, *, author: Author, sha: str | None = None, message: str | None = None
    ) -> Written:
        def change(transaction: Transaction) -> Written:
            current = transaction.require(path)
            if sha:
                _require_sha(current.path, current, sha)
            return transaction.remove(path)

        return self.write(change, message, author)

    def absorb(self, suspects: Iterable[str] | None = None) -> "Problems":
        """Commit hand edits, and report those that cannot be committed."""
        if suspects is None:
            suspects = self.store.work.suspects()  # Outside the lock: it takes a while in a large store.
            if not suspects:
                self.committer.work_tree_is_whole()
        edited = [path for path in suspects if self._may_be_edited(path)]
        if not edited:
            return []
        with self._storage_errors():
            problems = self.committer.absorb(edited)
        self.changed.set()
        return problems

    def uncommitted(self) -> set[str]:
        """The notes whose files differ from the branch. git also suspects those that are not staged yet."""
        return set(filter(self._may_be_edited, self.store.work.suspects()))

    def _may_be_edited(self, path: str) -> bool:
        if not paths.is_note(path) and path != paths.INDEX:
            return False
        with suppress(InvalidInput):
            return self.committer.is_edited(path, self.store.entry(self.store.head(), path))
        return True

    @contextmanager
    def _storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pygit2.GitError) as error:
            raise StoreError(
                f"Nothing was written to {self.home.clone}: {error}.", "Check its disk space and permissions."
            ) from error


Problems = list[Problem]


def _require_sha(path: str, current: Note | None, sha: str | None) -> None:
    if (sha or None) == (current and current.sha):
        return
    if current is None:
        cause, fix = f"{path} no longer exists.", "To create it again, send no sha."
    else:
        cause = f"{path} has changed since you read it." if sha else f"{path} already exists."
        fix = "Merge your change into the content given here, and send it with the sha given here."
    raise Conflict(
        cause,
        fix,
        path=path,
        sha=current.sha if current else None,
        content=current.content if current else "",
    )
