"""The one runner. It needs only a broker, so it is the same inside the hub and on any other machine."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from hub.delivery.attempts import Attempts
from hub.delivery.contract import Feed, Mirror, Sink
from hub.delivery.feed import FeedRunner
from hub.delivery.lease import Lease
from hub.delivery.mirror import MirrorRunner
from hub.delivery.place import at_checkpoint, locate
from hub.delivery.records import Place, Pulse, Records
from hub.errors import describe
from hub.stream.broker import Broker
from hub.stream.layout import digest
from hub.stream.reader import Stream

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, name: str, sink: Sink, *, kind: str, start: Place | None = None) -> None:
        """`start` is where a feed that has never run begins. By default that is the stream's end."""
        self.name = name
        self._sink = sink
        self._kind = kind
        self._start = start
        self.error = ""
        """Why it is not connected, if it is not."""

    async def run_forever(self, broker: Callable[[], Broker], store: str | None) -> None:
        """Run until cancelled, through any failure of the broker."""
        while True:
            try:
                async with broker().connect() as client:
                    await self._run(await Records.open(await Stream.find(client, store), self.name))
            except Exception as error:
                if describe(error) != self.error:
                    log.warning(
                        "Sink %s is waiting: %s", self.name, describe(error), extra={"sink": self.name}
                    )
                self.error = describe(error)
            await asyncio.sleep(1)

    async def _run(self, records: Records) -> None:
        shape: Literal["feed", "mirror"] = "feed" if isinstance(self._sink, Feed) else "mirror"
        pulse = Pulse(holder=os.urandom(8).hex(), host=socket.gethostname(), type=self._kind, shape=shape)
        attempts = Attempts(records, pulse, self._sink.rate)
        lease = Lease(records, pulse, attempts.wake)
        await lease.take()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(lease.keep())
                await self._deliver(records, attempts)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            await lease.release()

    async def _deliver(self, records: Records, attempts: Attempts) -> None:
        sink = self._sink
        runner: FeedRunner | MirrorRunner
        if isinstance(sink, Feed):
            runner = FeedRunner(sink, records, attempts, await self._find_place(records, sink))
        else:
            assert isinstance(sink, Mirror)
            await records.put(
                "place", None
            )  # Until it has compared, nothing says that the target is current.
            runner = MirrorRunner(sink, records, attempts)
        sink._state = await records.state("state", sink.target())
        await attempts.persist(sink.open)
        self.error = ""
        try:
            await runner.run()
        finally:
            with suppress(Exception):
                await sink.close()

    async def _find_place(self, records: Records, feed: Feed) -> Place:
        while not (head := await records.stream.head()):  # The stream is being built.
            await asyncio.sleep(0.1)
        target = digest(feed.target())
        place = await records.get("place", Place)
        if feed.archive and (place is None or place.target != target):
            place = Place(target=target)
        place = await locate(records.stream, place or self._start or at_checkpoint(*head, target))
        await records.put("place", place)
        return place
