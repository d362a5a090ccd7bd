"""Reading, comparing and building git trees at a cost that follows the change, not the store."""

import re
import stat
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pygit2
from pygit2 import Commit, Object, Oid, Tree

FILE = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000
FOLDER = 0o040000

_KEPT_FOLDERS = 256
_RECORD = re.compile(rb"[^\0]++\0.{20}", re.DOTALL)
_RECORDS = re.compile(b"(?:%b)*+" % _RECORD.pattern, re.DOTALL)
_NAME = re.compile(rb"\d++ ([^\0]++)\0.{20}", re.DOTALL)


class Entry(NamedTuple):
    id: Oid
    mode: int = FILE

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


class Folders:
    """Looks up paths in one commit, and keeps the folders that it has parsed.

    libgit2's own cache, once it is full of earlier versions, throws out the current ones.
    """

    def __init__(self, commit: Commit) -> None:
        self.commit = commit.id
        self._root = commit.tree
        self._known: dict[str, Tree | None] = {}

    def folder(self, path: str) -> Tree | None:
        if not path:
            return self._root
        known = self._known
        if path not in known:
            if len(known) > _KEPT_FOLDERS:
                known = self._known = {}
            found = self._child(path)
            known[path] = found if isinstance(found, Tree) else None
        return known[path]

    def entry(self, path: str) -> Entry | None:
        found = self._child(path)
        return None if found is None else Entry(found.id, found.filemode)

    def _child(self, path: str) -> Object | None:
        above, _, name = path.rpartition("/")
        folder = self.folder(above)
        try:
            return None if folder is None else folder[name]
        except KeyError:
            return None


def _records(old: Tree | None, new: Tree | None) -> tuple[set[bytes], set[bytes]]:
    """Children as git stores them, which is ten times as fast as making an object of each.

    What both folders begin and end with is passed over, so one change in a large folder costs little.
    """
    was, now = (b"" if tree is None else tree.read_raw() for tree in (old, new))
    start = _boundary(was, 0, _common_length(was, now))
    same_end = _common_length(was[start:][::-1], now[start:][::-1])
    tails = set()
    for data in (was, now):
        last_differing = _RECORD.match(data, _boundary(data, start, len(data) - same_end))
        tails.add(len(data) - last_differing.end() if last_differing else 0)
    tail = tails.pop() if len(tails) == 1 else 0  # Unless both are cut at the same child, neither is.
    return set(_RECORD.findall(was, start, len(was) - tail)), set(
        _RECORD.findall(now, start, len(now) - tail)
    )


def _boundary(data: bytes, start: int, limit: int) -> int:
    """Where the last whole child before `limit` ends."""
    found = _RECORDS.match(data, start, limit)
    return found.end() if found else start


def _common_length(one: bytes, other: bytes) -> int:
    return bisect_left(range(len(one)), True, key=lambda at: not other.startswith(memoryview(one)[: at + 1]))


def _parse(records: Iterable[bytes]) -> dict[str, Entry]:
    found = {}
    for record in records:
        digits, _, name = record[:-21].partition(b" ")
        mode = int(digits, 8)
        if stat.S_ISREG(mode):  # Early versions of git kept other permissions too.
            mode = EXECUTABLE if mode & stat.S_IXUSR else FILE
        found[name.decode(errors="surrogateescape")] = Entry(Oid(raw=record[-20:]), mode)
    return found


def compare(
    repo: pygit2.Repository, old: Tree | None, new: Tree | None, prefix: str = ""
) -> Iterator[Change]:
    """Every file that differs. Unlike libgit2's diff, this never enters a folder that is the same."""
    was, now = _records(old, new)
    before, after = _parse(was - now), _parse(now - was)
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        sides = (before.get(name), after.get(name))
        folders = [repo[side.id].peel(Tree) if side and side.mode == FOLDER else None for side in sides]
        files = [side if side and side.mode != FOLDER else None for side in sides]
        if files != [None, None]:
            yield Change(prefix + name, *files)
        if any(folder is not None for folder in folders):
            yield from compare(repo, folders[0], folders[1], f"{prefix}{name}/")


def build(repo: pygit2.Repository, base: Tree | None, entries: Mapping[str, Entry | None]) -> Oid | None:
    """Write `base` with these paths set or removed. None means that nothing is left in it."""
    builder = repo.TreeBuilder() if base is None else repo.TreeBuilder(base)
    nested: dict[str, dict[str, Entry | None]] = {}
    direct: dict[str, Entry | None] = {}
    for path, entry in entries.items():
        name, slash, rest = path.partition("/")
        if slash:
            nested.setdefault(name, {})[rest] = entry
        else:
            direct[name] = entry
    for name, inner in nested.items():
        current = builder.get(name)
        folder = build(repo, current if isinstance(current, Tree) else None, inner)
        if folder is not None:
            direct[name] = Entry(folder, FOLDER)
        else:
            direct.setdefault(name, None)
    for name, entry in direct.items():
        if entry is not None:
            builder.insert(name, entry.id, entry.mode)
        elif builder.get(name) is not None:
            builder.remove(name)
    return builder.write() if len(builder) else None


def names(tree: Tree) -> list[str]:
    return b"\0".join(_NAME.findall(tree.read_raw())).decode(errors="surrogateescape").split("\0")
