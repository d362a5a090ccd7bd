"""What has become of one event at a sink."""

from typing import Literal

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import BaseModel

from hub.delivery.contract import Feed, Sink, takes
from hub.delivery.place import locate
from hub.delivery.records import Control, DeadLetter, Place, Pulse, Records
from hub.stream.event import Event

State = Literal[
    "delivered", "waiting", "stuck", "parked", "dropped", "refused", "filtered", "earlier", "passed"
]


class Fate(BaseModel):
    sink: str
    state: State
    detail: str = ""


def _subject(records: Records) -> str:
    return f"{records.stream.layout.runner(records.name)}.takes"


async def answer_fates(records: Records, sink: Sink) -> None:
    """Only the runner knows which events its sink takes."""

    async def answer(message: Msg) -> None:
        stored = await records.stream.at(int(message.data))
        if stored and isinstance(event := stored.message, Event):
            tags = None if event.withdrawn else event.tags
            is_taken = takes(sink, event) if isinstance(sink, Feed) else sink.selects(event.path, tags)
            await message.respond(b"yes" if is_taken else b"no")

    await records.stream.client.subscribe(_subject(records), cb=answer)


async def _is_taken(records: Records, sequence: int) -> bool | None:
    try:
        reply = await records.stream.client.request(_subject(records), str(sequence).encode(), 1)
    except NatsError:
        return None
    return reply.data == b"yes"


async def fate_of(records: Records, sequence: int, event: Event) -> Fate:
    state, detail = await _judge(records, sequence, event)
    return Fate(sink=records.name, state=state, detail=detail)


async def _judge(records: Records, sequence: int, event: Event) -> tuple[State, str]:
    async def has_reached(key: str) -> bool:
        place = await records.get(key, Place)
        return place is not None and (await locate(records.stream, place)).sequence >= sequence

    is_past = await has_reached("place")  # First: a letter is parked before the place moves on.
    if letter := await records.get(f"dead.{event.id}", DeadLetter):
        return "parked", letter.cause
    if await records.has(f"dropped.{event.id}"):
        return "dropped", "Its dead letter was dropped, or superseded by a newer version."
    if (is_taken := await _is_taken(records, sequence)) is False:
        return "filtered", "The sink does not take it."
    if await has_reached("start"):
        return "earlier", "It came before this feed began."
    pulse = await records.ask_runner() or await records.get("pulse", Pulse)
    if not is_past:
        if (await records.get("control", Control) or Control()).paused:
            return "waiting", "The sink is paused."
        if pulse and pulse.cause:
            return (
                "stuck" if pulse.shape == "mirror" or pulse.event_id == event.id else "waiting",
                pulse.cause,
            )
        return "waiting", "" if is_taken else "The sink is not running."
    if pulse and event.path in pulse.differing:
        return "refused", pulse.differing[event.path]
    if is_taken is None:
        return "passed", "It was delivered or filtered out. The sink is not running, so it cannot say which."
    return "delivered", "As this or a newer version." if pulse and pulse.shape == "mirror" else ""
