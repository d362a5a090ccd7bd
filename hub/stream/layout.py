"""The names that one store uses on a broker."""

import hashlib
from dataclasses import dataclass

from hub.stream.event import AnyMessage, Event

STREAM_PREFIX = "MEMSTREAM_"
FORMAT = 1


def digest(text: str) -> str:
    """Any text as a token that is safe in a subject or a key."""
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Layout:
    store: str

    @property
    def stream(self) -> str:
        return STREAM_PREFIX + self.store

    @property
    def bucket(self) -> str:
        """The key-value bucket with each sink's place, state and dead letters."""
        return f"memstream_{self.store}"

    @property
    def bucket_stream(self) -> str:
        return f"KV_{self.bucket}"

    @property
    def everything(self) -> str:
        return f"memstream.{self.store}.>"

    @property
    def files(self) -> str:
        return f"memstream.{self.store}.file.*"

    @property
    def checkpoint(self) -> str:
        return f"memstream.{self.store}.checkpoint"

    @property
    def order(self) -> str:
        return f"memstream.{self.store}.order"

    def file(self, path: str) -> str:
        return f"memstream.{self.store}.file.{digest(path)}"

    def subject_of(self, message: AnyMessage) -> str:
        return (
            self.file(message.path)
            if isinstance(message, Event)
            else f"memstream.{self.store}.{message.event}"
        )

    def runner(self, sink: str) -> str:
        """Where a sink's running runner answers. Outside the stream's subjects."""
        return f"memstream-runner.{self.store}.{sink}"
