"""Saving one fact, with no path or frontmatter to invent; and pinning and promoting notes."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import count

from hub.config import suggest
from hub.errors import InvalidInput
from hub.memory import project as projects
from hub.memory.service import Memory
from hub.memory.transaction import Transaction, Written
from hub.notes import frontmatter, secrets
from hub.notes.note import Note, check_size, encode, today
from hub.recall import facts, listing
from hub.recall.listing import Filter
from hub.recall.text import fold
from hub.store.repository import Author

FOLDER = "facts"
_TOPIC_CHARACTERS = 80
_NAME_CHARACTERS = 48
_HIDDEN = "a private note"


def remember(
    memory: Memory,
    text: str,
    *,
    author: Author,
    type: str = "note",
    tags: Sequence[str] = (),
    project: str | None = None,
    files: Sequence[str] = (),
    private: bool = False,
    pinned: bool = False,
    confidence: float | None = None,
    severity: str | None = None,
    expires: str | None = None,
    supersedes: Sequence[str] = (),
    revive: bool = True,
) -> Written:
    """Save a fact. One that the project already holds keeps its note, which gains what is new here.

    `project` is a folder, a remote or a name; None is global. `revive=False` is for automatic capture:
    it leaves a known fact exactly as it is, even a superseded one.
    """
    text, type = text.removeprefix("\ufeff"), facts.type_name(type)
    _check(text, type, confidence, severity, expires)
    masked: list[str] = []
    if memory.committer.config.mask_secrets:
        text, masked = secrets.mask(text)  # Now, because the path and the topic are cut from it.
    text = text.strip()
    private = private or frontmatter.sync_setting(text) is False
    name = projects.resolve(memory, project)
    same_place = Filter(type=type, projects=projects.names(memory, project), retired=True)
    fingerprint = facts.fingerprint(text, type)
    known = memory.index.read(lambda db: listing.newest(db, same_place, 5, "fingerprint = ?", fingerprint))
    settings = {"confidence": confidence, "severity": severity, "ttl": expires, "pinned": pinned or None}

    def change(transaction: Transaction) -> Written:
        path, note = _place(transaction, [summary.path for summary in known], text, type, name)
        if note and not revive:
            return Written(note.path, note.sha)
        replaced = [old for given in supersedes if (old := transaction.require(given)).path != path]
        # What corrects a private note is as private as that note.
        hidden = private or any(old.private for old in (*replaced, note) if old)
        fields = {"topic": _topic(text), "type": type, "project": name, "created": today()}
        content = _revived(note) if note else frontmatter.compose(fields, f"{text}\n")
        earlier = [_HIDDEN if old.private else facts.reference(old.path) for old in replaced]
        for key, added in (("tags", tags), ("files", files), ("supersedes", earlier)):
            had = [] if note is None else note.tags if key == "tags" else facts.values(note, key)
            if new := [item for item in dict.fromkeys(map(str.strip, added)) if item and item not in had]:
                content = frontmatter.set_field(content, key, had + new)
        for key, value in {**settings, "sync": False if hidden else None}.items():
            if value is not None:
                content = frontmatter.set_field(content, key, value)
        written = transaction.put(
            path, content, dated=note is None or content != note.content or _lapsed(note)
        )
        for old in replaced:
            transaction.put(
                old.path, frontmatter.set_field(old.content, "superseded_by", facts.reference(path))
            )
        written.masked += masked
        if _lapsed(transaction.require(path)):
            written.warnings.append("Its expiry is in the past, so it will not be recalled.")
        if hidden and not private:
            written.warnings.append(f"It stays private. To sync it, run `memstream promote {path}`.")
        return written

    return memory.write(change, f"Remember a {type.replace('_', ' ')}".replace(" a o", " an o"), author)


def _check(text: str, type: str, confidence: float | None, severity: str | None, expires: str | None) -> None:
    check_size("The text", len(text))
    encode("The text", text)
    if not text.strip():
        raise InvalidInput("The text is empty.", "Give the fact to remember.")
    if type not in facts.TYPES:
        raise InvalidInput(f"There is no type `{type[:100]}`.", suggest(type[:100], facts.TYPES))
    if severity is not None and severity not in facts.SEVERITIES:
        raise InvalidInput(
            f"There is no severity `{severity[:100]}`.", suggest(severity[:100], facts.SEVERITIES)
        )
    if confidence is not None and not 0 <= confidence <= 1:
        raise InvalidInput("The confidence is not between 0 and 1.", "Write 80% as 0.8.")
    if expires is not None and not re.fullmatch(r"\d{1,5}d", expires):
        try:
            datetime.fromisoformat(expires)
        except ValueError:
            raise InvalidInput("The expiry is not understood.", "Write it like 2026-03-14 or 90d.") from None


def _place(
    transaction: Transaction, known: list[str], text: str, type: str, project: str | None
) -> tuple[str, Note | None]:
    """The note that holds this fact, or else a free path.

    The path follows from the fact, so two writers that save it at once, even on two machines, make one note.
    """
    fingerprint = facts.fingerprint(text, type)
    for path in known:
        if (note := transaction.read(path)) and facts.fingerprint(note.body, type) == fingerprint:
            return path, note
    digest = facts.fingerprint(f"{fingerprint} {type} {project}", type)
    folder = _file_name(project.rpartition("/")[2]) if project else projects.GLOBAL
    # Folders stay small, because a commit writes out each folder that it changes.
    stem = f"{FOLDER}/{folder}/{type}/{digest[0]}/{_file_name(frontmatter.body(text))}-{digest[1:9]}"
    for number in count(1):
        path = f"{stem}{f'-{number}' if number > 1 else ''}.md"
        note = transaction.read(path)
        if note is None or (
            facts.fingerprint(note.body, type) == fingerprint and note.field("project") == project
        ):
            return path, note
    raise AssertionError("count() has no end")


def _lapsed(note: Note) -> bool:
    return bool(note.expires and note.expires.isoformat() < today())


def _revived(note: Note) -> str:
    """Saying a fact again means that it holds again."""
    content = frontmatter.set_field(note.content, "superseded_by", None)
    if _lapsed(note) and not (note.field("ttl") or "").endswith("d"):
        content = frontmatter.set_field(content, "ttl", None)
    return content


def _file_name(text: str) -> str:
    name = "-".join(re.findall(r"[^\W_]+", fold(text[:200])))
    return (name if len(name) <= _NAME_CHARACTERS else name[:_NAME_CHARACTERS].rsplit("-", 1)[0]) or "fact"


def _topic(text: str) -> str:
    lines = frontmatter.body(text).strip()[:1000].splitlines()
    line = " ".join("".join(lines[:1]).lstrip("# ").split()) or "Fact"
    return line if len(line) <= _TOPIC_CHARACTERS else line[:_TOPIC_CHARACTERS].rsplit(" ", 1)[0] + "…"


def pin(memory: Memory, path: str, *, author: Author, pinned: bool = True) -> Written:
    """Put a note at the head of every context pack of its project, or stop doing so."""
    return _set(memory, path, "pinned", pinned or None, f"{'Pin' if pinned else 'Unpin'} {path}", author)


def promote(memory: Memory, path: str, *, author: Author) -> Written:
    """Let a private note go to the sinks."""
    return _set(memory, path, "sync", True, f"Promote {path}", author)


def _set(memory: Memory, path: str, key: str, value: object, message: str, author: Author) -> Written:
    def change(transaction: Transaction) -> Written:
        content = frontmatter.set_field(transaction.require(path).content, key, value)
        if key == "sync" and frontmatter.sync_setting(content) is False:
            raise InvalidInput(f"{path} says in an unusual way that it is private.", "Edit its `sync` line.")
        return transaction.put(path, content, dated=False)

    return memory.write(change, message, author)
