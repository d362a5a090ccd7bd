"""A few changed lines. An event does not carry the old text, so the sink has to remember something of it."""

import zlib
from collections import Counter

from hub.sink import Event, Note, State

SHOWN = 5
"""Lines added, and lines removed."""
_WIDTH = 160
_MOST_LINES = 5000
_RECENT = 100


class Differ:
    """The state holds only checksums of lines, so no note's text is stored that would have to be erased.

    The lines of recent notes are kept in memory. Without them, removed lines are counted, not shown.
    """

    def __init__(self) -> None:
        self._recent: dict[str, dict[int, str]] = {}

    def diff(self, state: State, first: Event, last: Event) -> str:
        """From before `first` to after `last`. Empty if the sink never saw the earlier version."""
        sha, old = state.get(first.path, (None, []))
        if first.op == "create":
            old = []
        elif sha != first.previous_sha:
            return ""
        lines = _lines(last)
        new = {_checksum(line): line for line in lines}
        before, after = Counter(old), Counter(map(_checksum, lines))
        known = self._recent.get(first.path, {})
        gone = list((before - after).elements())
        removed = [known[checksum] for checksum in gone if checksum in known]
        added = [new[checksum] for checksum in (after - before).elements()]
        return "\n".join(_show("-", removed, len(gone), "removed") + _show("+", added, len(added), "added"))

    async def remember(self, state: State, event: Event) -> None:
        self._recent.pop(event.path, None)
        lines = _lines(event)
        if event.content is not None and len(lines) <= _MOST_LINES:
            await state.set(event.path, [event.sha, [_checksum(line) for line in lines]])
            self._recent[event.path] = {_checksum(line): line[: _WIDTH + 1] for line in lines}
            if len(self._recent) > _RECENT:
                del self._recent[next(iter(self._recent))]
        elif state.get(event.path):
            await state.set(event.path, None)


def _lines(event: Event) -> list[str]:
    body = Note(event.path, event.sha or "", event.content or "").body
    return [line.strip() for line in body.splitlines() if line.strip()]


def _checksum(line: str) -> int:
    return zlib.crc32(line.encode())


def _show(sign: str, lines: list[str], count: int, verb: str) -> list[str]:
    shown = [f"{sign} {line[:_WIDTH]}{'…' * (len(line) > _WIDTH)}" for line in lines[:SHOWN]]
    if rest := count - len(shown):
        shown.append(f"{sign} ({rest:,}{' more' * bool(shown)} line{'s' * (rest > 1)} {verb})")
    return shown
