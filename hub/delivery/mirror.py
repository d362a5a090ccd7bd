"""Running a mirror: compare what should be there with what was delivered, and hand over the difference."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from hub.delivery.attempts import Attempts
from hub.delivery.contract import Mirror, State, View
from hub.delivery.fold import UNKNOWN, Fold
from hub.delivery.place import at_checkpoint
from hub.delivery.records import Records
from hub.stream.event import Checkpoint, Event
from hub.stream.layout import digest
from hub.stream.reader import Reader

_ORDER = "/order"
"""In the ledger, beside the paths, none of which starts with a slash."""
_MOST_DIFFERING = 50
_PARALLEL_SAVES = 200


class _Outdated(BaseException):
    """A note in the view has turned private. Not an Exception, so that no sink catches it by accident."""


class MirrorRunner:
    def __init__(self, mirror: Mirror, records: Records, attempts: Attempts) -> None:
        self._mirror = mirror
        self._records = records
        self._attempts = attempts
        self._fold = Fold(mirror)
        self._head: tuple[int, Checkpoint] | None = None
        self._due = asyncio.Event()
        self._moved_at = 0.0
        self._withdrawn: set[str] = set()
        """Paths turned private since the fold last moved."""
        self._withdrawals = 0
        self._ledger = State()
        self._refused: dict[str, str] = {}
        """The sha at which each differing path was refused."""

    async def run(self) -> None:
        stream = self._records.stream
        self._ledger = await self._records.state("sent", self._mirror.target())
        self._attempts.on_wake = self._on_wake
        async with stream.follow(None, durable=self._records.name) as reader, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._read(reader, await stream.last_sequence()))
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
                    self._withdrawn.add(message.path)
                    self._withdrawals += 1
                # At the start, each subject gives only its last message. Until the then end of the
                # stream is reached, a note that changed after a checkpoint would seem to be missing.
                if isinstance(message, Checkpoint) and message.head and sequence >= end_at_start:
                    self._fold.commit()
                    self._head, self._moved_at = (sequence, message), time.monotonic()
                    self._withdrawn.clear()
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
        if self._withdrawn:
            return  # The checkpoint that completes the withdrawal is on its way.
        assert self._head
        head, order = self._head, digest("\n".join(self._fold.order))
        view = self._fold.view(head[1], {path: sha for path, sha in self._ledger.items() if path != _ORDER})
        is_new = any(self._refused.get(path) != view.notes[path].sha for path in view.changed)
        if is_new or view.removed or order != self._ledger.get(_ORDER, order):
            with suppress(_Outdated):
                await self._apply(view)
                await self._record(_ORDER, order)
                await self._records.put("place", at_checkpoint(*head, digest(self._mirror.target())))
        else:
            differing = self._attempts.pulse.differing
            self._attempts.pulse.differing = {
                path: differing[path] for path in view.changed if path in differing
            }
            await self._records.put("place", at_checkpoint(*head, digest(self._mirror.target())))

    async def _apply(self, view: View) -> None:
        withdrawals = self._withdrawals
        # If this job is cut short, the target may hold any version of these paths, even of new ones.
        # So the ledger says "unknown" first: a note that then turns private is still removed.
        unknown = {path: UNKNOWN + view.renamed.get(path, "") for path in view.changed}
        await self._record_all(unknown | dict.fromkeys(view.removed, UNKNOWN))

        async def done(path: str) -> None:
            await self._record(path, view.notes[path].sha if path in view.notes else None)
            if self._withdrawals != withdrawals:
                raise _Outdated

        view.on_done = done
        await self._mirror.apply(view)
        self._attempts.count("delivered")
        finished = [path for path in (*view.changed, *view.removed) if path not in view.refused]
        await self._record_all(
            {path: view.notes[path].sha if path in view.notes else None for path in finished}
        )
        self._refused = {path: view.notes[path].sha for path in view.refused if path in view.notes}
        self._attempts.pulse.differing = dict(list(view.refused.items())[:_MOST_DIFFERING])

    async def _record(self, key: str, value: str | None) -> None:
        if self._ledger.get(key) != value:
            await self._ledger.set(key, value)

    async def _record_all(self, values: Mapping[str, str | None]) -> None:
        items = list(values.items())
        for start in range(0, len(items), _PARALLEL_SAVES):
            await asyncio.gather(*(self._record(*item) for item in items[start : start + _PARALLEL_SAVES]))
