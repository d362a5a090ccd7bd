"""What the document should say, and how what it says differs from that."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hub.sink import Drift, Note, whole_text

SEPARATOR = "\n\n---\n\n"

_STRIPPED_BY_GOOGLE = re.compile(r"[\x00-\x08\x0c-\x1f\ue000-\uf8ff]")


def units(text: str) -> int:
    """Google counts in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


@dataclass
class Rendering:
    sections: dict[str, str]
    """The text of each note that fits, by path."""
    left_out: list[str]
    notice: str = ""

    @property
    def text(self) -> str:
        return SEPARATOR.join(filter(None, [self.notice, *self.sections.values()]))


def render(notes: Mapping[str, Note], limit: int) -> Rendering:
    """Whole notes, in order, for as long as they fit. A notice at the top names the others."""
    sections = {path: _as_stored(whole_text([note])) for path, note in notes.items()}
    sizes = {path: units(text) + len(SEPARATOR) for path, text in sections.items()}
    if sum(sizes.values()) - len(SEPARATOR) <= limit:
        return Rendering(sections, [])
    notice_room = max(500, limit // 20)
    room, left_out = limit - notice_room, []
    for path, size in sizes.items():
        if size <= room:
            room -= size
        else:
            left_out.append(path)
            del sections[path]
    return Rendering(sections, left_out, _notice(left_out, len(notes), notice_room + room))


def _as_stored(text: str) -> str:
    """Leave out what Google would drop, so that lengths and comparisons hold."""
    return _STRIPPED_BY_GOOGLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def _notice(left_out: list[str], total: int, room: int) -> str:
    lines = [f"This document is full, and lacks {len(left_out):,} of the memory's {total:,} notes:\n"]
    room -= units(lines[0]) + 100
    for number, path in enumerate(left_out):
        if (room := room - units(path) - 3) < 0:
            lines.append(f"- and {len(left_out) - number:,} more")
            break
        lines.append(f"- {path}")
    return _as_stored("\n".join(lines))


def compare(expected: Rendering, actual: str) -> Drift:
    drift = Drift()
    if actual == expected.text:
        return drift
    framed, position = f"{SEPARATOR}{actual}{SEPARATOR}", 0
    lines = set(actual.split("\n"))
    for path, section in expected.sections.items():
        whole = f"{SEPARATOR}{section}{SEPARATOR}"
        if (found := framed.find(whole, position)) >= 0:
            position = found + len(whole) - len(SEPARATOR)
        else:
            (drift.stale if section.partition("\n")[0] in lines else drift.missing).append(path)
    if not drift.stale and not drift.missing:
        drift.extra.append("(text of no note)")
    return drift


def text_of(content: Iterable[dict[str, object]]) -> str:
    """A body's text, less its final newline. A table or a picture counts as one character."""
    parts = []
    for block in content:
        if isinstance(paragraph := block.get("paragraph"), dict):
            parts += ["\ufffc"] * len(paragraph.get("positionedObjectIds", ()))
            parts += [item.get("textRun", {}).get("content", "\ufffc") for item in paragraph["elements"]]
        elif "sectionBreak" not in block:
            parts.append("\ufffc")
    return "".join(parts).removesuffix("\n")
