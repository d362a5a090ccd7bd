"""Watching events go by, with no place to keep: for `tail` and the like."""

import asyncio
from collections import deque
from collections.abc import Callable

from hub.errors import BrokerError
from hub.stream.broker import Broker
from hub.stream.event import Event, decode
from hub.stream.layout import Layout
from hub.stream.reader import Stream


async def recent_start(stream: Stream, count: int | None, wanted: Callable[[Event], bool]) -> int:
    """The sequence number from which the last `count` wanted events follow. None is all of them."""
    end = await stream.last_sequence()
    if count is None or count == 0:
        return 1 if count is None else end + 1
    span = 4 * count
    while True:
        start, found = max(1, end - span), deque[int](maxlen=count)
        async for sequence, message in stream.scan(start, stream.layout.files):
            if isinstance(message, Event) and wanted(message):
                found.append(sequence)
        if len(found) == count or start == 1:
            return found[0] if found else end + 1
        span *= 8


def _security(broker: Broker) -> object:
    from faststream.nats import security

    if credentials := broker.credentials():
        return security.NatsCredentials(credentials, ssl_context=broker.tls())
    if broker.user:
        return security.NatsUserPassword(broker.user, broker.password, ssl_context=broker.tls())
    if broker.token:
        return security.NatsToken(broker.token, ssl_context=broker.tls())
    return security.NatsSecurity(ssl_context=broker.tls())


async def watch(broker: Broker, layout: Layout, start: int, show: Callable[[Event], None]) -> None:
    """Call `show` with each event from `start` on, until cancelled or until either fails."""
    from faststream.nats import DeliverPolicy, JStream, NatsBroker, NatsMessage
    from nats.js.api import ConsumerConfig

    options = broker.options()
    options |= {"security": _security(broker), "logger": None, "graceful_timeout": 0}
    async with NatsBroker(options.pop("servers"), **options) as faststream:
        failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        @faststream.subscriber(
            layout.files,
            stream=JStream(layout.stream, declare=False),
            ordered_consumer=True,
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            config=ConsumerConfig(opt_start_seq=start),
        )
        async def on_event(message: NatsMessage) -> None:
            try:
                event = decode(message.raw_message.subject, message.body)
                assert isinstance(event, Event)
                show(event)
            except (BrokerError, OSError) as error:  # FastStream would swallow it, and a closed pipe with it.
                if not failed.done():
                    failed.set_exception(error)

        await faststream.start()
        await failed
