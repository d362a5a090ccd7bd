"""The context pack: what an agent should know before it starts a task, within a budget."""

import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

from hub.errors import InvalidInput
from hub.memory import project as projects
from hub.memory.service import Memory
from hub.notes.note import today
from hub.recall import facts, listing
from hub.recall.listing import Filter, Summary
from hub.recall.search import MAX_QUERY

BUDGET = 6000
"""Bytes of UTF-8."""
MIN_BUDGET = 100
_CANDIDATES = 200
_MATCHES = 20
_MOST_FILES = 50
_ENTRY_BYTES = 600
_SHORTEST_BYTES = 80
_HALF_LIFE_DAYS = 60
_PREFERENCES = "context/preferences.md"  # Where PACK's users keep theirs.
_STANDING = f"pinned OR type IN ('constraint', 'preference') OR path = '{_PREFERENCES}'"


@dataclass(frozen=True)
class Pack:
    text: str
    """Markdown, one line a note. Empty when there is nothing to say."""
    notes: list[Summary]
    omitted: int
    """How many more notes would have been given with a larger budget."""

    @property
    def paths(self) -> list[str]:
        return [note.path for note in self.notes]


def context_pack(
    memory: Memory,
    *,
    task: str = "",
    files: Sequence[str] = (),
    project: str | None = None,
    budget: int = BUDGET,
    private: bool = True,
    standing: bool = True,
    exclude: Collection[str] = (),
) -> Pack:
    """Pinned notes, constraints and preferences, then what bears on the task and its files.

    `project` is a folder, a remote or a name; with None only global notes count. With no task and no files
    the latest notes follow. `private=False` leaves private notes out, `standing=False` gives only what
    bears on the task, and `exclude` names paths that the reader already has.
    """
    if budget < MIN_BUDGET:
        raise InvalidInput(f"The budget is under {MIN_BUDGET} bytes.", f"The default is {BUDGET}.")
    only = Filter(projects=projects.scope(memory, project), private=private, expired=False)
    files = [file for file in files if file.strip("./ ")][:_MOST_FILES]
    task = task.strip()[:MAX_QUERY]
    hits = memory.search(task, only, limit=_MATCHES, loose=True).hits if task else []
    passages = {hit.note.path: hit.snippet for hit in hits}
    relevance = {hit.note.path: 3 / (3 + rank) for rank, hit in enumerate(hits)}

    def gather(db: sqlite3.Connection) -> list[Summary]:
        found = []
        if standing:
            for condition in ("pinned", "type = 'constraint'", _STANDING):
                found += listing.newest(db, only, _CANDIDATES, condition)
        if files:
            found += [note for note in listing.newest(db, only, -1, "files > ''") if _overlap(note, files)]
        elif standing and not task:
            found += listing.newest(db, only, _MATCHES, "projects > ''") + listing.newest(db, only, _MATCHES)
        return found

    def order(note: Summary) -> tuple[int, int, float]:
        score = 2 * relevance.get(note.path, 0) + _overlap(note, files) + 0.3 * bool(note.projects)
        score += 0.4 * _recency(note) + 0.6 * (0.8 if note.confidence is None else note.confidence)
        severity = facts.SEVERITIES.index(note.severity) if note.severity in facts.SEVERITIES else 1
        return (
            (_tier(note), -severity if note.type == "constraint" else -1, -score)
            if standing
            else (0, 0, -score)
        )

    notes = {note.path: note for note in (*memory.index.read(gather), *(hit.note for hit in hits))}
    ranked = sorted((note for note in notes.values() if note.path not in exclude), key=order)
    # A long list of rules must not crowd out everything about the task.
    reserved = budget // 4 if standing and any(_tier(notes[path]) == 3 for path in passages) else 0
    chosen: list[Summary] = []
    lines, left = [], budget
    for note in ranked:
        room = left - (reserved if _tier(note) in (1, 2) and chosen else 0)
        if line := _line(memory, note, passages.get(note.path), room):
            lines.append(line)
            chosen.append(note)
            left -= len(line.encode()) + 1
    return Pack("\n".join(lines), chosen, len(ranked) - len(chosen))


def _tier(note: Summary) -> int:
    if note.pinned:
        return 0
    return (
        1 if note.type == "constraint" else 2 if note.type == "preference" or note.path == _PREFERENCES else 3
    )


def _recency(note: Summary) -> float:
    try:
        age = date.fromisoformat(today()) - date.fromisoformat((note.updated or "")[:10])
    except ValueError:
        return 0
    return float(0.5 ** (max(0, age.days) / _HALF_LIFE_DAYS))


def _overlap(note: Summary, files: Sequence[str]) -> float:
    """1 when the note is about one of these files, named by a path, a folder above it or a glob."""
    for pattern in note.files:
        ours = pattern.removeprefix("./").strip("/")
        for file in files:
            theirs = file.removeprefix("./").strip("/")
            if f"/{ours}/" in f"/{theirs}/" or f"/{theirs}/" in f"/{ours}/":
                return 1
            if "*" in ours and any(
                path.match(ours.replace("**/", ""))
                for path in (PurePosixPath(theirs), *PurePosixPath(theirs).parents)
            ):
                return 1
    return 0


def _line(memory: Memory, note: Summary, passage: str | None, room: int) -> str | None:
    labels = ["pinned"] * note.pinned + [label for label in (note.type, note.severity) if label]
    start, end = f"- [{', '.join(labels) or 'note'}] ", f" ({note.path})"
    room -= len(f"{start}{end}".encode())
    if room < 10:
        return None
    whole = memory.text_of(note)
    text = whole.body[:20_000].strip()
    if note.type == "verified_command":  # On one line, two commands would read as another.
        text = " ⏎ ".join(line for line in text.splitlines() if line.strip() and not line.startswith("```"))
    body = " ".join(text.split()) or note.topic
    most = _ENTRY_BYTES * (3 if _tier(note) < 3 else 1)
    if passage and len(body.encode()) > most:
        body = passage
    has_title = note.type is None or whole.field("topic")
    if has_title and not _letters(body[:1000]).startswith(_letters(note.topic)):
        body = f"{note.topic}: {body}"
    if len(body.encode()) > min(most, room):
        if room < _SHORTEST_BYTES:
            return None
        body = body.encode()[: min(most, room) - len("…".encode())].decode(errors="ignore") + "…"
    return f"{start}{body}{end}"


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
