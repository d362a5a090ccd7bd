"""Replaying into a mirror, and verifying one."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial

from hub.delivery.contract import Drift, Mirror
from hub.delivery.fold import Fold
from hub.delivery.ledger import Ledger
from hub.delivery.playback import Bookmark, Playback, paths_of
from hub.stream.event import Checkpoint, Event
from hub.stream.reader import Reader, Stored


class _Film:
    """The stream as it was read once, and the commits at which to show it to the mirror."""

    def __init__(self, mirror: Mirror, messages: list[Stored], stops: set[int]) -> None:
        self.fold = Fold(mirror)
        self.messages = messages
        self.stops = stops

    def __iter__(self) -> Iterator[tuple[int, Checkpoint]]:
        """Each stop, with `fold` moved up to it."""
        for sequence, message in self.messages:
            self.fold.add(message)
            if isinstance(message, Checkpoint) and sequence in self.stops:
                self.fold.commit()
                yield sequence, message


class MirrorPlayback(Playback[Mirror]):
    _ledger: Ledger

    async def estimate(self) -> tuple[int, float]:
        ledger, mark = (await Ledger.open(self.records, self.sink)).draft(), await self.find_bookmark()
        if not mark:
            await ledger.doubt(await self._to_resend(ledger))
        film, requests, seconds = await self._film(mark), 0, 0.0
        for _, checkpoint in film:
            view = ledger.view(film.fold, checkpoint)
            if not self.job.history:
                self.progress.total = len(view.changed) + len(view.removed)
            if view.changed or view.removed:
                more, longer = self.sink.estimate(view)
                requests, seconds = requests + more, seconds + longer
                await ledger.settle(view, film.fold.order)
        return requests, seconds

    async def replay(self) -> None:
        self._ledger = await Ledger.open(self.records, self.sink)
        if not (mark := await self.find_bookmark()):
            mark = await self.new_bookmark()
            # Reading the target back is how a sink learns that its own records are wrong.
            drift = await self.inspect() if self._ledger.shas and self.job.since is None else None
            await self._ledger.doubt([*await self._to_resend(self._ledger), *paths_of(drift)])
            await self.save(mark)
        await self._play(mark)

    async def inspect(self) -> Drift | None:
        self._ledger = await Ledger.open(self.records, self.sink)
        end, checkpoint = await self.end()
        film = _Film(self.sink, await self._read(end, end), {end})
        list(film)
        return await self.persist(lambda: self.sink.verify(self._ledger.view(film.fold, checkpoint)))

    async def mend(self, paths: list[str]) -> None:
        await self._ledger.doubt(paths)
        await self._play(None)

    async def _to_resend(self, ledger: Ledger) -> list[str]:
        if (start := await self.start()) is None:
            return list(ledger.shas)
        messages = self.stream.scan(start + 1, self.stream.layout.files)
        return list(
            {event.path async for _, event in messages if isinstance(event, Event)} & ledger.shas.keys()
        )

    async def _read(self, end: int, fold_until: int) -> list[Stored]:
        order = await self.stream.last(self.stream.layout.order)  # Only the latest is kept.
        return [*filter(None, [order]), *await self.read(0, end, fold_until)]

    async def _film(self, mark: Bookmark | None) -> _Film:
        end, _ = await self.end()
        start = (await self.start() or 0) if self.job.history else end
        messages, stops = await self._read(end, start), {end}
        if self.job.history:
            stops |= {
                number for number, message in messages if isinstance(message, Checkpoint) and number > start
            }
            self.progress.unit, self.progress.total = "commit", len(stops)
            # The last stop that was played is played again, in case a note in it has turned private.
            stops = {stop for stop in stops if not mark or stop >= min(mark.sequence, end)}
            self.progress.done = self.progress.total - len(stops)
        return _Film(self.sink, messages, stops)

    async def _play(self, mark: Bookmark | None) -> None:
        """Whenever a note turns private, what was read is thrown away and read again."""
        while True:
            async with self._watch() as outdated:
                film = await self._film(mark)
                for sequence, checkpoint in film:
                    await self.persist(partial(self._show, film.fold, checkpoint, outdated))
                    if outdated.is_set():
                        break
                    if mark and self.job.history:
                        self.progress.done += 1
                        mark.sequence, mark.message_id = sequence, checkpoint.id
                        await self.save(mark)
                else:
                    return

    async def _show(self, fold: Fold, checkpoint: Checkpoint, outdated: asyncio.Event) -> None:
        view, progress = self._ledger.view(fold, checkpoint), self.progress
        counts_notes = not self.job.history
        if counts_notes:
            progress.total = len(view.notes) + len(view.removed)
            progress.done = len(view.notes) - len(view.changed)

        def on_done() -> None:
            progress.done += counts_notes
            self.attempts.progressed()

        if view.changed or view.removed or self._ledger.is_unsettled(fold.order):
            await self.pace()
            if await self._ledger.apply(self.sink, view, fold.order, outdated, on_done):
                progress.done = progress.total if counts_notes else progress.done
                progress.refused = {}
                for path, cause in view.refused.items():
                    self.refuse(path, cause)

    @asynccontextmanager
    async def _watch(self) -> AsyncIterator[asyncio.Event]:
        """An event that is set when any note turns private."""
        outdated, stream = asyncio.Event(), self.stream

        async def watch(reader: Reader) -> None:
            while not any(isinstance(event, Event) and event.withdrawn for _, event in await reader.next()):
                pass
            outdated.set()

        start = await stream.last_sequence() + 1
        async with stream.follow(start, subject=stream.layout.files) as reader, asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(watch(reader))
            yield outdated
            watching.cancel()
