"""Putting git objects on disk, durably."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import pygit2
from pygit2 import Oid, Signature
from pygit2.enums import ObjectType

from hub.store import git
from hub.store.trees import Entry
from hub.store.worktree import flush

BULK = 100
"""From this many files on, a commit waits for the disk once for all of them, not once for each."""
_SWEEPS = 8


def configure_library() -> None:
    pygit2.settings.enable_fsync_gitdir(True)
    pygit2.settings.enable_strict_hash_verification(False)  # As in git: zlib's checksum finds damage.
    pygit2.settings.mwindow_file_limit = 32  # Or packs that maintenance replaced would stay open.
    # By default a folder of over 4 KB is read and parsed again for every path that is looked up in it.
    pygit2.settings.cache_object_limit(ObjectType.TREE, 2**20)
    pygit2.settings.cache_max_size(8 * 2**20)


def stored(write: Callable[[], Oid]) -> Oid:
    """Packing sweeps away empty folders of objects, several times, and may take one that was just made."""
    for _ in range(_SWEEPS):
        with suppress(OSError, KeyError, pygit2.GitError):
            return write()
    return write()


def blob(repo: pygit2.Repository, data: bytes) -> Entry:
    return Entry(stored(lambda: repo.odb.write(ObjectType.BLOB, data)))


def commit(
    repo: pygit2.Repository,
    author: Signature,
    committer: Signature,
    message: str,
    tree: Oid,
    parents: list[Oid],
) -> Oid:
    def write() -> Oid:
        made = repo.create_commit(None, author, committer, message, tree, parents)
        if made not in repo:  # libgit2 reports no error when it cannot write a commit, as on a full disk.
            raise OSError("the commit could not be stored")
        return made

    return stored(write)


def blobs(repo: pygit2.Repository, texts: Mapping[str, str]) -> dict[str, Entry]:
    """Store the text of each path. Many go into one pack."""
    data = {path: text.encode() for path, text in texts.items()}
    if len(data) < BULK:
        return {path: blob(repo, content) for path, content in data.items()}
    stream = "".join(f"blob\ndata {len(data[path])}\n{text}\n" for path, text in texts.items())
    settings = ("core.fsync=pack,pack-metadata", "fastimport.unpackLimit=0", "pack.compression=1")
    options = [word for setting in settings for word in ("-c", setting)]
    result = git.run(Path(repo.path), *options, "fast-import", "--quiet", "--depth=0", input=stream)
    if result.returncode:
        raise OSError(result.stderr.strip().partition("\n")[0])
    flush([f"{repo.path}objects/pack"])
    return {path: Entry(pygit2.hash(content)) for path, content in data.items()}
