"""Locks between processes. The kernel releases them when their holder dies."""

import fcntl
import os
import time
from pathlib import Path


def acquire(path: Path, *, timeout: float = 0, shared: bool = False) -> int | None:
    """Lock a file and return the descriptor to close for release, or None when time runs out."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + timeout
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.001)
        else:
            return descriptor


def is_held(path: Path) -> bool:
    descriptor = acquire(path) if path.exists() else -1
    if descriptor is not None and descriptor >= 0:
        os.close(descriptor)
    return descriptor is None
