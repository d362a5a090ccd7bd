"""What an operator can see of a sink and do to it. It works from anywhere that reaches the broker."""

import asyncio
import time
from contextlib import suppress

from nats.js.errors import NotFoundError
from pydantic import BaseModel

from hub.config import suggest
from hub.delivery.place import locate
from hub.delivery.records import WAKE, Control, DeadLetter, Place, Pulse, Records, open_bucket, pulses
from hub.errors import BrokerError, InvalidInput, NotFound
from hub.stream.event import Event
from hub.stream.reader import Stream


class SinkStatus(BaseModel):
    name: str
    type: str = ""
    shape: str = ""
    """feed or mirror."""
    dedicated: bool = False
    """It runs as a process of its own."""
    state: str = "starting"
    """A runner's state, or: stopped, misconfigured."""
    host: str = ""
    caught_up: bool = False
    commit: str | None = None
    """The last commit that is delivered in full."""
    backlog: int | None = None
    """Events not yet handled, filtered ones included."""
    lag_seconds: float = 0
    """The age of the oldest of them."""
    dead_letters: int = 0
    differing: dict[str, str] = {}
    attempts: dict[str, int] = {}
    event_id: str | None = None
    cause: str = ""
    fix: str = ""
    failed_at: float = 0
    heartbeat: float = 0


async def all_records(stream: Stream, configured: list[str]) -> list[Records]:
    """The configured sinks, and all that run or ran elsewhere."""
    bucket = await open_bucket(stream)
    return [Records(stream, bucket, name) for name in dict.fromkeys([*configured, *await pulses(bucket)])]


async def find_sink(stream: Stream, configured: list[str], name: str) -> Records:
    sinks = {records.name: records for records in await all_records(stream, configured)}
    if name not in sinks:
        fix = suggest(name, sinks) if sinks else "Add one with `memstream sink add`."
        raise NotFound(f"There is no sink named {name}.", fix)
    return sinks[name]


async def status_of(records: Records) -> SinkStatus:
    # The place first: a sink that is shown as caught up must show what it met on the way.
    stream, place, live = records.stream, await records.get("place", Place), await records.ask_runner()
    status = SinkStatus(name=records.name, dead_letters=len(await records.dead_letters()))
    if pulse := live or await records.get("pulse", Pulse):
        status = status.model_copy(update=pulse.model_dump(include=set(SinkStatus.model_fields)))
        if not live and pulse.state != "blocked":
            status.state = "stopped"
    if (await records.get("control", Control) or Control()).paused:
        status.state, status.cause = "paused", "It is paused."
        status.fix = f"Run `memstream sink resume {records.name}`."
    if place and (head := await stream.head()):
        place = await locate(stream, place)
        status.commit, status.caught_up, status.backlog = place.commit, place.sequence >= head[0], 0
        if not status.caught_up:
            async with stream.follow(place.sequence + 1, subject=stream.layout.files) as reader:
                status.backlog = reader.pending
            if oldest := await anext(stream.history(stream.layout.files, place.sequence + 1), None):
                status.lag_seconds = round(max(0, time.time() - oldest.message.timestamp.timestamp()), 1)
    return status


async def set_paused(records: Records, paused: bool) -> None:
    await records.put("control", Control(paused=paused))
    await records.ask_runner(WAKE)


async def skip(records: Records) -> str:
    """Park the event that a feed is stuck on, and return its id."""
    pulse = await records.ask_runner()
    if not pulse or not pulse.cause or not pulse.event_id:
        raise InvalidInput(f"The sink {records.name} is not stuck on an event.", "See `memstream status`.")
    wishes = await records.get("control", Control) or Control()
    await records.put("control", Control(paused=wishes.paused, skip=pulse.event_id))
    await records.ask_runner(WAKE)
    return pulse.event_id


async def find_letters(sinks: list[Records], ids: list[str]) -> list[tuple[Records, DeadLetter]]:
    """The dead letters whose ids start with one of these; with no ids, all."""
    found = [
        (records, letter)
        for records in sinks
        for letter in await records.dead_letters()
        if await records.stream.find_event(letter.path, letter.id)  # Else its note has turned private.
    ]
    for prefix in ids:
        matches = {letter.id for _, letter in found if letter.id.startswith(prefix)}
        if len(matches) != 1:
            raise NotFound(f"{len(matches)} dead letters have the id {prefix}.", "See `memstream dlq list`.")
    return [item for item in found if not ids or item[1].id.startswith(tuple(ids))]


async def retry_letters(letters: list[tuple[Records, DeadLetter]], timeout: float = 30) -> list[DeadLetter]:
    """Have each sink try these once more, and return those that are still parked."""
    for records, letter in letters:
        await records.put(f"dead.{letter.id}", letter.model_copy(update={"retry": True}))
    for records in {records for records, _ in letters}:
        await records.ask_runner(WAKE)
    deadline = time.monotonic() + timeout
    while True:
        left = [
            now for records, letter in letters if (now := await records.get(f"dead.{letter.id}", DeadLetter))
        ]
        if not any(letter.retry for letter in left):
            return left
        if time.monotonic() > deadline:
            raise BrokerError(
                "The retry is queued, but its sink has not got to it.", "See `memstream status`."
            )
        await asyncio.sleep(0.05)


async def drop_letters(letters: list[tuple[Records, DeadLetter]]) -> None:
    for records, letter in letters:
        await records.put(f"dropped.{letter.id}", True)
        await records.put(f"dead.{letter.id}", None)


async def open_letter(records: Records, letter: DeadLetter) -> Event:
    if found := await records.stream.find_event(letter.path, letter.id):
        return found[1]
    raise NotFound("That dead letter's note has turned private.", "See `memstream dlq list`.")


async def forget_sink(records: Records) -> None:
    """Remove all that the broker keeps about a sink. Its runner must have stopped."""
    with suppress(NotFoundError):
        await records.stream.js.delete_consumer(records.stream.layout.stream, records.name)
    await records.forget()
