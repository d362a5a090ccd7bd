"""What a note's frontmatter says about the kind of memory that it is."""

import hashlib
import re
import unicodedata
from typing import Literal, get_args

from hub.notes.note import Note

Type = Literal[
    "note", "conclusion", "decision", "constraint", "preference", "verified_command", "task_summary",
    "bug_note", "failed_attempt", "todo", "open_question",
]  # fmt: skip
Severity = Literal["low", "medium", "high", "critical"]
TYPES: tuple[str, ...] = get_args(Type)
SEVERITIES: tuple[str, ...] = get_args(Severity)


def type_name(given: str) -> str:
    """`Open question` and `open-question` are both `open_question`."""
    return "_".join(given.lower().replace("-", " ").split())


def values(note: Note, key: str) -> list[str]:
    """A field that holds one value or a list of them."""
    value = note.fields.get(key) or []
    return [value] if isinstance(value, str) else value


def reference(path: str) -> str:
    """How one note names another. A fact's path quotes its text, which may be or become private."""
    return re.sub(r"\A(facts/.*/)[^/]*-([0-9a-f]{8}(?:-\d+)?\.md)\Z", r"\1*-\2", path)


def is_pinned(note: Note) -> bool:
    return (note.field("pinned") or "").lower() in ("true", "yes", "on", "1")


def confidence(note: Note) -> float | None:
    try:
        value = float(note.field("confidence") or "")
    except ValueError:
        return None
    return value if 0 <= value <= 1 else None


def fingerprint(text: str, type: str) -> str:
    """The same for two wordings that differ only in spacing, a first capital or a last full stop.

    Any other difference may matter: `-f` is not `-F`. In a command even those three do.
    """
    text = unicodedata.normalize("NFC", text).strip().replace("\r\n", "\n")
    if type != "verified_command":
        text = " ".join(text.split()).removesuffix(".")
        text = text[:1].lower() + text[1:]
    return hashlib.sha256(text.encode()).hexdigest()[:32]
