"""Where a write with no path goes. It must never fail, lose text or publish something private."""

from itertools import count

from hub.errors import InvalidInput
from hub.memory.transaction import Transaction, Written
from hub.notes import frontmatter, paths
from hub.notes.note import MAX_BYTES, check_size, encode


def append(transaction: Transaction, content: str) -> Written:
    """Add to the general note, or to the next one beside it that has room."""
    check_size("The content", len(content))
    encode("The content", content)
    frontmatter.refuse_alias_bomb(content)
    private = frontmatter.sync_setting(content) is False
    name = paths.stem(paths.GENERAL) + ("-private" if private else "")
    for number in count(1):
        # `context` itself may be unusable: a file, a symlink, or spelled `Context`.
        for folder in ("context/", ""):
            path = f"{folder}{name}{f'-{number}' if number > 1 else ''}.md"
            try:
                current = transaction.read(path)
                if current is None:
                    return transaction.put(path, content, dated=len(content.encode()) < MAX_BYTES - 100)
            except InvalidInput:
                if folder or number < 100:
                    continue
                raise
            joined = _join(current.content, content)
            if len(joined.encode()) < MAX_BYTES - 100 and (current.private or not private):
                return transaction.put(path, joined)
            break
    raise AssertionError("count() has no end")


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
