"""Replaying into a feed, and verifying an archive."""

from collections.abc import Sequence
from functools import partial

from hub.delivery.contract import Drift, Feed, send, takes
from hub.delivery.failures import Blocked, Refused
from hub.delivery.feed import REFUSALS_TO_BLOCK
from hub.delivery.place import locate
from hub.delivery.playback import Bookmark, Playback
from hub.delivery.records import Place, load_keys
from hub.delivery.settings import explain
from hub.stream.event import Event

Numbered = tuple[int, Event]


class FeedPlayback(Playback[Feed]):
    _refusals = 0
    _undelivered: frozenset[str] = frozenset()

    async def estimate(self) -> tuple[int, float]:
        events = await self._remaining(await self.find_bookmark() or await self.new_bookmark())
        return self.sink.estimate([event for _, event in events]) if events else (0, 0)

    async def replay(self) -> None:
        mark = await self.find_bookmark() or await self.new_bookmark()
        await self._send_all(await self._remaining(mark), mark)
        if not self.is_configured:  # No runner follows that target, to tell it what turned private meanwhile.
            later = await self._read(max(mark.began, mark.sequence), await self.stream.last_sequence())
            withdrawals = [item for item in later if item[1].withdrawn and takes(self.sink, item[1])]
            self.progress.total += len(withdrawals)
            await self._send_all(withdrawals)

    async def inspect(self) -> Drift | None:
        async def read_back() -> Drift | None:
            return await self.sink.verify([event for _, event in await self._archived()])

        return await self.persist(read_back)

    async def mend(self, paths: list[str]) -> None:
        wanted = set(paths)
        events = [item for item in await self._archived() if item[1].path in wanted]
        self.progress.unit, self.progress.total = "event", len(events)
        await self._send_all(events)

    async def _archived(self) -> list[Numbered]:
        return [item for item in await self._read(0, (await self.end())[0]) if takes(self.sink, item[1])]

    async def _read(self, after: int, end: int, fold_until: int = 0) -> list[Numbered]:
        stored = await self.read(after, end, fold_until)
        return [(sequence, message) for sequence, message in stored if isinstance(message, Event)]

    async def _remaining(self, mark: Bookmark) -> list[Numbered]:
        feed, start, (end, _) = self.sink, await self.start(), await self.end()
        if self.is_configured and not feed.archive and (place := await self.records.get("place", Place)):
            # What follows is the live runner's to send. Sent here too, its old versions would come after new.
            end = min(end, (await locate(self.stream, place)).sequence)
        events = await self._read(start or 0, end, 0 if feed.archive or self.job.history else end)
        if start is None and not feed.archive:
            # A target that starts from nothing needs no word of what is gone, least of all private paths.
            events = [
                (sequence, event)
                for sequence, event in events
                if sequence > mark.began
                or not (event.withdrawn or (event.op == "delete" and not self.job.history))
            ]
        events = [item for item in events if takes(feed, item[1])]
        remaining = [item for item in events if item[0] > mark.sequence]
        progress = self.progress
        progress.unit, progress.total, progress.done = "event", len(events), len(events) - len(remaining)
        return remaining

    async def _send_all(self, events: Sequence[Numbered], mark: Bookmark | None = None) -> None:
        if self.is_configured:
            letters = await self.records.dead_letters()
            dropped = await load_keys(self.records.bucket, f"{self.records.name}.dropped.*")
            self._undelivered = frozenset(
                [*(letter.id for letter in letters), *(key.split(".")[-1] for key in dropped)]
            )
        for start in range(0, len(events), self.sink.batch_size):
            batch = events[start : start + self.sink.batch_size]
            if not await self.persist(partial(self._send, batch)):
                for item in batch:
                    await self.persist(partial(self._send, [item]))
            self.progress.done += len(batch)
            if mark and await self.stream.at(batch[-1][0]):
                mark.sequence, mark.message_id = batch[-1][0], batch[-1][1].id
                await self.save(mark)

    async def _send(self, batch: Sequence[Numbered]) -> bool:
        """False means that the events must be tried one at a time."""
        await self.pace()
        # Looked up anew for every attempt: the versions of a note that has turned private are gone.
        events = [event for sequence, event in batch if await self.stream.still_holds(sequence, event)]
        if not events:
            return True
        try:
            await send(self.sink, events)
        except Refused as refusal:
            if len(batch) > 1:
                return False
            self._refusals += 1
            cause = explain(refusal, self.sink)
            if self._refusals >= REFUSALS_TO_BLOCK:
                raise Blocked(
                    f"{self._refusals} events in a row were refused. {cause}", fix="Mend the target."
                ) from None
            self.refuse(events[0].path, cause)
        else:
            self._refusals = 0
            for event in events:
                if event.id in self._undelivered:
                    await self.records.put(f"dead.{event.id}", None)
                    await self.records.put(f"dropped.{event.id}", None)
        return True
