"""The archive's format: where an event goes, and what its object holds.

    PREFIX/v1/STORE/projects/atlas.md-HASH/20260314T120000Z-update-ID-SHA.json

All versions of a note share a folder, so that a note that turns private is erased without reading the rest.
"""

import hashlib
import re
from datetime import UTC
from typing import NamedTuple

from hub.sink import Event

FORMAT = "v1"

_KEY = re.compile(
    r"(?P<store>[^/]+)/.+-[0-9a-f]{16}/\d{8}T\d{6}Z-(?P<op>create|update|delete)-\w+-(?P<sha>\w+)\.json"
)


class Archived(Event):
    archived: int = 0
    """Microseconds since 1970, rising from commit to commit. It orders commits of the same second."""

    @property
    def order(self) -> tuple[float, int]:
        return self.timestamp.timestamp(), self.archived

    def holds(self, event: Event) -> bool:
        """Links and messages are left out: they may differ on a stream that was rebuilt."""
        essentials = {"id", "commit", "op", "path", "sha", "content"}
        return self.model_dump(include=essentials) == event.model_dump(include=essentials)


class KeyParts(NamedTuple):
    store: str
    op: str
    sha: str


def folder(path: str) -> str:
    """Readable, in characters that every store and proxy passes on unchanged. The hash keeps it unique."""
    readable = re.sub(r"[^A-Za-z0-9_./-]+|(?<![^/])\.|\.(?=/)", "_", path[:200])
    return f"{readable}-{hashlib.sha256(path.encode()).hexdigest()[:16]}/"


def name(event: Event) -> str:
    moment, sha = event.timestamp.astimezone(UTC), event.sha or event.previous_sha or "none"
    return f"{moment:%Y%m%dT%H%M%SZ}-{event.op}-{event.id}-{sha[:12]}.json"


def parse(root: str, key: str) -> KeyParts | None:
    """None for an object that memstream did not name."""
    match = _KEY.fullmatch(key.removeprefix(root))
    return match and KeyParts(**match.groupdict())
