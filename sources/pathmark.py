"""Pathmark's `memory.jsonl`: one JSON object a line, rewritten as a whole on every edit."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import Field

from hub.source import (
    MAX_BYTES,
    AbsolutePath,
    Bad,
    Item,
    LeftOut,
    NoteType,
    Record,
    Removed,
    Source,
    SourceError,
    timestamp,
)

Row = dict[str, Any]

STORE_FILE = "memory.jsonl"
ALIAS_FILE = "project-aliases.json"
PRIVATE_TAG = "memstream-private"
"""`memstream export --private` marks private notes with it, since Pathmark has no such idea."""
MAX_LINE = 64 * MAX_BYTES
"""A line also holds up to 50 earlier versions of its text."""

_REQUIRED = {
    "id": str,
    "kind": str,
    "text": str,
    "tags": list,
    "source": str,
    "createdAt": str,
    "updatedAt": str,
}
_OPTIONAL = {
    "deletedAt": str, "expiresAt": str, "supersedes": str, "supersededBy": str, "history": list,
    "occurrences": int, "activity": dict, "approval": dict, "evidenceIds": list,
}  # fmt: skip
_TYPE_NAMES = {str: "text", list: "a list", int: "a whole number", dict: "an object"}
# `history` is dropped: it holds text that the user took out, sometimes because it was a secret.
_NOT_COPIED = frozenset(("id", "text", "tags", "createdAt", "updatedAt", "expiresAt", "history"))

_GLOBAL_TAGS = frozenset(
    ("user-profile", "global-preference", "global-memory", "agent-memory", "agent-profile")
)
_TURN_TAGS = frozenset(
    ("codex-raw", "transcript-import", "legacy-session", "role-user", "role-assistant", "role-tool")
)
_TYPE_TAGS: dict[str, NoteType] = {
    "decision": "decision",
    "constraint": "constraint",
    "preference": "preference",
    "global-preference": "preference",
    "memory-type:feedback": "preference",
    "verified_command": "verified_command",
    "task_summary": "task_summary",
    "bug_note": "bug_note",
    "failed_attempt": "failed_attempt",
    "todo": "todo",
    "open_question": "open_question",
}

# What Pathmark refuses to put in front of a model, whatever the record's tags say.
_INVISIBLE = re.compile("[\u200b\u200c\u200d\u2060\ufeff\u202a-\u202e\u2066-\u2069]")
_OVERRIDE_VERBS = ("disregard", "forget", "ignore", "override")
_OVERRIDE = re.compile(
    rf"\b(?:{'|'.join(_OVERRIDE_VERBS)})(?:\s++all)?\s++(?:developer|previous|prior|system)"
    r"\s++(?:instruction|message|rule)s?\b"
)
_WRAPPER = re.compile(r"</?pathmark-memory[\s>]")
_ENVELOPES = (
    "<(?:codex_internal_context|environment_context|realtime_delegation|recommended_plugins"
    "|pathmark-memory|skill|skills_instructions|subagent_notification)",
    r"##?#?\s*+(?:diff comments|files mentioned by the user|memory writing agent|response annotations)",
    r"#\s*+overview\s++generate 0 to 3 hyperpersonalized suggestions",
    r"you are (?:a|an|the)\s++(?:agent|assistant|expert|model)",
)
_ENVELOPE = re.compile(rf"\s*+(?:{'|'.join(_ENVELOPES)})\b")


class Pathmark(Source):
    path: AbsolutePath = Field(default=Path("~/.pathmark/memory"), validate_default=True)
    """Pathmark's store folder, or a JSONL file."""
    turns: bool = False
    """Also import captured transcript turns, as private notes."""

    _total: int | None = None

    @property
    def _file(self) -> Path:
        return self.path / STORE_FILE if self.path.is_dir() else self.path

    def total(self) -> int | None:
        return self._total

    def version(self) -> str:
        with self._open() as file:
            status = os.fstat(file.fileno())
        return repr((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._aliases()))

    def read(self) -> Iterator[Item]:
        aliases, moment = self._aliases(), now()
        with self._open() as file:  # Opened once: a rewrite renames another file into its place.
            newest: dict[str, tuple[str, int]] = {}
            self._total = 0
            for number, row in _rows(file):
                self._total += 1
                if not isinstance(row, Bad):
                    newest[row["id"]] = max(newest.get(row["id"], ("", 0)), (row["updatedAt"], number))
            file.seek(0)
            for number, row in _rows(file):
                if isinstance(row, Bad):
                    yield row
                elif newest.setdefault(row["id"], ("", number))[1] != number:
                    yield LeftOut(where=f"line {number}", id=row["id"], why="a newer line has the same id")
                else:
                    yield self._item(row, f"line {number}", aliases, moment)

    def _open(self) -> BinaryIO:
        file = self._file
        fix = f"Name Pathmark's store folder, or its {STORE_FILE}."
        if file.exists() and not file.is_file():
            raise SourceError(f"{file} is not a plain file.", fix)
        try:
            return open(file, "rb")
        except OSError as error:
            raise SourceError(f"Cannot read {file}: {error.strerror}.", fix) from error

    def _aliases(self) -> dict[str, str]:
        """Folder names that the user declared to be one project. Like Pathmark, ignore a broken file."""
        try:
            pairs = json.loads(self._file.with_name(ALIAS_FILE).read_bytes()).items()
        except (OSError, ValueError, AttributeError):
            return {}
        return {
            old.strip().lower(): new.strip().lower()
            for old, new in pairs
            if isinstance(new, str) and new.strip()
        }

    def _item(self, row: Row, where: str, aliases: dict[str, str], moment: str) -> Item:
        tags = [tag.strip().lower() for tag in row["tags"]]
        if why := _withdrawn(row, tags):
            return Removed(id=row["id"], where=where, why=why)
        # Pathmark compares the two as text, so "next sprint" never comes.
        expired = "" < row.get("expiresAt", "") <= moment
        if "activity" in row or "pathmark-activity" in tags:
            return LeftOut(id=row["id"], where=where, why="expired activity" if expired else "tool activity")
        if why := _unsafe(row, tags):
            return Removed(id=row["id"], where=where, why=why)
        is_turn = row["kind"] == "memory" and not _TURN_TAGS.isdisjoint(tags)
        if is_turn and not self.turns:
            return LeftOut(id=row["id"], where=where, why="a captured transcript turn")
        plain: NoteType = "conclusion" if row["kind"] == "conclusion" else "note"
        return Record(
            id=row["id"],
            where=where,
            text=row["text"],
            type=next((kind for tag, kind in _TYPE_TAGS.items() if tag in tags), plain),
            tags=row["tags"],
            projects=_projects(tags, row["source"], aliases),
            checkout=" ".join(_values(row["tags"], "workspace:")),
            created=row["createdAt"],
            updated=row["updatedAt"],
            expires=row.get("expiresAt"),
            private=is_turn or PRIVATE_TAG in tags,
            extra=_in_order({key: value for key, value in row.items() if key not in _NOT_COPIED}),
            stale="expired" if expired else "",
        )


def now() -> str:
    return timestamp(datetime.now(UTC))


def _in_order(value: Any) -> Any:
    """A rewrite of the file may order a record's keys differently, which is no change to its note."""
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    return [*map(_in_order, value)] if isinstance(value, list) else value


def _rows(file: BinaryIO) -> Iterator[tuple[int, Row | Bad]]:
    """As bytes, because only a line feed ends a line: texts hold raw U+2028."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
        where = f"line {number}"
        if len(line) == MAX_LINE and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = file.readline(MAX_BYTES)
            yield number, Bad(where=where, why="The line is over the limit of 64 MiB.")
            continue
        if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise SourceError(f"{file.name} is not UTF-8 text.", "Save it again as UTF-8.")
        if number == 1 and re.match(rb"(?:\xef\xbb\xbf)?\s*+\[\s*+(?:\{|\Z)", line):
            raise SourceError(f"{file.name} is a JSON array.", "Put one record on each line: `jq -c '.[]'`.")
        if number < 4 and re.match(rb'\s*+\{?\s*+"format": ?"pathmark-encrypted', line):
            raise SourceError(f"{file.name} is encrypted.", "Import Pathmark's store, or a plain export.")
        try:
            text = line.decode("utf-8-sig")
            if text.isspace() or not text:
                continue
            row = json.loads(text)
        except (ValueError, RecursionError) as error:
            why = "It is not UTF-8 text." if isinstance(error, UnicodeError) else "It is not valid JSON."
            yield number, Bad(where=where, why=why, unfinished=not line.endswith(b"\n"))
            continue
        fault = _fault(row)
        yield number, Bad(where=where, why=fault) if fault else row


def _fault(row: Any) -> str | None:
    if not isinstance(row, dict):
        return "It is not a JSON object."
    for key in _REQUIRED:
        if key not in row:
            return f"`{key}` is missing."
    for key, value in row.items():
        if (kind := _REQUIRED.get(key) or _OPTIONAL.get(key)) and type(value) is not kind:
            return f"`{key}` must be {_TYPE_NAMES[kind]}."
    if row["kind"] not in ("memory", "conclusion"):
        return "`kind` must be memory or conclusion."
    if not row["id"].strip() or not row["text"].strip():
        return f"`{'text' if row['id'].strip() else 'id'}` is blank."
    if not all(isinstance(tag, str) for tag in row["tags"]):
        return "Each of `tags` must be text."
    if row["kind"] == "memory" and ("approval" in row or "evidenceIds" in row):
        return "Only a conclusion can have `approval` or `evidenceIds`."
    if "approval" in row and row["approval"].get("status") not in ("pending", "approved", "rejected"):
        return "`approval.status` must be pending, approved or rejected."
    return None


def _withdrawn(row: Row, tags: list[str]) -> str | None:
    if row.get("supersededBy"):
        return "superseded"
    if row.get("deletedAt"):
        return "deleted"
    if row["kind"] == "conclusion":
        for status in ("pending", "rejected"):
            if row["approval"]["status"] == status if "approval" in row else f"approval-{status}" in tags:
                return f"a {status} conclusion"
    return None


def _unsafe(row: Row, tags: list[str]) -> str | None:
    text = row["text"].lower()
    if "memory-quarantined" in tags:
        return "quarantined by Pathmark"
    if row["kind"] == "memory" and _ENVELOPE.match(text):
        return "a client envelope or system prompt"
    if not text.isascii() and _INVISIBLE.search(text):
        return "unsafe to Pathmark: invisible characters"
    if _WRAPPER.search(text) or (any(verb in text for verb in _OVERRIDE_VERBS) and _OVERRIDE.search(text)):
        return "unsafe to Pathmark: reads as an instruction"
    return None


def _values(tags: list[str], prefix: str) -> list[str]:
    return [tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix) and tag != prefix]


def _projects(tags: list[str], source: str, aliases: dict[str, str]) -> list[str]:
    """A record with any scope must not become global here, so the best name for that scope stands in."""
    if not _GLOBAL_TAGS.isdisjoint(tags):
        return []
    names = (
        [aliases.get(name, name) for name in _values(tags, "project:")]
        # With no session id, the hook writes the working directory. Unlike a tag, this keeps its case.
        or [folder for folder in _values([source], "codex:session:") if folder.startswith("/")]
        or _values(tags, "project-id:")
        or _values(tags, "claude-project:")
        or _values(tags, "namespace:")
        or [tag for tag in tags if tag.startswith("workspace:")]
    )
    return list(dict.fromkeys(names))
