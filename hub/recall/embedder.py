"""Computing vectors: in the background, by one process a home at the lowest priority; or all at once."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hub import locks
from hub.config import config_version, load_config
from hub.errors import MemstreamError, describe
from hub.home import Home
from hub.recall.index import Index
from hub.recall.meaning import Meaning
from hub.store.repository import Store

log = logging.getLogger(__name__)

LINGER_SECONDS = 20
"""Writes come in bursts, and loading the model costs as much as a hundred short notes."""
_LOOK_AGAIN_SECONDS = 5
_RETRY_SECONDS = (30, 3600)


def _working(home: Home) -> Path:
    return home.state / "embedder.lock"


def _reindexing(home: Home) -> Path:
    return home.state / "reindex.lock"


class Embedder:
    """Starts the background process whenever there is work for it."""

    def __init__(self, meaning: Meaning, *, download: bool) -> None:
        self._meaning = meaning
        self._download = download
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        with self._starting:
            self._stopped.set()
            self._woken.set()
        if self._process:
            self._process.kill()
            self._process.wait()

    def supervise(self) -> None:
        self._woken.wait(_LOOK_AGAIN_SECONDS)  # Starting up comes first.
        pause = _RETRY_SECONDS[0]
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                self._run_if_needed()
                pause = _RETRY_SECONDS[0]
            except Exception as error:
                log.warning("Vectors are not being computed: %s", describe(error))
                self._stopped.wait(pause)
                pause = min(pause * 2, _RETRY_SECONDS[1])
            else:  # Settings change, and another server's process may end with work left.
                self._woken.wait(_LOOK_AGAIN_SECONDS)

    def _run_if_needed(self) -> None:
        home = self._meaning.home
        if not home.state.is_dir() or locks.is_held(_working(home)) or locks.is_held(_reindexing(home)):
            return
        if not self._meaning.has_work(download=self._download):
            return
        with self._starting:
            if self._stopped.is_set():
                return
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, home.root],
                env={**os.environ, **({} if self._download else {"HF_HUB_OFFLINE": "1"})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        with process:
            assert process.stdout
            said = process.stdout.read().decode(errors="replace").strip()
            if process.wait() and not self._stopped.is_set():
                raise MemstreamError(said or f"The process ended with status {process.returncode}.")


@contextmanager
def _holding(path: Path, timeout: float) -> Iterator[bool]:
    descriptor = locks.acquire(path, timeout=timeout)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            os.close(descriptor)


def rebuild(index: Index, meaning: Meaning, progress: Callable[[int, int], None]) -> int:
    """Build the index again with its vectors, on every core, and return how many notes it holds.

    Without a model there are no vectors, and `meaning.state()` says why.
    """
    from concurrent.futures import ThreadPoolExecutor

    meaning.model()  # Bad settings are an error here, where a search would go on by keyword.
    with ExitStack() as stack:
        for path in (_reindexing(meaning.home), _working(meaning.home)):
            stack.enter_context(_holding(path, float("inf")))
        index.discard()
        count, done = index.catch_up(), 0
        pool = stack.enter_context(ThreadPoolExecutor(os.cpu_count()))
        try:
            while meaning.has_work(download=True):
                done += meaning.work(pool.map)
                progress(done, count)
        except MemstreamError:
            if not meaning.state().failed:
                raise
    return count


def _leave_with_parent() -> None:
    os.read(0, 1)  # Returns when the other end of the pipe closes, however its owner ended.
    os._exit(0)


def _work_in_background(home: Home) -> None:
    os.nice(19)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    with _holding(_working(home), 0.1) as is_ours:
        store, table = Store(home), load_config(home).search
        meaning = Meaning(store, Index(store), lambda: table, "always")
        version, busy_at = config_version(home), time.monotonic()
        while is_ours and time.monotonic() - busy_at < LINGER_SECONDS:
            if locks.is_held(_reindexing(home)) or not home.state.is_dir() or config_version(home) != version:
                break
            if meaning.has_work(download=True):
                meaning.work()
                busy_at = time.monotonic()
            else:
                time.sleep(0.2)


if __name__ == "__main__":
    try:
        _work_in_background(Home(Path(sys.argv[1])))
    except Exception as error:
        print(describe(error))
        sys.exit(1)
