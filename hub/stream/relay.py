"""Publishing final commits. The git log is the outbox, and the last checkpoint is the place in it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice

from nats.js import api
from nats.js.errors import NotFoundError
from pygit2 import Oid

from hub.errors import BrokerError
from hub.store.repository import Store
from hub.stream.due import Due
from hub.stream.event import AnyMessage, Checkpoint, Event, Order, encode
from hub.stream.layout import FORMAT
from hub.stream.outbox import Outbox
from hub.stream.reader import Stream
from hub.stream.replicas import default_replicas, replicate
from hub.stream.steps import Step, plan

_WINDOW = 64
"""How many messages are in flight at once."""
_FETCH_SECONDS = 30


class Relay:
    """Good for one connection. After any error, make a new one: it finds its place on the stream."""

    def __init__(
        self, store: Store, stream: Stream, *, mask: bool, fetch: Callable[[], Awaitable[None]]
    ) -> None:
        self._store = store
        self._stream = stream
        self._mask = mask
        self._fetch = fetch
        self.place: Oid | None = None
        self._sequence = 0
        self._erased = 0
        self._due = Due(store.home)
        self._order: list[str] | None = None
        self._unfinished: Oid | None = None
        """A commit that an interrupted relay left half published."""
        self._published: set[str] = set()

    async def open(self, replicas: int) -> None:
        layout = self._stream.layout
        description = f"memstream format {FORMAT}"
        try:
            if (await self._stream.js.stream_info(layout.stream)).config.description != description:
                raise BrokerError(f"The stream {layout.stream} has another format.", "Upgrade memstream.")
            await replicate(self._stream.js, layout.stream, replicas)
        except NotFoundError:
            await self._stream.js.add_stream(
                name=layout.stream,
                description=description,
                subjects=[layout.everything],
                storage=api.StorageType.FILE,
                num_replicas=replicas or default_replicas(self._stream.client),
                allow_rollup_hdrs=True,
                # The expected sequence prevents repeats. A long window would drop a commit that a
                # force-push removed and a later push brought back.
                duplicate_window=5,
            )
        await self._find_place()

    async def check(self) -> None:
        """Raises if the stream is gone, or has lost messages and is to be rebuilt."""
        if not await self._stream.is_whole():
            await self._stream.js.delete_stream(self._stream.layout.stream)
            raise BrokerError("The stream has lost messages, so it is being rebuilt from git.")

    async def _find_place(self) -> None:
        await self.check()
        stream = self._stream
        self._sequence = await stream.last_sequence()
        start, checkpoint = await stream.last_checkpoint() or (0, None)
        self.place, self._erased = (
            (Oid(hex=checkpoint.commit), checkpoint.erased) if checkpoint else (None, 0)
        )
        order = await stream.last(stream.layout.order)
        self._order = order.message.paths if order and isinstance(order.message, Order) else None
        self._unfinished, self._published = None, set()
        if self._sequence > start:
            async for _, message in stream.scan(start + 1):
                self._unfinished = Oid(hex=message.commit)
                self._published.add(message.id)

    async def catch_up(self) -> None:
        """Publish everything that is final."""
        while (tip := self._store.final()) is not None and tip != self.place:
            try:
                await self._advance(tip)
            except _Overtaken:
                await asyncio.sleep(0.2)
                await self._find_place()

    async def _advance(self, tip: Oid) -> None:
        known = [commit for commit in (self.place, self._unfinished) if commit]
        if not all(self._store.has(commit) and self._store.descends(tip, commit) for commit in known):
            # History was rewritten, or another hub is ahead of this clone. Only the remote knows which.
            try:
                await asyncio.wait_for(self._fetch(), _FETCH_SECONDS)
            except TimeoutError:
                raise BrokerError(
                    "The stream holds commits that this clone lacks, and the remote does not answer.",
                    "It goes on by itself when the remote does.",
                ) from None
            sequence, tip = self._sequence, self._store.final() or tip
            await self._find_place()
            if sequence != self._sequence:
                return
            if not all(map(self._store.has, known)):
                await self._stream.js.delete_stream(self._stream.layout.stream)
                raise BrokerError("The stream came from a history that is gone, so it is being rebuilt.")
        outbox = Outbox(self._store, self._stream.layout.store, mask=self._mask)
        stops = [tip]
        if self._unfinished and not self._store.descends(tip, self._unfinished):
            stops.insert(0, self._unfinished)
        for stop in stops:
            steps = await asyncio.to_thread(plan, self._store, self.place, stop)
            messages = self._messages(outbox, steps, tip)
            while window := await asyncio.to_thread(lambda: list(islice(messages, _WINDOW))):  # noqa: B023
                await self._publish(outbox, window)
            self.place = stop
        self._due.clear()
        self._due.save()
        self._unfinished, self._published = None, set()

    def _messages(self, outbox: Outbox, steps: list[Step], tip: Oid) -> Iterator[tuple[Step, AnyMessage]]:
        for step in steps:
            for message in outbox.messages(step, head=step.new == tip):
                if message.id not in self._published:
                    yield step, message

    async def _publish(self, outbox: Outbox, window: list[tuple[Step, AnyMessage]]) -> None:
        waiting: list[AnyMessage] = []
        for step, message in window:
            if isinstance(message, Order):
                if message.paths != (self._order or []):
                    await self._before_erasing(waiting)
                    await self._send([message])
                    self._erased += self._order is not None  # It replaces the one before.
                    self._order = message.paths
            elif isinstance(message, Checkpoint):
                for name in self._due.at(step.new):
                    await self._before_erasing(waiting)
                    await self._withdraw_name(outbox, step, name, set(), set())
                self._due.discard(step.new)
                for name, causes in step.causes.items():
                    self._due.add(causes, name)
                waiting.append(message.model_copy(update={"erased": self._erased}))
            elif not message.withdrawn:
                waiting.append(message)
            else:
                await self._before_erasing(waiting)
                if message.path in step.withdrawn or await self._has_versions(message.path):
                    await self._withdraw(outbox, step, message, step.causes.get(message.path, set()), set())
        await self._flush(waiting)

    async def _before_erasing(self, waiting: list[AnyMessage]) -> None:
        """Two hubs that erased at once would both lose count."""
        await self._flush(waiting)
        if (await self._stream.tally()).missing > self._erased:
            raise _Overtaken

    async def _has_versions(self, path: str) -> bool:
        last = await self._stream.last(self._stream.layout.file(path))
        return bool(last and isinstance(last.message, Event) and not last.message.withdrawn)

    async def _withdraw(
        self, outbox: Outbox, step: Step, withdrawal: Event, causes: set[Oid], done: set[str]
    ) -> None:
        """Erase a note's versions, first under the names that it had before, and say so to the sinks."""
        if withdrawal.id in self._published:
            return  # Two notes of this commit once had this name.
        done.add(withdrawal.path)
        self._due.add(causes, withdrawal.path)
        sequences = []
        async for sequence, message in self._stream.history(self._stream.layout.file(withdrawal.path)):
            if sequence > self._sequence:
                raise _Overtaken
            sequences.append(sequence)
            if isinstance(message, Event) and (was := message.previous_path) and was not in done:
                await self._withdraw_name(outbox, step, was, causes, done)
        for sequence in sequences:  # A rollup alone would leave the text in the server's files.
            await self._stream.js.delete_msg(self._stream.layout.stream, sequence)
            self._erased += 1
        await self._send_once(withdrawal)

    async def _withdraw_name(
        self, outbox: Outbox, step: Step, name: str, causes: set[Oid], done: set[str]
    ) -> None:
        """Withdraw a path that a note had before. Another note may have it now."""
        await self._withdraw(outbox, step, outbox.withdrawal(step, name), causes, done)
        if successor := outbox.restatement(step, name):
            await self._send_once(successor)

    async def _send_once(self, event: Event) -> None:
        if event.id not in self._published:
            await self._send([event])
            self._published.add(event.id)

    async def _flush(self, waiting: list[AnyMessage]) -> None:
        if any(isinstance(message, Checkpoint) for message in waiting):
            self._due.save()
        await self._send(waiting)
        waiting.clear()

    async def _send(self, messages: list[AnyMessage]) -> None:
        """Each message names the one before it, so the stream never has a gap or a repeat."""
        acknowledgements = []
        for number, message in enumerate(messages):
            payload, headers = encode(message)
            headers[api.Header.EXPECTED_LAST_SEQUENCE.value] = str(self._sequence + number)
            if isinstance(message, Order) or (isinstance(message, Event) and message.withdrawn):
                headers[api.Header.ROLLUP.value] = "sub"
            subject = self._stream.layout.subject_of(message)
            acknowledgements.append(await self._stream.js.publish_async(subject, payload, headers=headers))
        outcome = asyncio.gather(*acknowledgements, return_exceptions=True)
        for acknowledgement in acknowledgements:  # The time limit is for each, so a slow link still gets on.
            if not acknowledgement.done():
                async with asyncio.timeout(self._stream.timeout):
                    await asyncio.wait([acknowledgement])
        for result in await outcome:
            if isinstance(result, BaseException):
                raise _Overtaken if getattr(result, "err_code", None) in (10071, 10164) else result
            if result.duplicate:
                raise _Overtaken
        self._sequence += len(messages)


class _Overtaken(Exception):
    """The stream is not as this relay left it: another hub publishes to it, or it has lost messages."""
