"""Merging two versions of one note."""

import re

from pygit2 import IndexEntry
from pygit2.enums import FileMode

from hub.notes import frontmatter, secrets
from hub.notes.note import MAX_BYTES, Note
from hub.store.repository import Store

_CONFLICT_COPY = re.compile(r"\.conflict-[0-9a-f]{7}\.md\Z")
_SHORTEST_SECRET = 8


def merge(store: Store, base: Note | None, ours: Note, theirs: Note) -> str | None:
    """Three ways, line by line. `updated` takes the later date and private wins. None is a conflict."""
    latest = max(ours.updated or "", theirs.updated or "")
    private = ours.private or theirs.private

    def agreed(note: Note) -> str:
        text = note.content
        if latest and note.updated != latest and (note.updated or note.field("topic")):
            text = frontmatter.set_field(text, "updated", latest)
        return make_private(text) if private else text

    if agreed(ours) == agreed(theirs):
        return agreed(theirs)
    if base is None:
        return None
    sides = [
        IndexEntry("note", store.blob(agreed(note).encode()).id, FileMode.BLOB)
        for note in (base, ours, theirs)
    ]
    result = store.repo.merge_file_from_index(sides[0], sides[1], sides[2])
    if not result.automergeable:
        return None
    text = make_private(result.contents) if private else result.contents
    return text if len(text.encode()) <= MAX_BYTES else None


def make_private(text: str) -> str:
    return text if frontmatter.sync_setting(text) is False else frontmatter.set_field(text, "sync", False)


def conflict_path(path: str, sha: str) -> str:
    folder, slash, name = path.rpartition("/")
    stem, dot, extension = name.rpartition(".") if "." in name[1:] else (name, "", "")
    return f"{folder}{slash}{stem.encode()[:200].decode(errors='ignore')}.conflict-{sha[:7]}{dot}{extension}"


def is_conflict_copy(path: str) -> bool:
    return bool(_CONFLICT_COPY.search(path))


def without_scrubbed(ours: str, before: str, after: str) -> str:
    """Our text, less what a force-push took out between `before` and `after`, so that it stays out."""
    kept_lines, kept_words = set(after.splitlines()), set(re.findall(r"\w+", after))
    lines = {line for line in before.splitlines() if line not in kept_lines and line.strip("- \t")}
    words = {
        word for line in lines for word in re.findall(r"\w+", line) if len(word) >= _SHORTEST_SECRET
    } - kept_words
    text = "".join(line for line in ours.splitlines(keepends=True) if line.rstrip("\r\n") not in lines)
    return re.sub(r"\w+", lambda word: "[REDACTED]" if word[0] in words else word[0], secrets.mask(text)[0])
