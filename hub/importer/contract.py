"""What a source is: a pydantic model of its settings, with one method that yields records."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from hub.errors import MemstreamError
from hub.recall import facts

NoteType = facts.Type


class SourceError(MemstreamError):
    """The source as a whole cannot be read. For one unreadable record, yield `Bad`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One memory. The importer chooses its path and writes its frontmatter."""

    id: str
    text: str
    where: str = field(default="", repr=False)
    """How a person finds it in the source, such as `line 12`."""
    within: str = ""
    """What the id is unique in, if not in the whole source."""
    title: str = ""
    """By default, the start of the text."""
    type: NoteType = "note"
    tags: Sequence[str] = ()
    projects: Sequence[str] = ()
    """Absolute paths where they are known, else folder names. With none, it holds everywhere."""
    checkout: str = ""
    """What tells two projects of one name apart, where their paths are not known."""
    created: str | None = None
    updated: str | None = None
    expires: str | None = None
    """Like the other two, ISO 8601."""
    private: bool = False
    pinned: bool = False
    confidence: float | None = None
    severity: str | None = None
    files: Sequence[str] = ()
    extra: Mapping[str, object] = field(default_factory=dict)
    """More frontmatter, as JSON values."""
    stale: str = ""
    """Why it is not worth a new note. One that it already has is still kept up to date."""


@dataclass(frozen=True, slots=True)
class File:
    """A note that is markdown already, and keeps its path and its bytes."""

    path: str
    data: bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Removed:
    """The source says that this record no longer holds, so its note goes."""

    id: str
    why: str
    where: str = ""
    within: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class LeftOut:
    """Passed over on purpose. A note that it already has stays."""

    where: str
    why: str
    id: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Bad:
    """Unreadable. `why` must not quote the record, because it goes into logs and `status`."""

    where: str
    why: str
    id: str = ""
    unfinished: bool = False
    """Its writer may be in the middle of it, which is no fault while the source is followed."""


Item = Record | File | Removed | LeftOut | Bad


def _absolute(path: Path) -> Path:
    if not path.expanduser().is_absolute():
        raise ValueError("must start with / or ~")
    return path.expanduser()


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
"""For settings: a relative path would mean another place in each process."""


class Source(BaseModel):
    """The fields are the settings of its `[sources.NAME]` table."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True)

    into: str | None = None
    """The folder for its notes. By default, records go under the source's type and files keep their paths."""

    poll_seconds: ClassVar[float] = 0.2
    """How often a follower asks for `version`."""

    _clone: Path | None = None

    def is_own_store(self, path: str | Path) -> bool:
        """Whether this is in the memory being imported into, which would feed on itself without end."""
        return self._clone is not None and Path(path).resolve().is_relative_to(self._clone)

    def read(self) -> Iterator[Item]:
        """Everything that the source holds now, changed or not. It must only read."""
        raise NotImplementedError

    def version(self) -> str | None:
        """Optional: something cheap that changes when the records do. With None, a follower reads each minute."""
        return None

    def identity(self) -> str:
        """Optional: which collection this is, if another of the same type may use the same ids or paths."""
        return ""

    def total(self) -> int | None:
        """Optional: how many items the `read` in progress yields, once it has yielded one."""
        return None

    def remarks(self) -> list[str]:
        """Optional: what the user should know about how the last `read` understood the source."""
        return []

    def close(self) -> None:
        """Let go of connections. The source may be used again afterwards."""
