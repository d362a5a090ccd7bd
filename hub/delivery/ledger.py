"""What one mirror target has been given, kept true however a job ends."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Self

from pydantic import RootModel

from hub.delivery.contract import Mirror, Sink, State, View
from hub.delivery.fold import UNKNOWN, Fold, unknown_in
from hub.delivery.records import Records
from hub.delivery.tasks import end
from hub.notes.note import Note
from hub.stream.event import Checkpoint
from hub.stream.layout import digest

_ORDER = "/order"
"""Kept beside the paths, none of which starts with a slash."""
_PARALLEL_SAVES = 200
_LANDING_SECONDS = 0.5
"""For a request that was cut off to land, before the next one goes after it."""


class _Stopped(BaseException):
    """Not an Exception, so that no sink catches it by accident."""


class _Revocable(Mapping[str, Note]):
    """A thread cannot be cancelled, but it can be denied the notes."""

    def __init__(self, notes: Mapping[str, Note]) -> None:
        self._notes = notes
        self.is_revoked = False

    def __getitem__(self, path: str) -> Note:
        if self.is_revoked:
            raise _Stopped
        return self._notes[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._notes)

    def __len__(self) -> int:
        return len(self._notes)


async def change_target(records: Records, sink: Sink) -> None:
    """Stop trusting what is known of the sink's earlier target. Its paths stay, to be removed on a return."""
    earlier, now = await records.get("target", RootModel[str]), digest(sink.target())
    if earlier and earlier.root != now:
        await records.forget(f"state.{earlier.root}.*")
        ledger = Ledger(await records.state_at(f"sent.{earlier.root}"))
        await ledger.doubt(ledger.shas)
    await records.put("target", now)


class Ledger:
    def __init__(self, state: State) -> None:
        self._state = state

    @classmethod
    async def open(cls, records: Records, mirror: Mirror) -> Self:
        return cls(await records.state("sent", mirror.target()))

    def draft(self) -> "Ledger":
        """A copy whose changes are not stored."""
        return Ledger(State(dict(self._state.items())))

    @property
    def shas(self) -> dict[str, str]:
        return {path: sha for path, sha in self._state.items() if path != _ORDER}

    def view(self, fold: Fold, checkpoint: Checkpoint) -> View:
        return fold.view(checkpoint, self.shas)

    def is_unsettled(self, order: list[str]) -> bool:
        """Whether the order has changed, or a job ended before its last step, such as writing an index."""
        return self._state.get(_ORDER) not in (None, digest("\n".join(order)))

    async def doubt(self, paths: Iterable[str]) -> None:
        """Have these paths delivered again, as changed or as removed."""
        await self._record(
            {path: UNKNOWN for path in paths if not self._state.get(path, "").startswith(UNKNOWN)}
        )

    async def apply(
        self,
        mirror: Mirror,
        view: View,
        order: list[str],
        outdated: asyncio.Event,
        on_done: Callable[[], None],
    ) -> bool:
        """Deliver a view. False means that it was cut short, because a note in it turned private."""
        # If this job is cut short, the target may hold any version of these paths, even of new ones.
        # So the ledger says "unknown" first: a note that then turns private is still removed.
        await self._record(unknown_in(view) | {_ORDER: UNKNOWN})
        if outdated.is_set():
            return False
        notes = view.notes = _Revocable(view.notes)

        async def done(path: str) -> None:
            await self._record({path: notes[path].sha if path in notes else None})
            on_done()

        view.on_done = done
        job, alarm = asyncio.ensure_future(mirror.apply(view)), asyncio.ensure_future(outdated.wait())
        try:
            await asyncio.wait([job, alarm], return_when=asyncio.FIRST_COMPLETED)
        finally:
            alarm.cancel()
            if not job.done():
                notes.is_revoked = True
                await end(job)
                await asyncio.gather(job, return_exceptions=True)
        if notes.is_revoked:
            await asyncio.sleep(_LANDING_SECONDS)
            return False
        job.result()
        await self.settle(view, order)
        return True

    async def settle(self, view: View, order: list[str]) -> None:
        """Record a view as delivered, but for what the target refused."""
        finished = [path for path in (*view.changed, *view.removed) if path not in view.refused]
        await self._record({path: view.notes[path].sha if path in view.notes else None for path in finished})
        await self._record({_ORDER: digest("\n".join(order))})

    async def _record(self, values: Mapping[str, str | None]) -> None:
        items = [(key, value) for key, value in values.items() if self._state.get(key) != value]
        for start in range(0, len(items), _PARALLEL_SAVES):
            await asyncio.gather(*(self._state.set(*item) for item in items[start : start + _PARALLEL_SAVES]))
