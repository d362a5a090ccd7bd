"""The message. Users' text goes only where Slack reads no markup, and is escaped there too."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hub.sink import Event

LISTED = 10
DIFFS = 3
"""A digest of more notes than this shows no diffs."""

_SECTION_ROOM = 2900
_LINK = re.compile(r"https?://[\w.:/~%+@-]{1,1000}", re.ASCII)


@dataclass
class Change:
    """What a burst did to one note, all told."""

    first: Event
    last: Event
    count: int = 1

    @property
    def summary(self) -> str:
        if self.last.op == "delete":
            return f"deleted {self.last.path}"
        if self.first.previous_path:
            return f"renamed {self.first.previous_path} to {self.last.path}"
        return f"{'created' if self.first.op == 'create' else 'updated'} {self.last.path}"


def changes_in(events: Sequence[Event]) -> list[Change]:
    """A note that turns private is not mentioned at all, and a rename is mentioned once."""
    changes: dict[str, Change] = {}
    renamed = {(event.commit, event.previous_path) for event in events}
    for event in events:
        if event.withdrawn or (event.op == "delete" and (event.commit, event.path) in renamed):
            changes.pop(event.path, None)
        elif change := changes.get(event.path):
            change.last, change.count = event, change.count + 1
        else:
            changes[event.path] = Change(event, event)
    return list(changes.values())


def headline(changes: Sequence[Change]) -> str:
    names = list(dict.fromkeys(e.author or "Someone" for c in changes for e in (c.first, c.last)))
    who = ", ".join(_line(name, 60) for name in names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
    if len(changes) > 1:
        verb = "imported" if all(change.last.origin == "import" for change in changes) else "changed"
        return f"{who} {verb} {len(changes):,} notes"
    return f"{who} {_line(changes[0].summary, 500)}{_times(changes[0])}"


def bare(text: str) -> dict[str, Any]:
    return {
        "text": _escape(text),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def compose(changes: Sequence[Change], diffs: Mapping[str, str]) -> dict[str, Any]:
    lines = [headline(changes)]
    messages = {change.last.message for change in changes}
    if len(messages) == 1 and not _is_stock(message := messages.pop(), changes[0].last.path):
        lines.append(_line(message, 300))
    if len(changes) > 1:
        lines += [f"• {_line(change.summary, 150)}{_times(change)}" for change in changes[:LISTED]]
        lines += [f"and {len(changes) - LISTED:,} more"] * (len(changes) > LISTED)
    blocks = [_section("\n".join(lines))]
    blocks += [_section(f"{path}\n{diff}" if len(changes) > 1 else diff) for path, diff in diffs.items()]
    latest = max(reversed(changes), key=lambda change: change.last.timestamp).last
    label = f"commit {latest.commit[:7]}"
    if latest.commit_url and _LINK.fullmatch(latest.commit_url):
        label = f"<{latest.commit_url}|{label}>"
    blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": label, "verbatim": True}]})
    return {**bare(lines[0]), "blocks": blocks}


def _is_stock(message: str, path: str) -> bool:
    return message in ("", f"Update {path}", f"Delete {path}")


def _times(change: Change) -> str:
    return f" ({change.count:,} changes)" if change.count > 1 else ""


def _line(text: str, room: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= room else text[: room - 1] + "…"


def _section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "plain_text", "text": _escape(text), "emoji": False}}


def _escape(text: str) -> str:
    """Cut to what a section holds, never inside an entity."""
    parts: list[str] = []
    room = _SECTION_ROOM
    for character in text:
        part = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}.get(character, character)
        if (room := room - len(part) - (character > "\uffff")) < 0:
            return "".join(parts) + "…"
        parts.append(part)
    return "".join(parts)
