"""What is kept about each sink in the store's key-value bucket, under keys that start with its name."""

import time
from contextlib import suppress
from typing import Any, Literal, Self, TypeVar

from nats.errors import Error as NatsError
from nats.js.errors import KeyNotFoundError, NotFoundError
from nats.js.kv import KeyValue
from pydantic import BaseModel, Field, RootModel
from pydantic_core import from_json, to_json

from hub.delivery.contract import State
from hub.errors import BrokerError, InvalidInput
from hub.stream.layout import digest
from hub.stream.reader import Stream
from hub.stream.replicas import on_a_live_node

M = TypeVar("M", bound=BaseModel)

WAKE = b"wake"
GIVE_WAY = b"give way"


class Place(BaseModel):
    """How far a sink has got. The commit holds on any stream; the numbers are a shortcut on this one."""

    commit: str | None = None
    """The last commit that is delivered in full. None is the beginning of history."""
    time: float = 0
    """That commit's time, for when history has been rewritten and the commit is gone."""
    checkpoint: int = 0
    sequence: int = 0
    message_id: str = ""
    target: str = ""
    refusals: int = 0
    """How many events in a row have been refused."""


class Control(BaseModel):
    """The operator's wishes."""

    paused: bool = False
    skip: str | None = None
    """The id of an event to park instead of trying it again."""


class DeadLetter(BaseModel):
    """Only a reference: the text stays on the stream, and leaves with it if the note turns private."""

    id: str
    sink: str
    path: str
    op: str
    commit: str
    cause: str
    parked_at: float = Field(default_factory=time.time)
    retry: bool = False


class Pulse(BaseModel):
    """A runner's lease and its live state in one record, renewed every few seconds."""

    holder: str
    host: str
    type: str
    shape: Literal["feed", "mirror"]
    target: str = ""
    """A digest."""
    dedicated: bool = False
    """It is a process of its own, not part of a hub."""
    state: Literal[
        "starting", "idle", "delivering", "replaying", "retrying", "blocked", "paused", "standby", "stopped"
    ] = "starting"
    cause: str = ""
    fix: str = ""
    event_id: str | None = None
    """The event that it is stuck on."""
    failed_at: float = 0
    attempts: dict[str, int] = Field(default_factory=dict)
    """By outcome, since this runner started: delivered, retry, blocked, refused."""
    differing: dict[str, str] = Field(default_factory=dict)
    """For a mirror, the paths that the target would not take, and why."""
    heartbeat: float = 0


async def open_bucket(stream: Stream) -> KeyValue:
    try:
        return await stream.js.key_value(stream.layout.bucket)
    except NotFoundError as error:
        raise BrokerError(
            "The broker does not hold this store yet.", "Start its hub: `memstream up`."
        ) from error


async def load_keys(bucket: KeyValue, pattern: str) -> dict[str, bytes]:
    return {key: value for key, value in (await load_entries(bucket, pattern)).items() if value is not None}


async def load_entries(bucket: KeyValue, pattern: str) -> dict[str, bytes | None]:
    """None is a key that was deleted."""
    watcher: Any = await on_a_live_node(bucket._js._nc, lambda: bucket.watch(pattern, inactive_threshold=10))
    subscription, found = watcher._sub, {}
    try:
        entry = await watcher.updates(timeout=30)
        # nats-py takes a bucket for empty when the server has sent every key and none has arrived yet.
        if entry is None and (await subscription.consumer_info()).delivered.consumer_seq:
            entry = await watcher.updates(timeout=30)
        while entry:
            found[entry.key] = None if entry.operation else entry.value
            entry = entry.delta and await watcher.updates(timeout=30)
    finally:
        with suppress(NatsError):
            await watcher.stop()
            # It leaves the consumer behind too, and a server allows only so many.
            await subscription._conn.publish(
                f"$JS.API.CONSUMER.DELETE.{subscription._stream}.{subscription._consumer}"
            )
    return found


async def pulses(bucket: KeyValue) -> dict[str, Pulse]:
    """Of every sink that has run against this store, here or elsewhere."""
    stored = await load_keys(bucket, "*.pulse")
    return {key.split(".")[0]: Pulse.model_validate_json(stored[key]) for key in sorted(stored)}


def bookmark_key(target: str) -> str:
    """Where an unfinished replay into this target is noted."""
    return f"replay.{digest(target)}"


class Records:
    def __init__(self, stream: Stream, bucket: KeyValue, name: str) -> None:
        self.stream = stream
        self.bucket = bucket
        self.name = name

    @classmethod
    async def open(cls, stream: Stream, name: str) -> Self:
        return cls(stream, await open_bucket(stream), name)

    async def get(self, key: str, model: type[M]) -> M | None:
        try:
            return model.model_validate_json((await self.bucket.get(f"{self.name}.{key}")).value or b"")
        except KeyNotFoundError:
            return None

    async def has(self, key: str) -> bool:
        return await self.get(key, RootModel[Any]) is not None

    async def put(self, key: str, value: Any) -> None:
        """Store anything that is JSON or a model. None removes the key."""
        if value is None:
            await self.bucket.delete(f"{self.name}.{key}")
        else:
            await self.bucket.put(f"{self.name}.{key}", to_json(value))

    async def state(self, kind: str, target: str) -> State:
        return await self.state_at(f"{kind}.{digest(target)}")

    async def state_at(self, prefix: str) -> State:
        stored = await load_keys(self.bucket, f"{self.name}.{prefix}.*")

        async def save(key: str, value: Any) -> None:
            await self.put(f"{prefix}.{digest(key)}", None if value is None else [key, value])

        return State(dict(from_json(pair) for pair in stored.values()), save)

    async def dead_letters(self) -> list[DeadLetter]:
        stored = await load_keys(self.bucket, f"{self.name}.dead.*")
        return sorted(
            map(DeadLetter.model_validate_json, stored.values()), key=lambda letter: letter.parked_at
        )

    async def forget(self, pattern: str = ">") -> None:
        """Remove this sink's records: all of them, or those that match."""
        for key in await load_keys(self.bucket, f"{self.name}.{pattern}"):
            await self.bucket.delete(key)

    async def require_type(self, kind: str) -> None:
        """A different sink under this name would move the place of the first past events that it never got."""
        if (pulse := await self.get("pulse", Pulse)) and pulse.type != kind:
            raise InvalidInput(
                f"The name {self.name} belongs to a sink of type {pulse.type}.",
                f"Choose another --name, or forget that sink with `memstream sink remove {self.name}`.",
            )

    async def ask_runner(self, request: bytes = b"", timeout: float = 1) -> Pulse | None:
        """The running runner's state. WAKE also makes it read its controls and try again now."""
        try:
            reply = await self.stream.client.request(self.stream.layout.runner(self.name), request, timeout)
        except NatsError:
            return None
        return Pulse.model_validate_json(reply.data)
