"""What a sink is: a pydantic model of its settings, with one method."""

import fnmatch
import inspect
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, PositiveFloat, PrivateAttr, SecretStr, field_validator

from hub.delivery.threads import in_thread
from hub.notes.note import Note
from hub.stream.event import Checkpoint, Event

Save = Callable[[str, Any], Awaitable[None]]


class State:
    """A small JSON key-value store that belongs to one sink and one target, and outlives restarts."""

    def __init__(self, values: dict[str, Any] | None = None, save: Save | None = None) -> None:
        self._values = values or {}
        self._save = save

    def get(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def items(self) -> list[tuple[str, Any]]:
        return list(self._values.items())

    async def set(self, key: str, value: Any) -> None:
        """Store a value durably. None removes the key."""
        if self._save:
            await self._save(key, value)
        if value is None:
            self._values.pop(key, None)
        else:
            self._values[key] = value


@dataclass
class Drift:
    """How a target differs from what it should hold, as paths."""

    missing: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    extra: list[str] = field(default_factory=list)


class Sink(BaseModel):
    """Subclass `Feed` or `Mirror`. The fields are the settings of its `[sinks.NAME]` table."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True)

    include: list[str] = []
    """Only paths that match one of these patterns, such as `projects/**`."""
    exclude: list[str] = []
    """No paths that match one of these patterns."""
    tags: list[str] = []
    """Only notes with one of these tags."""
    rate: PositiveFloat | None = None
    """At most this many deliveries a second."""

    target_setting: ClassVar[str | None] = None
    """The setting that `replay --to` replaces, such as `page`."""
    target_bound: ClassVar[tuple[str, ...]] = ("overwrite",)
    """The settings that hold for the configured target alone, and that `replay --to` leaves behind."""
    asks: ClassVar[tuple[str, ...]] = ()
    """The optional settings that `sink add` asks a person for, after the required ones."""

    _state: State = PrivateAttr(default_factory=State)
    _worker: ThreadPoolExecutor = PrivateAttr(default_factory=lambda: ThreadPoolExecutor(1))
    _made_from: "tuple[type[Sink], Mapping[str, Any]] | None" = PrivateAttr(default=None)

    @field_validator("include", "exclude")
    @classmethod
    def _one_pattern_each(cls, patterns: list[str]) -> list[str]:
        """Taken literally, these would quietly let through what was meant to stay out."""
        if any("," in pattern or pattern.startswith("!") for pattern in patterns):
            raise ValueError("give each pattern by itself, with no `,` or leading `!`; `?` matches those")
        return patterns

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """A plain `def` in place of an async method runs in a thread."""
        for name in ("open", "close", "check", "verify", "deliver", "deliver_batch", "apply"):
            method = getattr(cls, name, None)
            if inspect.isfunction(method) and not inspect.iscoroutinefunction(method):
                setattr(cls, name, in_thread(method))

    @classmethod
    def configure(cls, settings: Mapping[str, Any]) -> "Sink":
        """Make the sink. Override this where the settings decide between a feed and a mirror."""
        return cls.model_validate(settings)

    @property
    def state(self) -> State:
        return self._state

    def target(self) -> str:
        """What names the place written to. When it changes, a mirror or an archive starts afresh."""
        value = getattr(self, self.target_setting) if self.target_setting else ""
        if isinstance(value, Path):  # From another folder, the same words name another place.
            return os.path.abspath(value.expanduser())
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    async def open(self) -> None:
        """Called before the first delivery. It may fail as a delivery does."""

    async def close(self) -> None:
        """Called after the last delivery, if `open` succeeded."""

    async def check(self) -> None:
        """Optional: raise a failure unless the settings lead to a usable target. Changes nothing there."""

    async def verify(self, expected: "View | Sequence[Event]") -> Drift | None:
        """Optional: read the target back. A mirror gets a view, and an archive all its events.

        What it reports must be mended by delivering those paths again, as changed or removed.
        None means that this target cannot be read back.
        """
        return None

    def estimate(self, work: "View | Sequence[Event]") -> tuple[int, float]:
        """The requests and seconds that delivering this would take, for `replay --dry-run`."""
        requests = 1 if isinstance(work, View) else len(work)
        return requests, requests / self.rate if self.rate else 0

    def selects(self, path: str, tags: Iterable[str] | None) -> bool:
        """Whether the filters let a note through. With None for tags, only the path counts."""
        if self.include and not _globs(*self.include).fullmatch(path):
            return False
        if self.exclude and _globs(*self.exclude).fullmatch(path):
            return False
        return not self.tags or tags is None or not _tag_set(self.tags).isdisjoint(_tag_set(tags))


class Feed(Sink):
    """Gets each event, in order, at least once."""

    archive: ClassVar[bool] = False
    """Start from the beginning of history instead of now."""
    batch_size: ClassVar[int] = 1
    """Over 1, `deliver_batch` gets up to this many events at once."""
    linger: ClassVar[float] = 0
    """Seconds of quiet to wait for, so that a burst becomes one batch."""

    def wants(self, event: Event) -> bool:
        """Override this to pass over events that mean nothing to the target."""
        return True

    async def deliver(self, event: Event) -> None:
        raise NotImplementedError

    async def deliver_batch(self, events: Sequence[Event]) -> None:
        """If this raises `Refused`, the runner finds the culprit by sending the events one at a time."""
        for event in events:
            await self.deliver(event)


@dataclass
class View:
    """The synced notes at one commit, and how they differ from what the mirror last delivered."""

    notes: Mapping[str, Note]
    """By path, in the order of the whole memory."""
    changed: Sequence[str]
    """New or different. On a first delivery, every path."""
    removed: Sequence[str]
    renamed: Mapping[str, str]
    """The old path, which is in `removed`, of a new one, which is in `changed`."""
    checkpoint: Checkpoint
    last_event: Event | None = None
    """The newest change behind this view, if it is known."""
    refused: dict[str, str] = field(default_factory=dict)
    on_done: Callable[[str], Awaitable[None]] | None = None

    async def done(self, path: str) -> None:
        """Optional, for long jobs: this changed or removed path is delivered, so a retry may leave it out.

        It also moves the progress bar of a replay.
        """
        if self.on_done:
            await self.on_done(path)

    def refuse(self, path: str, cause: str) -> None:
        """The target cannot hold this note. `status` says so, and the next view offers it again."""
        self.refused[path] = cause


class Mirror(Sink):
    """Makes a target show the current notes. A burst of changes becomes one call."""

    settle: ClassVar[float] = 0.1
    """Seconds of quiet to wait for. In a long burst, a call comes after ten times this."""

    async def apply(self, view: View) -> None:
        """Must be safe to repeat, and to interrupt at any point."""
        raise NotImplementedError


def takes(feed: Feed, event: Event) -> bool:
    """A withdrawal has no tags. An archive gets each one, since its filters may once have been wider."""
    if event.withdrawn and feed.archive:
        return True
    return feed.selects(event.path, None if event.withdrawn else event.tags) and feed.wants(event)


async def send(feed: Feed, events: Sequence[Event]) -> None:
    singly = feed.batch_size == 1 and type(feed).deliver is not Feed.deliver
    await (feed.deliver(events[0]) if singly else feed.deliver_batch(events))


def _tag_set(tags: Iterable[str]) -> set[str]:
    return {tag.casefold().removeprefix("#") for tag in tags}


_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _glob_part(part: str) -> str:
    if part.startswith("["):  # A choice of letters, or the brackets in a name.
        return f"(?:{re.escape(part)}|{fnmatch.translate(part)[:-2]})"
    return _GLOB_PARTS.get(part) or re.escape(part)


@cache
def _globs(*patterns: str) -> re.Pattern[str]:
    """As in .gitignore: a folder covers what is in it, and a pattern with no slash matches at any depth."""
    choices = []
    for pattern in patterns:
        anywhere = "" if "/" in pattern.rstrip("/") else "**/"
        parts = re.split(
            r"(\*\*/|\*\*|\*|\?|\[[^\[\]/]+\])", anywhere + pattern.removeprefix("./").strip("/")
        )
        choices.append("".join(map(_glob_part, parts)))
    return re.compile(f"(?:{'|'.join(choices)})(?:/.*)?", re.IGNORECASE)
