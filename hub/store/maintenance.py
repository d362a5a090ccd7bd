"""Packing the repository, by git itself, in a process that no write waits for."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hub.store import git

LOOSE_OBJECTS = 2048
"""About 400 writes. Each loose object takes a disk block, and a version of a folder is stored whole."""
PACKS = 20
"""Each is up to three files. A large commit and a fetch each add one."""
PAUSE_SECONDS = 30

# Refs stay loose, because packing them would lock the branch against a write.
# The commit graph's filters let one note's history skip the commits that did not touch it.
_SCRIPT = f"""
git -c gc.auto={LOOSE_OBJECTS // 2} -c gc.autoPackLimit={PACKS} -c gc.autoDetach=false -c gc.packRefs=false \
    -c gc.writeCommitGraph=false -c pack.threads=1 -c pack.windowMemory=64m gc --auto --quiet
git commit-graph write --reachable --split --changed-paths --no-progress
"""


def start_if_due(clone: Path) -> None:
    with suppress(OSError):
        # Objects spread evenly over 256 folders. This is the one that git also takes as its sample.
        if _count(clone, "17") * 256 >= LOOSE_OBJECTS or _count(clone, "pack") > PACKS * 3:
            start(clone)


def _count(clone: Path, folder: str) -> int:
    try:
        return len(os.listdir(f"{clone}/.git/objects/{folder}"))
    except FileNotFoundError:
        return 0


def start(clone: Path) -> None:
    last_start = clone / ".git" / "memstream" / "maintained"
    if not last_start.exists() or abs(time.time() - last_start.stat().st_mtime) > PAUSE_SECONDS:
        last_start.touch()
        git.run_detached(clone, _SCRIPT)
