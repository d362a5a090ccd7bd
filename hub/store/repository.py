"""The clone: its lock, its branch and its commits."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast, get_args

import pygit2
from pygit2 import Commit, Oid

from hub import locks
from hub.errors import InvalidInput, StoreError
from hub.home import Home
from hub.notes import index_file, paths
from hub.notes.note import Note, check_size, decode
from hub.store import git, maintenance, objects, trees
from hub.store.staging import Staging
from hub.store.trees import Change, Entry
from hub.store.worktree import WorkTree

FORMAT = 1
LOCK_TIMEOUT = 60
FINAL_REF = "refs/memstream/final"
_DOMAIN = "@memstream.invalid"

Origin = Literal["agent", "cli", "hand-edit", "import"]


@dataclass(frozen=True)
class Author:
    name: str
    origin: Origin

    def signature(self) -> pygit2.Signature:
        name = " ".join("".join(c for c in self.name[:100] if c.isprintable() and c not in "<>").split())
        return pygit2.Signature(name.strip(".,:;\"'\\ ") or "unknown", self.origin + _DOMAIN)

    @classmethod
    def of(cls, commit: Commit) -> "Author":
        """Who made a commit. The origin travels in the address, which leaves the message to its writer."""
        origin = commit.author.raw_email.decode(errors="replace").removesuffix(_DOMAIN)
        name = commit.author.raw_name.decode(errors="replace")[:100]
        return cls(name, cast(Origin, origin) if origin in get_args(Origin) else "hand-edit")


def message_of(commit: Commit) -> str:
    return commit.raw_message.decode(errors="replace").strip()


def parent_of(commit: Commit) -> Oid | None:
    return next(iter(commit.parent_ids), None)


class Store:
    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self._thread_lock = threading.RLock()
        self._depth = 0
        self.scratch = home.clone / ".git" / "memstream"
        self.joining = self.scratch / "joining"
        self._afterwards: list[Callable[[], None]] = []
        if not (home.clone / ".git").is_dir():
            with self.lock():
                _create(home)
        try:
            self.repo = pygit2.Repository(str(home.clone), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise StoreError(f"Cannot open {home.clone}: {error}.", "Check it with `git fsck`.") from error
        objects.configure_library()
        self.work = WorkTree(home.clone, self.scratch)
        self.staging = Staging(self.repo, self.work, self.scratch)
        self._folders: trees.Folders | None = None
        self._last_step: tuple[Oid, Oid, list[Change]] | None = None
        if not self.setting("memstream.format") or not self.scratch.is_dir():
            with self.lock():
                self._adopt()
        if int(self.setting("memstream.format") or 0) > FORMAT:
            raise StoreError(f"{home.clone} was written by a newer memstream.", "Upgrade memstream.")
        self.branch = self.setting("memstream.branch") or "main"
        self.staging.install_hook()

    def _adopt(self) -> None:
        """Prepare a repository, whether we just made it or the user cloned it here."""
        self.scratch.mkdir(exist_ok=True)
        attributes = Path(self.repo.path, "info", "attributes")
        attributes.parent.mkdir(exist_ok=True)
        attributes.write_text("* -text -filter -ident -working-tree-encoding\n")  # Keep the user's bytes.
        self.branch = str(self.repo.references["HEAD"].target).removeprefix("refs/heads/")
        if self.repo.head_is_unborn:
            index = index_file.full({}, ()).encode()
            first = self.write_commit(
                None, {paths.INDEX: self.blob(index)}, "Start a memory", Author("memstream", "cli")
            )
            if self.work.read(paths.INDEX) is None:
                self.work.write(paths.INDEX, index, trees.FILE, durable=True)
            self.staging.mark_behind(first)
            self.repo.references.create(f"refs/heads/{self.branch}", first, force=True)
            self.staging.catch_up()
        # A reflog costs two more syncs a write, and would keep alive what a force-push scrubbed.
        self.repo.config["core.logAllRefUpdates"] = False
        self.repo.config["memstream.branch"] = self.branch
        self.repo.config["memstream.format"] = FORMAT
        (self.home.state / "had-store").touch()

    def setting(self, name: str) -> str | None:
        config = self.repo.config
        return config[name] if name in config else None  # noqa: SIM401 (pygit2's Config has no get)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude every other writer of this home, in any thread or process. Re-entrant."""
        with self._thread_lock:
            descriptor = None
            if not self._depth:
                descriptor = locks.acquire(self.home.root / "store.lock", timeout=LOCK_TIMEOUT)
                if descriptor is None:
                    raise StoreError(
                        f"Another memstream process has held the store for {LOCK_TIMEOUT} s.",
                        "Resume or end it, and try again.",
                    )
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                afterwards = []
                if descriptor is not None:
                    os.close(descriptor)
                    afterwards, self._afterwards = self._afterwards, []
        for job in afterwards:
            job()

    def after_unlock(self, job: Callable[[], None]) -> None:
        self._afterwards.append(job)

    # Reading

    def ref(self, name: str) -> Oid | None:
        try:
            return cast(Oid, self.repo.lookup_reference(name).target)
        except KeyError:
            return None

    def head(self) -> Oid:
        head = self.ref(f"refs/heads/{self.branch}")
        if head is None:
            self.branch = self.setting("memstream.branch") or self.branch  # Joining a remote may rename it.
            head = self.ref(f"refs/heads/{self.branch}")
        if head is None:
            raise StoreError(
                f"The branch {self.branch} is gone from {self.home.clone}.", "Restore it with git."
            )
        return head

    @property
    def remote_url(self) -> str | None:
        return self.setting("memstream.remote")

    def final(self) -> Oid | None:
        """The last commit that will never be rebased, or None while a first push is pending."""
        if not self.remote_url:
            return self.head()
        return None if self.joining.exists() else self.ref(FINAL_REF)

    def commit_at(self, commit: Oid | str) -> Commit:
        return self.repo[commit].peel(Commit)

    def has(self, commit: Oid | str) -> bool:
        return commit in self.repo

    def descends(self, commit: Oid, ancestor: Oid) -> bool:
        return commit == ancestor or self.repo.descendant_of(commit, ancestor)

    def first_parents(self, tip: Oid) -> Iterator[Commit]:
        """History, newest first."""
        commit = self.commit_at(tip)
        yield commit
        while commit.parent_ids and self.has(commit.parent_ids[0]):
            commit = self.commit_at(commit.parent_ids[0])
            yield commit

    def touching(self, tip: Oid, path: str) -> Iterator[Commit]:
        """The part of that history which changed a path."""
        found = git.run(
            self.home.clone, "--literal-pathspecs", "rev-list", "--first-parent", str(tip), "--", path
        )
        if found.returncode:
            raise StoreError(
                f"Cannot read the history of {path}: {found.stderr.strip()}", "Check it with `git fsck`."
            )
        return map(self.commit_at, found.stdout.split())

    def entry(self, commit: Oid, path: str) -> Entry | None:
        return self.folders(commit).entry(path)

    def folders(self, commit: Oid) -> trees.Folders:
        folders = self._folders
        if folders is None or folders.commit != commit:
            folders = self._folders = trees.Folders(self.commit_at(commit))
        return folders

    def data(self, entry: Entry) -> bytes:
        return self.repo.odb.read(entry.id)[1]

    def load(self, path: str, entry: Entry) -> Note:
        """The note in a blob; raises InvalidInput for a file that cannot be one."""
        if not entry.is_file:
            raise InvalidInput(f"{path} is a symlink or a folder, not a plain file.", "Choose another path.")
        check_size(path, self.repo.odb.read_header(entry.id)[1])
        return Note(path, str(entry.id), decode(path, self.data(entry)))

    def note(self, path: str, entry: Entry | None) -> Note | None:
        """Like `load`, but whatever is not a note is simply absent."""
        if entry is None or not paths.is_note(path):
            return None
        try:
            return self.load(path, entry)
        except InvalidInput:
            return None

    def index_text(self, commit: Oid) -> str:
        entry = self.entry(commit, paths.INDEX)
        return self.data(entry).decode(errors="replace") if entry and entry.is_file else ""

    def changes(self, old: Oid | None, new: Oid) -> list[Change]:
        """The files that differ between two commits; from None, every file."""
        if (step := self._last_step) and step[:2] == (old, new):
            return step[2]
        before = None if old is None else self.commit_at(old).tree
        return list(trees.compare(self.repo, before, self.commit_at(new).tree))

    # Writing, always under the lock

    def blob(self, data: bytes) -> Entry:
        return objects.blob(self.repo, data)

    def write_commit(
        self,
        parent: Oid | None,
        entries: Mapping[str, Entry | None],
        message: str,
        author: Author | pygit2.Signature,
    ) -> Oid:
        """Write a commit to disk without putting it on the branch."""
        base = None if parent is None else self.commit_at(parent).tree
        tree = objects.stored(
            lambda: trees.build(self.repo, base, entries) or self.repo.TreeBuilder().write()
        )
        signature = author.signature() if isinstance(author, Author) else author
        committer = pygit2.Signature("memstream", "hub" + _DOMAIN)
        parents = [parent] if parent else []
        commit = objects.commit(self.repo, signature, committer, message + "\n", tree, parents)
        if parent is not None:
            step = [Change(path, self.entry(parent, path), entries[path]) for path in sorted(entries)]
            self._last_step = (parent, commit, [change for change in step if change.old != change.new])
        return commit

    def interruption(self) -> StoreError | None:
        """Why the work tree does not show our branch, if the user is in the middle of something."""
        with open(f"{self.repo.path}HEAD", "rb", buffering=0) as file:
            on_branch = file.readall().strip() == f"ref: refs/heads/{self.branch}".encode()
        if on_branch and not os.path.exists(f"{self.repo.path}MERGE_HEAD"):
            return None
        return StoreError(
            f"{self.home.clone} is in the middle of a git operation, or not on {self.branch}.",
            f"Finish or abort it, and run `git switch {self.branch}` there.",
        )

    def advance(self, old: Oid, new: Oid, *, keep: Collection[str] = (), leave: Collection[str] = ()) -> None:
        """Move the work tree and then the branch.

        `keep` names hand edits that `new` already accounts for, and `leave` those that stay uncommitted.

        In this order a crash leaves the new text looking like a hand edit, which is committed later.
        In the other order the old text would look like one, and undo an acknowledged write.
        """
        if interruption := self.interruption():
            raise interruption
        changes = [change for change in self.changes(old, new) if change.path not in leave]
        leaving = {change.path for change in changes if change.new is None}
        steps = [change for change in changes if self._must_write(change, keep, leaving)]
        try:
            self._check_out(steps)
            self.staging.mark_behind(old)
            self._move_branch(old, new)
        except BaseException:
            with suppress(OSError, InvalidInput):
                if self.head() != new:
                    self._check_out([Change(path, now, was) for path, was, now in steps if path not in keep])
            raise
        if self.staging.is_small:
            with suppress(OSError):
                self.staging.catch_up()
        maintenance.start_if_due(self.home.clone)

    def _must_write(self, change: Change, keep: Collection[str], leaving: set[str]) -> bool:
        path, old, new = change
        if path == paths.INDEX:
            return True
        if not paths.stays_inside(path) or (new and not new.is_file and new.mode != trees.SYMLINK):
            return False
        try:
            data = self.work.read(path)
        except InvalidInput:
            if old and self.note(path, old) is None:
                return True  # An odd file that git itself put there.
            if not old and any(
                path.startswith(f"{gone}/") or gone.startswith(f"{path}/") for gone in leaving
            ):
                return True  # A folder takes the place of a file, or a file that of a folder.
            return self.work.remove_empty_folder(path) or self._refuse_to_replace(path)
        on_disk = None if data is None else pygit2.hash(data)
        if on_disk == (new and new.id):
            return False
        if on_disk is None or (old and on_disk == old.id) or path in keep:
            return True
        return self._refuse_to_replace(path)

    def _refuse_to_replace(self, path: str) -> bool:
        """Left as it is, the user's file would later pass for an edit of the version that it never saw."""
        if paths.is_note(path):
            raise StoreError(
                f"{path} has a hand edit that is not committed.",
                "Mend it as `memstream status` says, or move it out of the clone.",
            )
        return False

    def _check_out(self, steps: list[Change]) -> None:
        for path, _, new in steps:
            if new is None:
                self.work.remove(path)
        files = [(path, new) for path, _, new in steps if new]
        if len(files) >= objects.BULK:
            self.work.write_many((path, self.data(new), new.mode) for path, new in files)
        else:
            for path, new in files:
                self.work.write(path, self.data(new), new.mode, durable=path != paths.INDEX)
        self.work.flush_folders(path for path, _, _ in steps if path != paths.INDEX)

    def _move_branch(self, old: Oid, new: Oid) -> None:
        name = f"refs/heads/{self.branch}"
        self.clear_stale_lock(name)
        reference = self.repo.lookup_reference(name)
        if reference.target != old:
            raise StoreError("A git command moved the branch during this write.", "Try again.")
        reference.set_target(new)  # libgit2 compares and swaps.

    def set_ref(self, name: str, commit: Oid) -> None:
        self.clear_stale_lock(name)
        self.repo.references.create(name, commit, force=True)

    def clear_stale_lock(self, ref: str) -> None:
        """git holds a ref's lock for an instant. One that stays was left by a killed process."""
        path = f"{self.repo.path}{ref}.lock"
        deadline = time.monotonic() + 1
        while os.path.exists(path):
            if time.monotonic() > deadline:
                with suppress(FileNotFoundError):
                    os.unlink(path)
            time.sleep(0.005)


def _create(home: Home) -> None:
    if (home.clone / ".git").is_dir():
        return
    if (home.state / "had-store").exists():
        # An empty store in its place would empty every mirror.
        raise StoreError(
            f"The repository in {home.clone} is gone.",
            "Put it back, or run `memstream init` (with --remote URL, if it had one) to start again.",
        )
    draft = home.state / "new-store"
    shutil.rmtree(draft, ignore_errors=True)
    pygit2.init_repository(draft, initial_head="main")
    home.clone.mkdir(exist_ok=True)
    (draft / ".git").rename(home.clone / ".git")
    draft.rmdir()
