"""A set of changes that becomes one commit. Every rule about what may be written is applied here."""

from dataclasses import dataclass, field

import pygit2

from hub.errors import InvalidInput, NotFound
from hub.memory.committer import Committer
from hub.notes import frontmatter, paths, secrets
from hub.notes.note import Note, check_size, encode, keep_private, stamp
from hub.store import objects, trees
from hub.store.repository import Author

MAX_MESSAGE = 2000


@dataclass
class Written:
    """What a write did."""

    path: str
    sha: str | None
    commit: str | None = None
    """None when the note already had this content."""
    commit_url: str | None = None
    masked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def result(self) -> dict[str, object]:
        """PACK's result keys, and ours where they say something."""
        extra = {"unchanged": self.commit is None, "masked": self.masked, "warning": " ".join(self.warnings)}
        return {
            "path": self.path,
            "sha": self.sha,
            "commit": self.commit,
            "commit_url": self.commit_url,
            "index_updated": self.commit is not None,
            **{key: value for key, value in extra.items() if value},
        }


class Transaction:
    """Made by `Memory.transaction()`, which holds the store's lock. Nothing is visible before `commit`."""

    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._store = committer.store
        self._known: dict[str, Note | None] = {}
        self._changed: dict[str, Note | None] = {}
        self._moves: dict[str, str] = {}
        self._names: dict[str, dict[str, str]] = {}
        self._retired: dict[str, trees.Entry | None] = {}
        self._last: Written | None = None
        self.commit_id: str | None = None

    def read(self, path: str) -> Note | None:
        """The current note, after committing any hand edit of it."""
        path = paths.check(path)
        if path not in self._known:
            entry = self._store.entry(self._store.head(), path)
            if self._committer.is_edited(path, entry):
                for problem in self._committer.absorb([path]):
                    if problem["where"] == path:
                        raise InvalidInput(problem["cause"], problem["fix"])
                entry = self._store.entry(self._store.head(), path)
            self._known[path] = entry and self._store.load(path, entry)
        return self._known[path]

    def require(self, path: str) -> Note:
        if note := self.read(path):
            return note
        raise NotFound(f"File not found: {path}.", "Look for it with a list or a search.")

    def prepare(self, path: str, content: str, *, dated: bool = True) -> tuple[Note, list[str]]:
        """The note as `put` would store it, and what was masked. The current one, if nothing changes."""
        path = paths.check(path)
        check_size("The content", len(content))
        encode("The content", content)
        frontmatter.refuse_alias_bomb(content)
        current = self.read(path)
        masked: list[str] = []
        if self._committer.config.mask_secrets:
            content, masked = secrets.mask(content)
        content = keep_private(content, current)
        content = stamp(content) if dated else content
        if current and content == (stamp(current.content) if dated else current.content):
            return current, masked
        return Note(path, str(pygit2.hash(encode("The content", content))), content), masked

    def put(self, path: str, content: str, *, dated: bool = True) -> Written:
        """Create or replace a note. `dated=False` leaves `updated` as the content has it."""
        return self.put_prepared(*self.prepare(path, content, dated=dated))

    def put_prepared(self, note: Note, masked: list[str]) -> Written:
        current = self.read(note.path)
        if current is None:
            self._claim_name(note.path)
        if note is not current:
            self._known[note.path] = self._changed[note.path] = note
        self._last = Written(note.path, note.sha, masked=masked)
        return self._last

    def remove(self, path: str) -> Written:
        path = self.require(path).path
        self._known[path] = self._changed[path] = None
        folder, _, name = path.rpartition("/")
        self._names_in(folder).pop(paths.fold(name), None)
        self._last = Written(path, None)
        return self._last

    def retire(self, path: str) -> None:
        """Move a note under legacy/, where it is kept but is no longer a memory."""
        note, head = self.require(path), self._store.head()
        free = next(
            name for name in paths.numbered(f"legacy/{paths.stem(path)}") if not self._store.entry(head, name)
        )
        self._retired[free] = self._store.entry(head, note.path)
        self.remove(path)

    def move(self, path: str, to: str) -> Written:
        """Rename a note and keep its bytes, so that git and the sinks see the same note."""
        note, to = self.require(path), paths.check(to)
        if self.read(to):
            raise InvalidInput(f"{to} already exists.", "Choose another path, or delete that note first.")
        self.remove(note.path)
        self._moves[note.path] = to
        return self.put_prepared(Note(to, note.sha, note.content), [])

    def commit(self, message: str, author: Author) -> str | None:
        """Make the one commit, or none when nothing changed."""
        self._store.after_unlock(self._confirm)
        if not self._changed:
            return None
        message = message[:MAX_MESSAGE].replace("\0", "").encode(errors="replace").decode().strip()
        if self._committer.config.mask_secrets:
            message = secrets.mask(message)[0]
        blobs = objects.blobs(
            self._store.repo, {path: note.content for path, note in self._changed.items() if note}
        )
        entries = {path: blobs.get(path) for path in self._changed}
        self.commit_id = str(
            self._committer.commit(entries | self._retired, message or "Update", author, moves=self._moves)
        )
        self._changed = {}
        return self.commit_id

    def _confirm(self) -> None:
        if self._committer.config.write == "pushed" and self._store.remote_url:
            from hub.memory.replica import wait_for_remote

            self.commit_id = wait_for_remote(self._store.home, self.commit_id)
        if self._last and self._store.remote_url:
            self._last.commit = self.commit_id
            self._last.warnings += [
                f"{found['cause']} {found['fix']}" for found in self._committer.remote_problems()
            ]

    def _claim_name(self, path: str) -> None:
        """Refuse a new path that macOS or Windows would confuse with an existing one."""
        folder, head = "", self._store.head()
        for name in path.split("/"):
            here = f"{folder}/{name}".lstrip("/")
            entry = self._store.entry(head, here)
            if here != path and (self._changed.get(here) or (entry and entry.mode != trees.FOLDER)):
                raise InvalidInput(f"{here} is a file, not a folder.", "Choose another path.")
            if here == path and self._names.get(path):
                raise InvalidInput(f"{path} is a folder.", "Choose another path.")
            if entry is None:
                other = self._names_in(folder).setdefault(paths.fold(name), name)
                if other != name:
                    existing = f"{folder}/{other}".lstrip("/")
                    raise InvalidInput(
                        f"{here} differs from the existing {existing} only in case or Unicode form.",
                        f"Use {existing}{path[len(here) :]}, or another name.",
                    )
            folder = here

    def _names_in(self, folder: str) -> dict[str, str]:
        if folder not in self._names:
            tree = self._store.folders(self._store.head()).folder(folder)
            names = [] if tree is None else trees.names(tree)
            # One call for all: a folder may hold many thousands.
            self._names[folder] = dict(zip(paths.fold("/".join(names)).split("/"), names, strict=False))
        return self._names[folder]
