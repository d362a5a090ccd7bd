"""The messages on the stream, and their form on the wire."""

import hashlib
import lzma
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer
from pydantic_core import from_json

from hub.errors import BrokerError
from hub.notes.note import timestamp

VERSION = 2
PLAIN_LIMIT = 900_000
"""Larger events are packed, to fit a stock server's 1 MB payload limit."""
PACKED = "application/vnd.memstream.packed"


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    version: Literal[2] = 2
    """Readers ignore fields that they do not know, and stop at a higher version."""
    id: str
    """The same on every repeat."""
    store: str
    """The memory that this belongs to."""
    commit: str
    timestamp: datetime
    """When the commit was made."""

    @field_serializer("timestamp", when_used="json")
    def _as_pack_writes_it(self, moment: datetime) -> str:
        return timestamp(moment)


class Event(Message):
    """One change to one synced note."""

    event: Literal["memory_update"] = "memory_update"
    op: Literal["create", "update", "delete"]
    path: str
    previous_path: str | None = None
    """On a create that is a rename. A delete of that path follows in the same commit."""
    content: str | None = None
    """The whole file, with frontmatter. Null on a delete."""
    sha: str | None = None
    """The git blob id of this version."""
    previous_sha: str | None = None
    topic: str | None = None
    tags: list[str] = Field(default_factory=list)
    message: str = ""
    author: str = ""
    """The MCP client's name, or git's author."""
    origin: str = ""
    """agent, cli, hand-edit or import."""
    repo: str | None = None
    """owner/name of the remote."""
    commit_url: str | None = None
    withdrawn: bool = False
    """On a delete: the note turned private, so every kept version of this path must go too."""


class Checkpoint(Message):
    """Follows the events of each commit."""

    event: Literal["checkpoint"] = "checkpoint"
    head: bool
    """Whether this was the newest final commit when it was published. Mirrors render only then."""
    erased: int = 0
    """How many earlier messages were removed on purpose. A stream that lacks more has lost some."""
    repo: str | None = None
    commit_url: str | None = None


class Order(Message):
    """The order of files that the user chose. Only the latest is kept."""

    event: Literal["order"] = "order"
    paths: list[str]


AnyMessage = Event | Checkpoint | Order
_KINDS: dict[str, type[AnyMessage]] = {"checkpoint": Checkpoint, "order": Order}


def make_id(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]


def encode(message: AnyMessage) -> tuple[bytes, dict[str, str]]:
    """The payload and its CloudEvents headers. No header holds a user's text."""
    payload, media_type = message.model_dump_json().encode(), "application/json"
    if len(payload) > PLAIN_LIMIT and isinstance(message, Event):
        # The content goes in raw: JSON's escapes could keep it over the limit even when compressed.
        parts = (message.model_dump_json(exclude={"content"}), message.content or "")
        payload, media_type = lzma.compress("\n".join(parts).encode(), preset=1), PACKED
    return payload, {
        "Nats-Msg-Id": message.id,
        "ce-specversion": "1.0",
        "ce-id": message.id,
        "ce-source": f"/memstream/{message.store}",
        "ce-type": message.event,
        "ce-time": timestamp(message.timestamp),
        "ce-datacontenttype": media_type,
    }


def decode(subject: str, payload: bytes) -> AnyMessage:
    content = None
    if payload.startswith(b"\xfd7zXZ"):
        payload, _, content = lzma.decompress(payload).partition(b"\n")
    try:
        message = _KINDS.get(subject.rpartition(".")[2], Event).model_validate_json(payload)
    except ValidationError as error:
        if any(problem["loc"] == ("version",) for problem in error.errors()):
            version = from_json(payload)["version"]
            raise BrokerError(
                f"The stream holds a message of version {version}, and this memstream reads version {VERSION}.",
                "Upgrade memstream here.",
            ) from None
        raise BrokerError(
            f"{subject} holds a message that memstream did not publish.", "Delete it."
        ) from None
    return message if content is None else message.model_copy(update={"content": content.decode()})
