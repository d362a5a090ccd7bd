"""Running a feed: each event in order, with refusals parked as dead letters."""

import logging
import time
from collections import deque
from contextlib import suppress

from hub.delivery.attempts import Attempts
from hub.delivery.contract import Feed, send, takes
from hub.delivery.failures import Blocked, Refused
from hub.delivery.records import DeadLetter, Place, Records
from hub.delivery.settings import explain
from hub.stream.event import Checkpoint, Event
from hub.stream.reader import Reader, Stored

log = logging.getLogger(__name__)

REFUSALS_TO_BLOCK = 5
SAVE_SECONDS = 0.02
"""At most this much delivered work is repeated after a crash."""
FRESH_SECONDS = 0.1
"""An event held for longer is looked up again before it is sent, in case its note has turned private."""


class FeedRunner:
    def __init__(self, feed: Feed, records: Records, attempts: Attempts, place: Place) -> None:
        self._feed = feed
        self._records = records
        self._stream = records.stream
        self._attempts = attempts
        self._place = place
        self._queue: deque[Stored] = deque()
        self._received_at = 0.0
        self._saved_at = 0.0
        self._singly = 0
        """How many events of a refused batch are still to be tried one at a time."""
        self._last: Stored | None = None
        self._last_checkpoint: tuple[int, Checkpoint] | None = None
        self._dead: dict[str, DeadLetter] = {}
        self._check_dead_letters = True
        self._reader: Reader

    async def run(self) -> None:
        async with self._stream.follow(self._place.sequence + 1, durable=self._records.name) as self._reader:
            self._attempts.on_wake = self._on_wake
            try:
                while True:
                    await self._attempts.obey()
                    if self._check_dead_letters:
                        await self._retry_dead_letters()
                    if not self._queue:
                        await self._fill()
                    if self._queue:
                        await self._attempts.persist(self._drain)
                        await self._save()
            finally:
                with suppress(Exception):
                    await self._save()

    def _on_wake(self) -> None:
        self._check_dead_letters = True
        self._reader.interrupt()

    async def _fill(self) -> None:
        if not self._reader.pending:
            self._attempts.pulse.state = "idle"
        self._queue += await self._reader.next()
        self._received_at = self._reader.received_at
        deadline = time.monotonic() + 10 * self._feed.linger
        while self._feed.linger and 0 < len(self._queue) < 2 * self._feed.batch_size:
            if time.monotonic() > deadline and not self._reader.pending:
                break
            quiet_at = time.monotonic() + self._feed.linger
            while not (more := await self._reader.next(quiet_at - time.monotonic())):
                if time.monotonic() >= quiet_at:
                    return
            self._queue += more

    async def _drain(self) -> None:
        """Work through the queue. It returns after a recovery, so that the next failure backs off afresh."""
        feed, queue, attempts = self._feed, self._queue, self._attempts
        while queue and not attempts.is_woken:
            size = 1 if self._singly else feed.batch_size
            chosen: list[tuple[int, Event]] = []
            taken = 0
            for sequence, message in queue:
                if isinstance(message, Event):
                    if len(chosen) == size:
                        break
                    if message.withdrawn:
                        await self._forget_dead_letters(message.path)
                    if takes(feed, message):
                        chosen.append((sequence, message))
                taken += 1
            try:
                if chosen and not await self._send(chosen):
                    continue
            except Exception:
                await self._save()  # The wait may be long, and the place must be true during it.
                raise
            self._pass(taken)
            if attempts.is_failing:
                return
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                await self._save()

    async def _send(self, chosen: list[tuple[int, Event]]) -> bool:
        """Deliver or park these events. False means that they must be tried again one at a time."""
        attempts = self._attempts
        if attempts.rate:
            await attempts.rate.wait()
        if attempts.is_failing or time.monotonic() - self._received_at > FRESH_SECONDS:
            chosen = [item for item in chosen if await self._stream.still_holds(*item)]
        events = [event for _, event in chosen]
        if events and events[0].id == attempts.control.skip:
            await self._park(events.pop(0), f"Skipped by the operator. {attempts.pulse.cause}".strip())
        if events:
            attempts.pulse.event_id = events[0].id
            try:
                await self._deliver(events)
            except Refused as refusal:
                if len(events) > 1:
                    self._singly = len(events)
                    return False
                await self._refused(events[0], refusal)
            else:
                self._place.refusals = 0
        self._singly = max(0, self._singly - 1)
        return True

    async def _deliver(self, events: list[Event]) -> None:
        await send(self._feed, events)
        self._attempts.count("delivered", len(events))
        name = self._records.name
        for event in events:
            log.info("Sink %s delivered an event", name, extra={"sink": name, "event_id": event.id})

    async def _refused(self, event: Event, refusal: Refused) -> None:
        if self._place.refusals + 1 >= REFUSALS_TO_BLOCK:
            name = self._records.name
            raise Blocked(
                f"{REFUSALS_TO_BLOCK} events in a row were refused. {refusal.cause}",
                fix=f"Mend the target, or park this event too with `memstream sink skip {name}`.",
            )
        self._place.refusals += 1
        await self._park(event, explain(refusal, self._feed))

    def _pass(self, count: int) -> None:
        """Move the place past the first messages of the queue."""
        for _ in range(count):
            self._last = sequence, message = self._queue.popleft()
            if isinstance(message, Checkpoint):
                self._last_checkpoint = sequence, message

    async def _save(self) -> None:
        place = self._place
        if self._last is None or self._last[0] == place.sequence:
            return
        place.sequence, place.message_id = self._last[0], self._last[1].id
        if self._last_checkpoint:
            place.checkpoint, checkpoint = self._last_checkpoint
            place.commit, place.time = checkpoint.commit, checkpoint.timestamp.timestamp()
        await self._records.put("place", place)
        await self._reader.acknowledge(place.sequence)
        self._saved_at = time.monotonic()

    # Dead letters

    async def _park(self, event: Event, cause: str) -> None:
        name = self._records.name
        letter = DeadLetter(
            id=event.id, sink=name, path=event.path, op=event.op, commit=event.commit, cause=cause
        )
        await self._records.put(f"dead.{event.id}", letter)
        self._dead[event.id] = letter
        self._attempts.count("refused")
        log.warning("Sink %s parked an event: %s", name, cause, extra={"sink": name, "event_id": event.id})

    async def _forget_dead_letters(self, path: str) -> None:
        for letter in [letter for letter in self._dead.values() if letter.path == path]:
            await self._forget(letter)

    async def _forget(self, letter: DeadLetter) -> None:
        await self._records.put(f"dead.{letter.id}", None)
        del self._dead[letter.id]

    async def _retry_dead_letters(self) -> None:
        """One attempt each, oldest first. A failure leaves the letter parked and the feed running."""
        self._check_dead_letters = False
        self._dead = {letter.id: letter for letter in await self._records.dead_letters()}
        for letter in [letter for letter in self._dead.values() if letter.retry]:
            found = await self._stream.find_event(letter.path, letter.id)
            try:
                if found and not await self._is_superseded(*found):
                    if self._attempts.rate:
                        await self._attempts.rate.wait()
                    await self._deliver([found[1]])
                else:
                    await self._records.put(f"dropped.{letter.id}", True)
            except Exception as error:
                letter.retry, letter.cause = False, explain(error, self._feed)
                await self._records.put(f"dead.{letter.id}", letter)
            else:
                await self._forget(letter)

    async def _is_superseded(self, sequence: int, event: Event) -> bool:
        """Whether the target has had a newer version. An archive keeps versions apart, so it never minds."""
        if self._feed.archive:
            return False
        async for later, message in self._stream.history(self._stream.layout.file(event.path), sequence + 1):
            was_sent = later <= self._place.sequence and message.id not in self._dead
            if was_sent and not await self._records.has(f"dropped.{message.id}"):
                return True
        return False
