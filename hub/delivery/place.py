"""Finding a sink's place on a stream that may have been rebuilt since."""

from hub.delivery.records import Place
from hub.stream.event import Checkpoint
from hub.stream.reader import Stream


def at_checkpoint(sequence: int, checkpoint: Checkpoint, target: str) -> Place:
    return Place(
        commit=checkpoint.commit,
        time=checkpoint.timestamp.timestamp(),
        checkpoint=sequence,
        sequence=sequence,
        message_id=checkpoint.id,
        target=target,
    )


async def locate(stream: Stream, place: Place) -> Place:
    """The same place, with numbers that are true on this stream. In doubt, it errs toward repeating."""
    if place.sequence and (last := await stream.at(place.sequence)) and last.message.id == place.message_id:
        return place
    found = Place(target=place.target)
    if place.commit is None:
        return found
    hinted = place.checkpoint and await stream.at(place.checkpoint)
    for stored in (hinted, await stream.last(stream.layout.checkpoint)):
        if stored and isinstance(stored.message, Checkpoint) and stored.message.commit == place.commit:
            return at_checkpoint(stored.sequence, stored.message, place.target)
    exact, is_earlier = None, True
    async for sequence, message in stream.scan(subject=stream.layout.checkpoint):
        assert isinstance(message, Checkpoint)
        is_earlier = is_earlier and message.timestamp.timestamp() < place.time
        if message.commit == place.commit:
            exact = at_checkpoint(sequence, message, place.target)
        elif is_earlier:
            found = at_checkpoint(sequence, message, place.target)
    return exact or found
