"""Listing notes by what their frontmatter says."""

import sqlite3
from dataclasses import dataclass
from datetime import date
from itertools import compress
from typing import Any, Literal, NamedTuple

from hub.errors import InvalidInput
from hub.notes.note import today
from hub.recall import facts, text

MOST_TAGS = 10
_BETWEEN = "\x1f"
COLUMNS = (
    "path, sha, topic, tags, updated, expires, private, type, projects, pinned, superseded, "
    "confidence, severity, files"
)


class Summary(NamedTuple):
    """A note without its text."""

    path: str
    sha: str
    topic: str
    tags: list[str]
    updated: str | None
    expired: bool
    private: bool
    type: str | None
    projects: list[str]
    pinned: bool
    superseded: bool
    confidence: float | None
    severity: str | None
    files: list[str]

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Summary":
        path, sha, topic, tags, updated, expires, private, type, projects, pinned, superseded = row[:11]
        confidence, severity, files = row[11:]
        expired = bool(expires and expires < today())
        return cls(
            path, sha, topic, unpack(tags), updated, expired, bool(private), type, unpack(projects),
            bool(pinned), bool(superseded), confidence, severity, unpack(files),
        )  # fmt: skip

    @property
    def flags(self) -> list[str]:
        states = (self.pinned, self.private, self.expired, self.superseded)
        return list(compress(("pinned", "private", "expired", "superseded"), states))

    @property
    def title(self) -> str:
        return f"{self.topic} ({') ('.join(flags)})" if (flags := self.flags) else self.topic

    def result(self) -> dict[str, object]:
        """PACK's result keys, and ours where they say something."""
        result: dict[str, object] = {"path": self.path, "topic": self.topic, "tags": self.tags}
        if self.updated:
            result["updated"] = self.updated
        if self.type:
            result["type"] = self.type
        if self.projects:
            result["project"] = ", ".join(self.projects)[:300]
        return result | dict.fromkeys(self.flags, True)


def pack(items: list[str]) -> str:
    """A list as one column, in which `instr` finds a whole item."""
    return _BETWEEN.join(["", *(item.replace(_BETWEEN, "") for item in items), ""]) if items else ""


def unpack(column: str) -> list[str]:
    return column.split(_BETWEEN)[1:-1] if column else []


@dataclass(frozen=True)
class Filter:
    tag: str | None = None
    topic: str | None = None
    dir: str | None = None
    type: str | None = None
    since: str | None = None
    until: str | None = None
    projects: tuple[str, ...] | None = None
    """Only notes that carry one of these names, which `project.names` finds. "" stands for global notes."""
    private: bool = True
    """False leaves private notes out."""
    retired: bool = False
    """True lets in superseded notes and expired typed ones."""
    expired: bool = True
    """False also leaves out plain notes past their `ttl`, which are otherwise only flagged."""
    flag: Literal["pinned", "private"] | None = None

    def where(self) -> tuple[str, list[str]]:
        """An SQL condition on `notes`, and its parameters."""
        conditions = ["1"]
        values: list[str] = []

        def require(condition: str, *given: str) -> None:
            conditions.append(condition)
            values.extend(value.encode(errors="replace").decode() for value in given)

        if self.tag:
            require("instr(folded_tags, ?)", pack([text.fold_tag(self.tag)]))
        if self.topic:
            require("instr(folded_topic, ?)", text.fold(self.topic))
        if (folder := (self.dir or "").removeprefix("./").strip("/")) not in ("", "."):
            require("path >= ? AND path < ?", f"{folder}/", f"{folder}0")  # "0" is the character after "/".
        if self.type:
            require("coalesce(type, 'note') = ?", facts.type_name(self.type))
        if self.since:
            require("day >= ?", _day("since", self.since))
        if self.until:
            require("day <= ?", _day("until", self.until))
        if self.projects is not None:
            tests = ["instr(projects, ?)" if name else "projects = ''" for name in self.projects]
            require(f"({' OR '.join(tests) or 0})", *(pack([name]) for name in self.projects if name))
        if self.flag:
            require(self.flag)
        if not self.private:
            require("NOT private")
        if not self.retired:
            require("NOT superseded AND (type IS NULL OR expires IS NULL OR expires >= ?)", today())
        if not self.expired:
            require("(expires IS NULL OR expires >= ?)", today())
        return " AND ".join(conditions), values


def _day(name: str, given: str) -> str:
    try:
        return date.fromisoformat(given[:10]).isoformat()
    except ValueError:
        raise InvalidInput(f"`{name}` is not a date.", "Write it like 2026-03-14.") from None


@dataclass(frozen=True)
class Listing:
    notes: list[Summary]
    total: int


def list_notes(db: sqlite3.Connection, only: Filter, offset: int, limit: int | None) -> Listing:
    where, values = only.where()
    rows = db.execute(
        f"SELECT {COLUMNS} FROM notes WHERE {where} ORDER BY path LIMIT ? OFFSET ?",
        (*values, -1 if limit is None else limit, offset),
    ).fetchall()
    (total,) = db.execute(f"SELECT count(*) FROM notes WHERE {where}", values).fetchone()
    return Listing([Summary.from_row(row) for row in rows], total)


def newest(
    db: sqlite3.Connection, only: Filter, limit: int, condition: str = "1", *given: str
) -> list[Summary]:
    """The latest notes that pass the filter and an SQL condition of the caller's own."""
    where, values = only.where()
    select = f"SELECT {COLUMNS} FROM notes WHERE ({condition}) AND {where} ORDER BY day DESC, id DESC LIMIT ?"
    return [Summary.from_row(row) for row in db.execute(select, (*given, *values, limit))]


def count_folders(db: sqlite3.Connection) -> dict[str, int]:
    """How many notes each top folder holds, largest first."""
    query = "SELECT substr(path, 1, instr(path, '/')), count(*) FROM notes GROUP BY 1 ORDER BY 2 DESC"
    return {folder or "./": count for folder, count in db.execute(query)}


def paths_with(db: sqlite3.Connection, part: str) -> list[str]:
    return [
        path for (path,) in db.execute("SELECT path FROM notes WHERE instr(path, ?) ORDER BY path", (part,))
    ]


def project_names(db: sqlite3.Connection) -> set[str]:
    rows = db.execute("SELECT DISTINCT projects FROM notes WHERE projects > ''")
    return {name for (column,) in rows for name in unpack(column)}
