"""Running a mirror: compare what should be there with what was delivered, and hand over the difference."""

import asyncio
import time

from hub.delivery.attempts import Attempts
from hub.delivery.contract import Mirror, View
from hub.delivery.fold import Fold
from hub.delivery.ledger import Ledger
from hub.delivery.place import at_checkpoint
from hub.delivery.records import Records, bookmark_key
from hub.delivery.tasks import together
from hub.stream.event import Checkpoint, Event
from hub.stream.layout import digest
from hub.stream.reader import Reader

_MOST_DIFFERING = 50


class MirrorRunner:
    def __init__(self, mirror: Mirror, records: Records, attempts: Attempts) -> None:
        self._mirror = mirror
        self._records = records
        self._attempts = attempts
        self._fold = Fold(mirror)
        self._head: tuple[int, Checkpoint] | None = None
        self._due = asyncio.Event()
        self._moved_at = 0.0
        self._outdated = asyncio.Event()
        """Set when a note of the fold turns private, and replaced when the fold has let go of it."""
        self._ledger: Ledger
        self._refused: dict[str, str] = {}
        """The sha at which each differing path was refused."""
        self._has_rendered = False

    async def run(self) -> None:
        stream = self._records.stream
        self._ledger = await Ledger.open(self._records, self._mirror)
        self._attempts.on_wake = self._on_wake
        async with stream.follow(None, durable=self._records.name) as reader:
            await together(self._read(reader, await stream.last_sequence()), self._keep_rendering())

    async def _keep_rendering(self) -> None:
        while True:
            await self._attempts.obey()
            await self._wait_for_quiet()
            if self._head:
                await self._attempts.persist(self._render)
                self._attempts.pulse.state = "idle"

    def _on_wake(self) -> None:
        self._refused = {}
        self._due.set()

    async def _read(self, reader: Reader, end_at_start: int) -> None:
        while True:
            batch = await reader.next()
            for sequence, message in batch:
                self._fold.add(message)
                if isinstance(message, Event) and message.withdrawn and message.path in self._fold.notes:
                    self._outdated.set()
                # At the start, each subject gives only its last message. Until the then end of the
                # stream is reached, a note that changed after a checkpoint would seem to be missing.
                if isinstance(message, Checkpoint) and message.head and sequence >= end_at_start:
                    self._fold.commit()
                    self._head, self._moved_at = (sequence, message), time.monotonic()
                    if self._outdated.is_set():
                        self._outdated = asyncio.Event()
                    self._due.set()
            if batch:
                await reader.acknowledge(batch[-1].sequence)

    async def _wait_for_quiet(self) -> None:
        await self._due.wait()
        deadline = time.monotonic() + 10 * self._mirror.settle
        while (remaining := min(self._moved_at + self._mirror.settle, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(remaining)
        self._due.clear()

    async def _render(self) -> None:
        if self._attempts.rate:
            await self._attempts.rate.wait()
        if self._outdated.is_set():
            return  # The checkpoint that completes the withdrawal is on its way.
        assert self._head
        head, order, pulse = self._head, self._fold.order, self._attempts.pulse
        view = self._ledger.view(self._fold, head[1])
        is_new = any(self._refused.get(path) != view.notes[path].sha for path in view.changed)
        if is_new or view.removed or self._ledger.is_unsettled(order):
            if not await self._ledger.apply(
                self._mirror, view, order, self._outdated, self._attempts.progressed
            ):
                return
            self._delivered(view)
        else:
            pulse.differing = {
                path: pulse.differing[path] for path in view.changed if path in pulse.differing
            }
        if not self._has_rendered:  # That finished whatever an interrupted replay left.
            await self._records.put(bookmark_key(self._mirror.target()), None)
            self._has_rendered = True
        await self._records.put("place", at_checkpoint(*head, digest(self._mirror.target())))

    def _delivered(self, view: View) -> None:
        self._attempts.count("delivered")
        self._refused = {path: view.notes[path].sha for path in view.refused if path in view.notes}
        self._attempts.pulse.differing = dict(list(view.refused.items())[:_MOST_DIFFERING])
