"""Listing notes by what their frontmatter says."""

import json
import sqlite3
from dataclasses import dataclass

from hub.notes.note import today
from hub.recall import text

COLUMNS = "path, sha, topic, tags, updated, expires, private"


@dataclass(frozen=True)
class Summary:
    """A note without its text."""

    path: str
    sha: str
    topic: str
    tags: list[str]
    updated: str | None
    expired: bool
    private: bool

    @classmethod
    def from_row(cls, row: tuple[str, str, str, str, str | None, str | None, int]) -> "Summary":
        path, sha, topic, tags, updated, expires, private = row
        return cls(
            path, sha, topic, json.loads(tags), updated, bool(expires and expires < today()), bool(private)
        )


@dataclass(frozen=True)
class Filter:
    tag: str | None = None
    topic: str | None = None
    dir: str | None = None

    def where(self) -> tuple[str, list[str]]:
        """An SQL condition on `notes`, and its parameters."""
        conditions, values = ["1"], []
        if self.tag:
            conditions.append("instr(folded_tags, ?)")
            values.append(f"\n{text.fold(self.tag).strip().removeprefix('#')}\n")
        if self.topic:
            conditions.append("instr(folded_topic, ?)")
            values.append(text.fold(self.topic))
        if (folder := (self.dir or "").removeprefix("./").strip("/")) not in ("", "."):
            conditions.append("path >= ? AND path < ?")
            values += [f"{folder}/", f"{folder}0"]  # "0" is the character after "/".
        return " AND ".join(conditions), [value.encode(errors="replace").decode() for value in values]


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


def count_folders(db: sqlite3.Connection) -> dict[str, int]:
    """How many notes each top folder holds, largest first."""
    query = "SELECT substr(path, 1, instr(path, '/')), count(*) FROM notes GROUP BY 1 ORDER BY 2 DESC"
    return {folder or "./": count for folder, count in db.execute(query)}
