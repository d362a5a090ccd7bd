"""One version of one note."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from hub.errors import InvalidInput
from hub.notes import frontmatter, paths

MAX_BYTES = 1024 * 1024
MAX_TOPIC = 300
MAX_TAGS = 100
MAX_TAG = 100


@dataclass(frozen=True)
class Note:
    path: str
    sha: str
    """The git blob id."""
    content: str
    """The whole file, frontmatter included."""

    @cached_property
    def fields(self) -> dict[str, frontmatter.Value]:
        return frontmatter.read(self.content)

    def field(self, key: str) -> str | None:
        """A field as one text. `topic: [draft]` is a title in brackets, not a list."""
        value = self.fields.get(key)
        if isinstance(value, list):
            return f"[{', '.join(value)}]" if value else None
        return value

    @property
    def topic(self) -> str:
        return " ".join((self.field("topic") or "")[:MAX_TOPIC].split()) or paths.stem(self.path)

    @property
    def tags(self) -> list[str]:
        value = self.fields.get("tags") or []
        tags = value.split(",") if isinstance(value, str) else value
        return [tag.strip()[:MAX_TAG] for tag in tags if tag.strip()][:MAX_TAGS]

    @property
    def updated(self) -> str | None:
        return (self.field("updated") or "")[:40] or None

    @property
    def body(self) -> str:
        return frontmatter.body(self.content)

    @cached_property
    def private(self) -> bool:
        return frontmatter.sync_setting(self.content) is False

    @property
    def expires(self) -> date | None:
        """The last day on which the note holds: `ttl` is a date, or days after `updated`."""
        ttl = self.field("ttl") or ""
        try:
            if days := re.fullmatch(r"(\d{1,5})d", ttl):
                since = self.updated or self.field("created") or ""
                return date.fromisoformat(since[:10]) + timedelta(int(days[1]))
            return date.fromisoformat(ttl[:10])
        except (ValueError, OverflowError):
            return None


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def timestamp(moment: datetime) -> str:
    """PACK's form: 2026-03-14T12:00:00.000Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidInput(
            f"{name} is over the limit of 1 MiB ({size:,} bytes).", "Split it into smaller notes."
        )


def decode(name: str, data: bytes) -> str:
    """A file's text, or the reason why it cannot be a note."""
    check_size(name, len(data))
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{name} is not UTF-8 text.", "Save it again as UTF-8.") from error
    if "\0" in text:
        raise InvalidInput(
            f"{name} holds a NUL character, so it is not UTF-8 text.", "Save it again as UTF-8."
        )
    return text


def encode(name: str, text: str) -> bytes:
    """The bytes to store, by the same rules as `decode`."""
    data = text.encode(errors="surrogatepass")
    decode(name, data)
    return data


def stamp(text: str) -> str:
    """Set `updated` to today, in notes that have a topic, as PACK does."""
    return frontmatter.set_field(text, "updated", today()) if frontmatter.read(text).get("topic") else text


def keep_private(text: str, previous: Note | None) -> str:
    """A rewrite that says nothing about `sync` does not publish a private note."""
    if previous and previous.private and frontmatter.sync_setting(text) is None:
        return frontmatter.set_field(text, "sync", False)
    return text


def whole_text(notes: Iterable[Note]) -> str:
    """PACK's rendering of the whole memory as one text. Private notes are left out."""
    return "\n\n---\n\n".join(
        f"# {note.topic[:1].upper()}{note.topic[1:]}\n\n{note.body.strip()}"
        for note in notes
        if not note.private
    )
