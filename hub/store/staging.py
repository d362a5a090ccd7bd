"""Keeping git's staging index in step, so that the user's next `git commit` does not undo ours.

Rewriting that index costs time in proportion to the store, so in a large store it happens a moment
after the write. A marker file names the commit that the index still reflects, and a pre-commit hook
runs this module if the user commits in that moment or after a crash.
"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from hub.errors import InvalidInput
from hub.store import trees
from hub.store.worktree import WorkTree

SMALL_INDEX_BYTES = 30_000
_HOOK_MARK = "# Written by memstream"


class Staging:
    def __init__(self, repo: pygit2.Repository, work: WorkTree, scratch: Path) -> None:
        self._repo = repo
        self._work = work
        self._marker = scratch / "unstaged"
        self._writing = scratch / "staging"
        self._file = Path(repo.path, "index")

    def install_hook(self) -> None:
        hook = Path(self._repo.path, "hooks", "pre-commit")
        script = (
            f"#!/bin/sh\n{_HOOK_MARK}: stages its latest commits, so that yours does not undo them.\n"
            "[ -e .git/memstream/unstaged ] || exit 0\n"
            f"exec {shlex.quote(sys.executable)} -P -m hub.store.staging\n"
        )
        current = hook.read_text(errors="replace") if hook.exists() else _HOOK_MARK
        if current != script and _HOOK_MARK in current:
            hook.parent.mkdir(exist_ok=True)
            hook.write_text(script)
            hook.chmod(0o755)

    def mark_behind(self, commit: pygit2.Oid) -> None:
        with suppress(FileExistsError), open(self._marker, "x") as marker:
            marker.write(str(commit))

    @property
    def is_behind(self) -> bool:
        return self._marker.exists()

    @property
    def is_small(self) -> bool:
        try:
            return self._file.stat().st_size < SMALL_INDEX_BYTES
        except FileNotFoundError:
            return True

    def catch_up(self) -> None:
        """Called under the store's lock. While the user's git holds the index, this waits for a later call."""
        if not self.is_behind:
            return
        if self._writing.exists():  # We were killed while writing, so the lock file is ours.
            self._file.with_suffix(".lock").unlink(missing_ok=True)
        self._writing.touch()
        try:
            self.stage(self._repo.index)
            self._marker.unlink()
        except (OSError, pygit2.GitError):
            self._repo.index.clear()
            with suppress(OSError, pygit2.GitError):
                self._repo.index.read()
        finally:
            self._writing.unlink(missing_ok=True)

    def stage(self, index: pygit2.Index, *, with_times: bool = True) -> None:
        index.read(force=False)
        head = self._repo.head.peel(pygit2.Tree)
        try:
            base = self._repo[self._marker.read_text()].peel(pygit2.Tree) if len(index) else None
        except (KeyError, ValueError):
            base = None
            index.clear()
        changes = list(trees.compare(self._repo, base, head))
        for path, _, new in sorted(changes, key=lambda change: change.new is not None):
            with suppress(UnicodeEncodeError):
                self._stage_one(index, path, new, with_times)
        index.write()

    def _stage_one(self, index: pygit2.Index, path: str, new: trees.Entry | None, with_times: bool) -> None:
        try:
            data = self._work.read(path)
        except InvalidInput:
            data = None
        on_disk = None if data is None else pygit2.hash(data)
        if path in index and index[path].id == on_disk and (new is None or new.id != on_disk):
            return  # The user staged a later edit.
        if new is None:
            if path in index:
                index.remove(path)
        elif with_times and new.id == on_disk:
            index.add(path)  # Records the file's time and size, which spares `git status` from reading it.
        else:
            index.add(pygit2.IndexEntry(path, new.id, FileMode(new.mode)))


def _before_commit() -> None:
    """The hook. git names the index that it is about to commit, and may itself hold the usual one."""
    root, scratch = Path.cwd(), Path.cwd() / ".git" / "memstream"
    staging = Staging(pygit2.Repository(str(root)), WorkTree(root, scratch), scratch)
    with suppress(FileNotFoundError):  # memstream caught up by itself meanwhile.
        staging.stage(pygit2.Index(os.environ.get("GIT_INDEX_FILE", ".git/index")), with_times=False)


if __name__ == "__main__":
    _before_commit()
