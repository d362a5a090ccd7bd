"""Indexing on another core while a large import goes on."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from hub.home import Home
from hub.memory.service import Memory


class Indexer:
    """It only saves time: whoever reads the index next does whatever this has left undone."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None

    def wake(self) -> None:
        with suppress(OSError):
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._home.root],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
            assert self._process.stdin
            self._process.stdin.write(b".")

    def close(self) -> None:
        if self._process:
            self._process.communicate()


if __name__ == "__main__":
    memory = Memory(Home(Path(sys.argv[1])))
    while os.read(0, 65536):  # The pipe ends with the import, even one that is killed.
        memory.index.catch_up()
