"""What differs on a cluster: copies on several nodes, and elections. `replicas = 0` stands for the default."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js import JetStreamContext

from hub.errors import BrokerError

T = TypeVar("T")

_ELECTION_SECONDS = 15
_PLACING_SECONDS = (0.3, 0.3, 0.3, 0.3, 0.5, 0.5, 1, 1)
_UNAVAILABLE = 10008


def is_clustered(client: Client) -> bool:
    return bool(client._server_info.get("cluster"))  # nats-py has no public way to ask.


def default_replicas(client: Client) -> int:
    return 3 if is_clustered(client) else 1


async def wait_for_leaders(client: Client, *streams: str) -> None:
    """Return as soon as a cluster, and those of these streams that exist, can answer."""
    if not is_clustered(client):
        return
    deadline = time.monotonic() + _ELECTION_SECONDS
    for subject in ("NAMES", *(f"INFO.{stream}" for stream in streams)):
        while not await _answers(client, f"$JS.API.STREAM.{subject}"):
            if time.monotonic() > deadline:
                raise BrokerError("The NATS cluster has no leader.", "Check that most of its nodes run.")
            await asyncio.sleep(0.1)


async def _answers(client: Client, subject: str) -> bool:
    try:
        reply = json.loads((await client.request(subject, b"{}", timeout=1)).data)
    except (TimeoutError, NoRespondersError):
        return False
    is_leaderless = "cluster" in reply and not reply["cluster"].get("leader")
    return not is_leaderless and reply.get("error", {}).get("err_code") != _UNAVAILABLE


async def on_a_live_node(client: Client, make_consumer: Callable[[], Awaitable[T]]) -> T:
    """For minutes after a node dies, a cluster still gives it new consumers, and then nobody answers."""
    for seconds in _PLACING_SECONDS if is_clustered(client) else ():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await make_consumer()
    return await make_consumer()


async def replicate(js: JetStreamContext, stream: str, replicas: int) -> None:
    """Apply the user's setting to a stream that exists. With no setting, it stays as its operator left it."""
    if replicas and (config := (await js.stream_info(stream)).config).num_replicas != replicas:
        await js.update_stream(config, num_replicas=replicas)
