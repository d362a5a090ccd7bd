"""The notes in forms that other programs read, so that nobody is locked in."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

from hub.errors import InvalidInput
from hub.home import write_private
from hub.importer.render import title_of
from hub.memory.service import Memory
from hub.notes import paths
from hub.notes.note import Note, timestamp
from hub.recall import facts

_IDS = uuid.UUID("6f1c1f0e-5d0b-4a53-9a0e-3c1f6b7d2a41")


def notes_to_export(memory: Memory, *, private: bool) -> tuple[list[Note], int]:
    """The notes, and how many private ones were left out."""
    memory.absorb()
    everything = memory.notes()
    notes = [note for note in everything if private or not note.private]
    return notes, len(everything) - len(notes)


def write_folder(memory: Memory, notes: Iterable[Note], folder: Path) -> None:
    _check_target(memory, folder, is_free=folder.is_dir() and not any(folder.iterdir()))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for note in notes:
        file = folder / note.path
        if not paths.stays_inside(note.path):
            raise InvalidInput(f"{note.path!r} leaves the folder.", "Remove it from the repository.")
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as opened:
            opened.write(note.content.encode())


def write_pathmark(memory: Memory, notes: list[Note], file: Path) -> None:
    file = file / "memory.jsonl" if file.is_dir() else file
    _check_target(memory, file, is_free=False)
    write_private(file, "".join(pathmark_lines(memory, notes)))


def _check_target(memory: Memory, target: Path, *, is_free: bool) -> None:
    if target.resolve().is_relative_to(memory.home.clone.resolve()):
        raise InvalidInput(f"{target} is inside the memory itself.", "Choose another place.")
    if target.exists() and not is_free:
        raise InvalidInput(f"{target} already exists, and nothing is overwritten.", "Choose a new name.")


def pathmark_lines(memory: Memory, notes: list[Note]) -> Iterator[str]:
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for note in notes:  # Pathmark cannot index a repeated id, which a copied note would give.
        original = note.field("origin_id") if note.field("origin") == "pathmark" else None
        ids[note.path] = original if original and original not in taken else str(uuid.uuid5(_IDS, note.path))
        taken.add(ids[note.path])
        ids.setdefault(facts.reference(note.path), ids[note.path])  # As `superseded_by` names it.
    last_commit = datetime.fromtimestamp(memory.store.commit_at(memory.store.head()).commit_time, UTC)
    for note in notes:
        yield json.dumps(_record(note, ids, last_commit), ensure_ascii=False, separators=(",", ":")) + "\n"


def _record(note: Note, ids: dict[str, str], undated: datetime) -> dict[str, Any]:
    from_pathmark = note.field("origin") == "pathmark"
    kind = note.field("type") or "note"
    is_conclusion = (
        note.field("kind") == "conclusion" if from_pathmark else kind in ("conclusion", "decision")
    )
    created = _moment(note.field("created")) or _moment(note.updated) or undated
    text = note.body.strip("\r\n")
    if not text.strip() or (
        note.field("topic") and note.topic not in (title_of(text), " ".join(text.split()))
    ):
        text = f"{note.topic}\n\n{text}".rstrip()  # Pathmark has no titles.
    tags = {*note.tags, "memstream-private"} if note.private else set(note.tags)
    if not from_pathmark:
        tags |= {kind} - {"note", "conclusion"}
        tags |= {f"project:{_folder_name(project)}" for project in facts.values(note, "project")}
    record: dict[str, Any] = {
        "id": ids[note.path],
        "kind": "conclusion" if is_conclusion else "memory",
        "text": text,
        "tags": sorted({tag.lower() for tag in tags}),
        "source": (from_pathmark and note.field("source")) or f"memstream:{note.path}",
        "createdAt": timestamp(created),
        "updatedAt": timestamp(_moment(note.updated) or created),
    }
    exact = note.field("origin_expires")
    if note.expires and not (exact or "").startswith(note.expires.isoformat()):
        record["expiresAt"] = timestamp(datetime.combine(note.expires, time.max, UTC))
    elif exact:
        record["expiresAt"] = exact
    if replacements := facts.values(note, "superseded_by"):
        record["deletedAt"] = record["updatedAt"]  # That is how Pathmark retires a record.
        record["supersededBy"] = ids.get(replacements[0]) or str(uuid.uuid5(_IDS, replacements[0]))
    return record


def _folder_name(project: str) -> str:
    """As Pathmark names a project, except that a name with no ASCII in it is kept."""
    name = project.rstrip("/").rpartition("/")[2].lower()
    return re.sub(r"[^a-z0-9_.-]+", "-", name).strip("-") or name


def _moment(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
