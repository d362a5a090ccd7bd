"""Where a write with no path goes. It must never fail, lose text or publish something private."""

from contextlib import suppress
from itertools import chain, islice

from hub.errors import InvalidInput
from hub.memory.transaction import Transaction, Written
from hub.notes import frontmatter, paths
from hub.notes.note import MAX_BYTES, Note, check_size, encode

_TRIES = 1000


def append(transaction: Transaction, content: str) -> Written:
    """Add to the general note, or to the next one beside it that has room."""
    check_size("The content", len(content))
    encode("The content", content)
    frontmatter.refuse_alias_bomb(content)
    private = frontmatter.sync_setting(content) is False
    name = paths.stem(paths.GENERAL) + ("-private" if private else "")
    # `context` itself may be unusable: a file, a symlink, or spelled `Context`.
    for path in chain(
        islice(paths.numbered(f"context/{name}"), _TRIES), islice(paths.numbered(name), _TRIES)
    ):
        with suppress(InvalidInput):
            current = transaction.read(path)
            if current is None:
                return transaction.put(path, content, dated=len(content.encode()) < MAX_BYTES - 100)
            if (current.private or not private) and _belongs(content, current):
                return transaction.put(path, _join(current.content, content))
    raise InvalidInput("The general notes are full.", "Give a path.")


def _belongs(addition: str, note: Note) -> bool:
    """One text's project, type or expiry must not become another's."""
    fields = frontmatter.read(addition)
    return all(fields.get(key) == note.fields.get(key) for key in ("project", "type", "ttl", "superseded_by"))


def _join(existing: str, addition: str) -> str:
    old, new = frontmatter.body(existing).strip(), frontmatter.body(addition).strip()
    if old and (new == old or new.startswith((f"{old}\n", f"{old}\r"))):
        addition = new.removeprefix(old)  # The agent sent the note back with more at its end.
    addition = addition.strip("\ufeff\r\n")
    if not addition.strip() or existing.rstrip().endswith(f"\n{addition.rstrip()}"):
        return existing
    newline = "\r\n" if "\r\n" in existing else "\n"
    gap = newline * (1 if existing.endswith("\n") else 2) if existing else ""
    return f"{existing}{gap}{addition}{newline}"
