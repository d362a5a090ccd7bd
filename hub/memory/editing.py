"""Changing part of a note, atomically and with no earlier read."""

from hub.errors import InvalidInput
from hub.memory.transaction import Transaction, Written
from hub.notes import frontmatter
from hub.notes.note import check_size
from hub.notes.outline import outline


def append(transaction: Transaction, path: str, text: str) -> Written:
    note = transaction.require(path)
    gap = "" if not note.content or note.content.endswith("\n") else "\n"
    return _put(transaction, path, note.content + _in_style(gap + _as_lines(text), note.content), text)


def replace(transaction: Transaction, path: str, old: str, text: str) -> Written:
    content = transaction.require(path).content
    if old not in content:
        old = _in_style(old, content)
    start = content.find(old) if old else -1
    if start < 0:
        raise InvalidInput(
            f"That text does not occur in {path}.", "Read the note, and copy the text exactly."
        )
    if content.find(old, start + 1) >= 0:
        raise InvalidInput(
            f"That text occurs more than once in {path}.", "Include more of what surrounds it."
        )
    changed = content[:start] + _in_style(text, content) + content[start + len(old) :]
    # With no fences around it, `sync: false` may be a correction to a quoted setting.
    return _put(transaction, path, changed, text if frontmatter.read(text) else "")


def replace_section(transaction: Transaction, path: str, heading: str, text: str) -> Written:
    """Replace what lies under a heading, up to the next one of the same or a higher level."""
    note = transaction.require(path)
    check_size("The text", len(text))
    lines, headings = outline(note.body)
    title = heading.strip().lstrip("#").strip().casefold()
    level = len(heading.strip()) - len(heading.strip().lstrip("#"))
    matches = [found for found in headings if found.title.casefold() == title and level in (0, found.level)]
    if len(matches) != 1:
        known = ", ".join(f"{'#' * found.level} {found.title[:60]}" for found in headings[:30]) or "none"
        raise InvalidInput(
            f"{path} has {len(matches)} headings that match {heading[:100]!r}.", f"Its headings: {known}."
        )
    start, level = matches[0].end, matches[0].level
    end = next(
        (later.start for later in headings if later.start >= start and later.level <= level), len(lines)
    )
    new_lines, new_headings = outline(text.lstrip("\r\n"))
    if new_headings and new_headings[0].start == 0 and new_headings[0].title.casefold() == title:
        text = "".join(new_lines[new_headings[0].end :])  # The heading was sent along with its text.
    spaced = start < end and not lines[start].strip()
    section = "\n" * spaced + _as_lines(text.strip("\r\n")) + "\n" * (end < len(lines))
    before = note.content[: len(note.content) - len(note.body)] + "".join(lines[:start])
    section = section if before.endswith(("\n", "\r")) else f"\n{section}"
    return _put(transaction, path, before + _in_style(section, note.content) + "".join(lines[end:]), text)


def _put(transaction: Transaction, path: str, content: str, added: str) -> Written:
    note, masked = transaction.prepare(path, content)
    if frontmatter.sync_setting(added) is False and not note.private:
        raise InvalidInput(
            f"The text says `sync: false`, but {path} is synced.", "Save it as a note of its own."
        )
    return transaction.put_prepared(note, masked)


def _as_lines(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def _in_style(text: str, content: str) -> str:
    """With the line ends that the note already has."""
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in content else text
