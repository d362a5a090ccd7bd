"""Any folder of markdown notes: an Obsidian vault, a Basic Memory project, Claude Code's memory."""

import hashlib
import os
from collections.abc import Iterator

from hub.source import MAX_BYTES, AbsolutePath, Bad, File, Item, LeftOut, Source, SourceError

_ENDINGS = (".md", ".markdown")


class Markdown(Source):
    path: AbsolutePath
    """The folder."""

    _total: int | None = None

    def identity(self) -> str:
        return str(self.path.resolve())

    def total(self) -> int | None:
        return self._total

    def version(self) -> str:
        state = hashlib.sha256()
        for name, found in self._walk():
            try:
                status = found.stat(follow_symlinks=False) if isinstance(found, os.DirEntry) else None
            except OSError:
                continue
            times = status and (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
            state.update(repr((name, times)).encode())
        return state.hexdigest()

    def read(self) -> Iterator[Item]:
        listing = list(self._walk())
        self._total = len(listing)
        for name, found in listing:
            if not isinstance(found, os.DirEntry):
                yield found
                continue
            try:
                with open(found.path, "rb") as file:
                    data = file.read(MAX_BYTES + 1)
            except FileNotFoundError:
                continue  # An editor saves by renaming.
            except OSError as error:
                yield Bad(where=name, why=f"It cannot be read: {error.strerror}.")
                continue
            if len(data) > MAX_BYTES:
                yield Bad(where=name, why="It is over the limit of 1 MiB. Split it into smaller notes.")
            else:
                yield File(f"{name.rpartition('.')[0]}.md", data)

    def _walk(self) -> Iterator[tuple[str, os.DirEntry[str] | LeftOut | Bad]]:
        """Hidden files and folders hold an editor's settings and trash, so they are not looked at."""
        if self.is_own_store(self.path):
            raise SourceError(f"{self.path} is in this memory already.", "Name another folder.")
        folders = [""]
        for folder in folders:
            try:
                with os.scandir(self.path / folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                if not folder:
                    raise SourceError(
                        f"Cannot read the folder {self.path}: {error.strerror}.", "Name a folder of notes."
                    ) from error
                yield folder, Bad(where=folder, why=f"It cannot be read: {error.strerror}.")
                continue
            for entry in entries:
                name = folder + entry.name
                if entry.name.startswith(".") or entry.name == "node_modules":
                    continue
                if entry.is_symlink():
                    yield name, LeftOut(where=name, why="a symbolic link")
                elif entry.is_dir():
                    if self.is_own_store(entry.path):
                        yield name, LeftOut(where=name, why="memstream's own folder")
                    else:
                        folders.append(f"{name}/")
                elif entry.is_file() and entry.name.lower().endswith(_ENDINGS):
                    yield name, entry
                else:
                    yield name, LeftOut(where=name, why="not a markdown file")
