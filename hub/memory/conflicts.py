"""Settling a conflict copy: the version of a note that could not be merged with another machine's."""

from hub.errors import Conflict, InvalidInput
from hub.memory.merge import is_conflict_copy, make_private
from hub.memory.transaction import Transaction, Written
from hub.notes import frontmatter


def original_of(copy: str) -> str:
    if not is_conflict_copy(copy):
        raise InvalidInput(f"{copy} is not a conflict copy.", "`memstream status` lists them.")
    return f"{copy.rpartition('.conflict-')[0]}.md"


def use_copy(transaction: Transaction, copy: str, sha: str | None) -> Written:
    """Replace the version of the note named by `sha` with its copy, and delete the copy.

    Every copy is private, so the note's own setting decides. With no note to ask, it stays private.
    """
    path, text = original_of(copy), transaction.require(copy).content
    note = transaction.read(path)
    if sha != (note and note.sha):
        raise Conflict(
            f"{path} has changed since you compared it.",
            "Compare the two again.",
            path=path,
            sha=note.sha if note else None,
            content=note.content if note else "",
        )
    if note and not note.private:
        text = frontmatter.set_field(text, "sync", frontmatter.sync_setting(note.content))
        text = text if frontmatter.read(text) else frontmatter.body(text)
    else:
        text = make_private(text)
    transaction.remove(copy)
    return transaction.put(path, text, dated=False)
