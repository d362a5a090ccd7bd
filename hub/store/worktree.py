"""The files that an editor sees."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hub.errors import InvalidInput, StoreError
from hub.notes import paths
from hub.notes.note import check_size
from hub.store import git
from hub.store.trees import EXECUTABLE, SYMLINK

SYNC_THREADS = 16


def flush(names: Iterable[str]) -> None:
    """Make these files or folders survive a power cut."""
    for name in names:
        descriptor = os.open(name, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _draft(name: str, data: bytes, mode: int, *, durable: bool) -> None:
    with suppress(FileNotFoundError):
        os.unlink(name)
    if mode == SYMLINK:
        os.symlink(data, name)
        return
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT, 0o777 if mode == EXECUTABLE else 0o666)
    with open(descriptor, "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(descriptor)


class WorkTree:
    def __init__(self, root: Path, scratch: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"
        self._draft = str(scratch / "draft")

    def _check_folders(self, path: str) -> None:
        if not paths.stays_inside(path):
            raise InvalidInput(f"{path!r} leaves the store.", "Remove it from the repository.")
        while path := path.rpartition("/")[0]:
            with suppress(FileNotFoundError, NotADirectoryError):
                if not stat.S_ISDIR(os.lstat(self._prefix + path).st_mode):
                    raise InvalidInput(
                        f"{path} is a symlink or a file, not a folder.", "Choose another path."
                    )

    def read(self, path: str, first: int | None = None) -> bytes | None:
        """A plain file's bytes, or the `first` of them. None when it is missing. Symlinks are never followed."""
        self._check_folders(path)
        try:
            status = os.lstat(self._prefix + path)
            if not stat.S_ISREG(status.st_mode):
                raise InvalidInput(
                    f"{path} is a symlink or a folder, not a plain file.", "Choose another path."
                )
            if paths.is_note(path) and not first:
                check_size(path, status.st_size)
            with open(self._prefix + path, "rb", buffering=0) as file:
                return file.read(first) if first else file.readall()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InvalidInput(f"Cannot read {path}: {error.strerror}.", "Mend its permissions.") from error

    def write(self, path: str, data: bytes, mode: int, *, durable: bool) -> None:
        """Replace a file atomically. The caller holds the store's lock, so one draft name is enough."""
        _draft(self._draft, data, mode, durable=durable)
        self._put_in_place(self._draft, path)

    def write_many(self, files: Iterable[tuple[str, bytes, int]]) -> None:
        """Like a durable `write` of each. The syncs overlap, so the file system serves many with one."""
        from concurrent.futures import ThreadPoolExecutor

        drafts, plain = {}, []
        for number, (path, data, mode) in enumerate(files):
            draft = drafts[path] = f"{self._draft}-{number}"
            _draft(draft, data, mode, durable=False)
            if mode != SYMLINK:
                plain.append(draft)
        with ThreadPoolExecutor(SYNC_THREADS) as pool:
            list(pool.map(flush, (plain[first::SYNC_THREADS] for first in range(SYNC_THREADS))))
        for path, draft in drafts.items():
            self._put_in_place(draft, path)

    def _put_in_place(self, draft: str, path: str) -> None:
        self._check_folders(path)
        target = self._prefix + path
        try:
            os.replace(draft, target)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(draft, target)

    def remove(self, path: str) -> None:
        self._check_folders(path)
        with suppress(FileNotFoundError):
            os.unlink(self._prefix + path)
        with suppress(OSError):
            while path := path.rpartition("/")[0]:
                os.rmdir(self._prefix + path)

    def remove_empty_folder(self, path: str) -> bool:
        with suppress(OSError, InvalidInput):
            self._check_folders(path)
            os.rmdir(self._prefix + path)
            return True
        return False

    def flush_folders(self, files: Iterable[str]) -> None:
        """Make these files' names survive a power cut."""
        for folder in {path.rpartition("/")[0] for path in files}:
            while not os.path.isdir(self._prefix + folder) and folder:
                folder = folder.rpartition("/")[0]
            flush([self._prefix + folder])

    def suspects(self) -> list[str]:
        """Paths that may differ from the last commit. git knows from their times and sizes."""
        result = git.run(
            self.root, "--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames"
        )
        if result.returncode:
            raise StoreError(f"`git status` failed in {self.root}: {result.stderr.strip()}")
        return list(dict.fromkeys(line[3:] for line in result.stdout.split("\0") if line))

    def folders(self) -> list[str]:
        """Every folder that can hold notes."""
        found = [str(self.root)]
        for folder in found:
            with suppress(OSError), os.scandir(folder) as listing:
                found += [
                    item.path
                    for item in listing
                    if item.is_dir(follow_symlinks=False) and item.name != ".git"
                ]
        return found
