"""Work that long-running processes do between calls, so that no call pays for it."""

import logging
import threading
import time
from pathlib import Path

from hub.errors import describe
from hub.memory.service import Memory
from hub.notes import paths
from hub.recall.embedder import Embedder

log = logging.getLogger(__name__)

QUIET_SECONDS = 0.02
LONGEST_DELAY = 2.0


class Upkeep:
    """Threads that tidy up after writes, commit hand edits, and have vectors computed."""

    def __init__(self, memory: Memory, *, download: bool = True) -> None:
        """`download=False` uses the embedding model only if it is already here."""
        self._memory = memory
        self._embedder = Embedder(memory.meaning, download=download)
        self._stop = threading.Event()
        jobs = (self._tidy, self._watch, self._embedder.supervise)
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]

    def __enter__(self) -> "Upkeep":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._memory.changed.set()
        self._embedder.stop()
        self._threads[1].join(timeout=5)

    def _tidy(self) -> None:
        changed = self._memory.changed
        while changed.wait() and not self._stop.is_set():
            deadline = time.monotonic() + LONGEST_DELAY
            while changed.is_set() and time.monotonic() < deadline:
                changed.clear()
                time.sleep(QUIET_SECONDS)
            try:
                self._memory.settle()
                if not changed.is_set():
                    self._memory.index.catch_up()
                    self._embedder.wake()
            except Exception as error:
                log.warning("Upkeep failed: %s", describe(error))

    def _watch(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch_folders()
            except Exception as error:
                log.warning("Cannot watch for hand edits: %s", describe(error))
                self._stop.wait(5)

    def _watch_folders(self) -> None:
        """Watch until the set of folders changes.

        Each folder is watched by itself: a recursive watch would also report every object in `.git`.
        """
        from watchfiles import watch

        work = self._memory.store.work
        folders, root = work.folders(), work.root.resolve()
        scanned = False
        for events in watch(
            *(Path(folder).resolve() for folder in folders),
            watch_filter=None,
            recursive=False,
            step=200,
            debounce=2000,
            rust_timeout=1000,
            yield_on_timeout=True,
            stop_event=self._stop,
            raise_interrupt=False,
            force_polling=False,
        ):
            touched = {Path(path).relative_to(root).as_posix() for _, path in events}
            others = [work.root / path for path in touched if not path.endswith(".md")]
            if any(path.name != ".git" and (path.is_dir() or str(path) in folders) for path in others):
                return
            if not scanned:  # Only now is the watch in place, so that nothing slips between it and the scan.
                if work.folders() != folders:
                    return
                self._memory.absorb()
                self._memory.changed.set()
                scanned = True
            elif notes := [path for path in touched if paths.is_note(path) or path == paths.INDEX]:
                self._memory.absorb(notes)
                self._memory.changed.set()  # Another process may have been the writer.
