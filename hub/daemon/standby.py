"""A sink that another machine delivers: following its place, and taking up its work."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError
from nats.js.errors import KeyWrongLastSequenceError
from pydantic import BaseModel

from hub.daemon.claim_ref import Claim
from hub.delivery.contract import Feed, Mirror, Sink
from hub.delivery.jobs import Progress, job_subject
from hub.delivery.ledger import Ledger
from hub.delivery.place import locate
from hub.delivery.records import Place, Pulse, Records
from hub.home import Home
from hub.stream.event import Event
from hub.stream.layout import digest
from hub.stream.reader import Stream

TAKE_CLAIM = b"take the claim"
_OWNER = "_claims"
"""In place of a sink's name, none of which starts like this."""


class _Holder(BaseModel):
    id: str
    folder: int


class _Term(BaseModel):
    number: int = 0


async def holder_id(home: Home, stream: Stream, *, embedded: bool) -> str:
    """This broker's name in claims. It is among the records, so it outlives the broker's data."""
    records, folder = await Records.open(stream, _OWNER), home.root.stat().st_ino
    new = _Holder(id=os.urandom(8).hex(), folder=folder)
    if not await records.get("holder", _Holder):
        with suppress(KeyWrongLastSequenceError):  # Another hub on this broker was first.
            await records.bucket.create(f"{_OWNER}.holder", new.model_dump_json().encode())
    known = await records.get("holder", _Holder)
    if known and (known.folder == folder or not embedded):
        return known.id
    await records.put("holder", new)  # The home is a copy, and the original may still run.
    return new.id


async def _place_of(claim: Claim, stream: Stream, sink: Sink) -> Place:
    place = Place(commit=claim.commit, time=claim.time, target=digest(sink.target()))
    located = await locate(stream, place)
    return located if located.commit == place.commit else place


async def take_up(records: Records, sink: Sink, key: str, claim: Claim) -> None:
    """Make the records here true after another machine has delivered. Safe to interrupt."""
    stream = records.stream
    terms = Records(stream, records.bucket, _OWNER)
    if (await terms.get(key, _Term) or _Term()).number == claim.term:
        return
    place = await _place_of(claim, stream, sink)
    if isinstance(sink, Mirror):
        # What this machine remembers of the target is stale, so every note is delivered again. Beyond
        # those, the target may hold whatever has been deleted or turned private since the claim's place.
        await records.put("place", None)
        ledger, start = await Ledger.open(records, sink), (await locate(stream, place)).sequence + 1
        touched = {
            message.path
            async for _, message in stream.scan(start, stream.layout.files)
            if isinstance(message, Event) and sink.selects(message.path, None)
        }
        await ledger.doubt(touched | ledger.shas.keys())
        await records.forget(f"state.{place.target}.*")
    else:
        await records.put("place", place)
    await terms.put(key, _Term(number=claim.term))


class Standby:
    """Answers in the runner's place, so that `status` and `sync` treat this sink like any other."""

    def __init__(
        self, records: Records, sink: Sink, kind: str, claim: Claim, take: Callable[[], None]
    ) -> None:
        self._records = records
        self._sink = sink
        self._kind = kind
        self._take = take
        self.claim = claim
        self._followed: Claim | None = None
        self._subscriptions: list[Subscription] = []

    async def open(self) -> None:
        records, client = self._records, self._records.stream.client
        self._subscriptions = [
            await client.subscribe(job_subject(records), cb=self._refuse_job),
            await client.subscribe(records.stream.layout.runner(records.name), cb=self._answer),
        ]

    async def close(self) -> None:
        for subscription in self._subscriptions:
            with suppress(NatsError):
                await subscription.unsubscribe()

    async def follow(self) -> None:
        """Keep the holder's place as this sink's, which gives its backlog."""
        if (claim := self.claim) != self._followed:
            await self._records.put("place", await _place_of(claim, self._records.stream, self._sink))
            self._followed = claim

    async def _answer(self, message: Msg) -> None:
        if message.data == TAKE_CLAIM:
            self._take()
        claim, name = self.claim, self._records.name
        pulse = Pulse(
            holder=claim.holder,
            host=claim.host,
            type=self._kind,
            shape="feed" if isinstance(self._sink, Feed) else "mirror",
            state="paused" if claim.paused else "standby",
            heartbeat=time.time(),
        )
        if claim.paused:
            pulse.cause = f"It is paused on {claim.host}, which holds its claim."
            pulse.fix = f"Resume it there, or deliver from here with `memstream claim {name}`."
        await message.respond(pulse.model_dump_json().encode())

    async def _refuse_job(self, message: Msg) -> None:
        name = self._records.name
        refusal = Progress(
            state="failed",
            cause=f"The sink {name} is delivered by {self.claim.host}, and this machine stands by.",
            fix=f"Run this there, or first run `memstream claim {name}`.",
        )
        await message.respond(refusal.model_dump_json().encode())
