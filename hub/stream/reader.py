"""Reading a store's stream, in order."""

import asyncio
import json
import math
import time
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from hub.errors import BrokerError
from hub.stream.event import AnyMessage, Checkpoint, Event, decode
from hub.stream.layout import STREAM_PREFIX, Layout
from hub.stream.replicas import is_clustered, on_a_live_node, wait_for_leaders

_BATCH = 512
_BATCH_BYTES = 8_000_000
_PULL_SECONDS = 5
_QUIET_SECONDS = 5
"""A stream that lacks messages, and has not changed for this long, is not in the middle of a withdrawal."""


class Stored(NamedTuple):
    sequence: int
    message: AnyMessage


class Tally(NamedTuple):
    created: datetime | None
    last: int
    """The highest sequence number."""
    missing: int
    """How many messages the stream has held and no longer does."""


def _loss() -> BrokerError:
    return BrokerError("The stream has lost messages.", "The hub rebuilds it from git. Check that it runs.")


class Stream:
    def __init__(self, client: Client, layout: Layout) -> None:
        self.client = client
        # A cluster drops requests while it elects a leader, and waiting on would only prolong the pause.
        self.timeout = 3 if is_clustered(client) else 10
        self.js = client.jetstream(timeout=self.timeout)
        self.layout = layout
        self._created: datetime | None = None
        """Of the stream as it was first read. A rebuilt one numbers its messages anew."""

    @classmethod
    async def find(cls, client: Client, store: str | None) -> "Stream":
        """The named store's stream or, with no name, the only one on the broker."""
        if not store:
            await wait_for_leaders(client)
            reply = await client.request("$JS.API.STREAM.NAMES", b"{}", timeout=5)
            names = json.loads(reply.data).get("streams") or []
            stores = [name.removeprefix(STREAM_PREFIX) for name in names if name.startswith(STREAM_PREFIX)]
            if len(stores) != 1:
                raise BrokerError(
                    f"The broker holds {len(stores)} memstream stores ({', '.join(stores) or 'none'}).",
                    "Start the hub, and set MEMSTREAM_STORE to the id that `memstream status` shows there.",
                )
            store = stores[0]
        layout = Layout(store)
        await wait_for_leaders(client, layout.stream, layout.bucket_stream)
        return cls(client, layout)

    async def last_sequence(self) -> int:
        return (await self.tally()).last

    async def at(self, sequence: int) -> Stored | None:
        """The message with this number, unless it has been withdrawn."""
        return await self._get(seq=sequence)

    async def still_holds(self, sequence: int, event: Event) -> bool:
        """For an event that has been read: False if it has been withdrawn since. Raises if it was lost."""
        if (found := await self.at(sequence)) and found.message.id == event.id:
            return True
        await self.require_whole(sequence)
        found = await self._get(seq=sequence, next_by_subj=self.layout.file(event.path))
        if found and found.message.id == event.id:
            return True
        # A broker whose files are deleted beneath it still counts their messages, so ask for proof.
        if found and isinstance(found.message, Event) and found.message.withdrawn:
            return False
        raise _loss()

    async def tally(self) -> Tally:
        info = await self.js.stream_info(self.layout.stream)
        return Tally(info.created, info.state.last_seq, info.state.last_seq - info.state.messages)

    async def is_whole(self, sequence: int = 0) -> bool:
        """Whether it reaches this message, and lacks only what the relay removed on purpose.

        The relay says that at the end of each commit, so this waits for as long as the stream changes.
        """
        seen, deadline = None, 0.0
        while True:
            tally, (_, checkpoint) = await self.tally(), await self.last_checkpoint() or (0, None)
            if tally.last >= sequence and tally.missing <= (checkpoint.erased if checkpoint else 0):
                return True
            if tally != seen:
                seen, deadline = tally, time.monotonic() + _QUIET_SECONDS
            elif time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.02)

    async def require_whole(self, sequence: int) -> None:
        """Raise unless whatever a reader has missed up to this message was withdrawn."""
        if not await self.is_whole(sequence) or (await self.tally()).created != self._created:
            raise _loss()

    async def last(self, subject: str) -> Stored | None:
        return await self._get(last_by_subj=subject)

    async def history(self, subject: str, start: int = 1) -> AsyncIterator[Stored]:
        """A few messages, one request each. For many, use `follow`."""
        while stored := await self._get(seq=start, next_by_subj=subject):
            yield stored
            start = stored.sequence + 1

    async def _get(self, **request: int | str) -> Stored | None:
        subject = f"$JS.API.STREAM.MSG.GET.{self.layout.stream}"
        reply = json.loads(
            (await self.client.request(subject, json.dumps(request).encode(), self.timeout)).data
        )
        if error := reply.get("error"):
            if error.get("err_code") == 10037:  # No such message, as opposed to no such stream.
                return None
            raise BrokerError(
                f"Cannot read the stream: {error.get('description')}.", "Check that the hub runs."
            )
        raw = reply["message"]
        return Stored(raw["seq"], decode(raw["subject"], b64decode(raw["data"])))

    async def last_checkpoint(self) -> tuple[int, Checkpoint] | None:
        stored = await self.last(self.layout.checkpoint)
        return (
            (stored.sequence, stored.message) if stored and isinstance(stored.message, Checkpoint) else None
        )

    async def head(self) -> tuple[int, Checkpoint] | None:
        """The last checkpoint, if the relay had caught up with git when it published that."""
        last = await self.last_checkpoint()
        return last if last and last[1].head else None

    async def find_event(self, path: str, event_id: str) -> tuple[int, Event] | None:
        async for sequence, message in self.history(self.layout.file(path)):
            if message.id == event_id and isinstance(message, Event):
                return sequence, message
        return None

    async def scan(self, start: int = 1, subject: str | None = None) -> AsyncIterator[Stored]:
        """Every message from `start` to what is the end now."""
        async with self.follow(start, subject=subject) as reader:
            while reader.pending:
                batch = await reader.next(timeout=2)
                for stored in batch:
                    yield stored
                if batch:
                    await reader.acknowledge(batch[-1].sequence)
                else:
                    await reader.recount()  # What was counted may have been withdrawn since.

    @asynccontextmanager
    async def follow(
        self, start: int | None, *, durable: str | None = None, subject: str | None = None
    ) -> AsyncIterator["Reader"]:
        """Read from a sequence number or, with None, from the last message of each subject.

        A durable consumer is made anew: one that was left holding messages would hand out newer ones first.
        """
        config = api.ConsumerConfig(
            durable_name=durable,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE
            if start
            else api.DeliverPolicy.LAST_PER_SUBJECT,
            opt_start_seq=start,
            filter_subject=subject or self.layout.everything,
            ack_policy=api.AckPolicy.ALL,
            ack_wait=365 * 86400,  # Retries are the runner's; a redelivery would only break the order.
            max_ack_pending=-1,
            inactive_threshold=None if durable else 600,
        )

        async def make() -> api.ConsumerInfo:
            if durable:
                with suppress(NotFoundError):
                    await self.js.delete_consumer(self.layout.stream, durable)
            return await self.js.add_consumer(self.layout.stream, config)

        if not subject:
            self._created = self._created or (await self.tally()).created
        info = await on_a_live_node(self.client, make)
        reader = Reader(self, info.name, info.num_pending or 0, None if subject else start or 1)
        subscription = await self.client.subscribe(reader.inbox, cb=reader.receive)
        try:
            yield reader
        finally:
            with suppress(Exception):
                await subscription.unsubscribe()
                if not durable:
                    await self.client.publish(f"$JS.API.CONSUMER.DELETE.{self.layout.stream}.{info.name}")


class Reader:
    """Pulls from a consumer, and hands over whatever has arrived.

    nats-py's `fetch` waits for a batch to fill and has no limit in bytes, so this sends its own pulls.
    """

    def __init__(self, stream: Stream, consumer: str, pending: int, first: int | None) -> None:
        """`first` is the number of the first message. With None, gaps are expected and mean nothing."""
        self._stream = stream
        self._next_sequence = first
        self._consumer = consumer
        self.inbox = stream.client.new_inbox()
        self.pending = pending
        """How many messages follow the last one handed over, as of when that was sent."""
        self.received_at = 0.0
        """When the oldest message of the last batch arrived, on the monotonic clock."""
        self._arrived: list[Msg] = []
        self._first_arrival = 0.0
        self._signal = asyncio.Event()
        self._expected = 0
        self._pull_ends = 0.0
        self._delivered = 0
        self._ack_subjects: dict[int, str] = {}

    async def receive(self, message: Msg) -> None:
        if message.reply:
            if not self._arrived:
                self._first_arrival = time.monotonic()
            self._arrived.append(message)
            self._expected -= 1
        elif (message.headers or {}).get("Status") == "408" or "MaxBytes" in str(message.headers):
            self._expected = 0  # The pull expired, or reached its limit in bytes.
        else:
            self._pull_ends = 0  # The consumer or its leader is gone; the next pull finds out which.
        self._signal.set()

    def interrupt(self) -> None:
        """Make a waiting `next` return."""
        self._signal.set()

    async def next(self, timeout: float = math.inf) -> list[Stored]:
        """The next messages. Empty after a time-out or an `interrupt`."""
        if not self._arrived:
            await self._pull()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(timeout, self._pull_ends - time.monotonic())):
                    await self._signal.wait()
        self._signal.clear()
        arrived, self._arrived, self.received_at = self._arrived, [], self._first_arrival
        batch = []
        for message in arrived:
            # $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.count.time.pending[.token]
            tokens = message.reply.split(".")
            sequence, count, _, pending = map(int, tokens[5:9] if len(tokens) == 9 else tokens[7:11])
            self._delivered += 1
            if count != self._delivered:
                raise BrokerError(
                    "The broker skipped a message, so reading starts again from the last place."
                )
            self.pending = pending
            self._ack_subjects[sequence] = message.reply
            batch.append(Stored(sequence, decode(message.subject, message.data)))
        if batch and self._next_sequence:
            if (last := batch[-1].sequence) >= self._next_sequence + len(batch):
                await self._stream.require_whole(last)
            self._next_sequence = last + 1
        return batch

    async def _pull(self) -> None:
        now = time.monotonic()
        if self._expected > 0 and now < self._pull_ends:
            return
        if self._expected > 0:  # No answer at all: this raises if the consumer is gone.
            await asyncio.sleep(0.05)
            await self.recount()
        self._expected, self._pull_ends = _BATCH, now + _PULL_SECONDS + 1
        request = {"batch": _BATCH, "max_bytes": _BATCH_BYTES, "expires": _PULL_SECONDS * 10**9}
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream.layout.stream}.{self._consumer}"
        await self._stream.client.publish(subject, json.dumps(request).encode(), reply=self.inbox)

    async def recount(self) -> None:
        info = await self._stream.js.consumer_info(self._stream.layout.stream, self._consumer)
        self.pending = (info.num_pending or 0) + len(self._arrived)

    async def acknowledge(self, sequence: int) -> None:
        """Acknowledge everything up to this message."""
        if subject := self._ack_subjects.get(sequence):
            self._ack_subjects = {later: ack for later, ack in self._ack_subjects.items() if later > sequence}
            await self._stream.client.publish(subject)
