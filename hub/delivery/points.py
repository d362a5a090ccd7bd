"""Points in history, as `--at` and `--since` name them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from hub.errors import InvalidInput, NotFound
from hub.stream.event import Checkpoint
from hub.stream.reader import Stream

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


async def _checkpoints(stream: Stream) -> list[tuple[int, Checkpoint]]:
    stored = stream.scan(subject=stream.layout.checkpoint)
    return [(sequence, message) async for sequence, message in stored if isinstance(message, Checkpoint)]


async def sequence_of(stream: Stream, commit: str) -> tuple[int, Checkpoint]:
    """The checkpoint of the commit whose id starts with this."""
    found = [item for item in await _checkpoints(stream) if item[1].commit.startswith(commit.lower())]
    if len({checkpoint.commit for _, checkpoint in found}) != 1:
        raise NotFound(
            f"{'Several published commits start' if found else 'No published commit starts'} with {commit}.",
            "See `memstream tail --all --no-follow --json` for the commits.",
        )
    return found[-1]


def _moment(point: str, day_at: time) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if ago := re.fullmatch(r"(\d{1,3})([mhdw])", point):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        if re.fullmatch(r"\d{4}-\d\d-\d\d", point):
            return datetime.combine(date.fromisoformat(point), day_at).astimezone()
        if "-" in point:
            return datetime.fromisoformat(point).astimezone()
    return None


async def find_commit(stream: Stream, point: str, *, before: bool) -> str:
    """The last commit at a point or, for a time and with `before`, before it. Empty if there was none yet.

    A bare date is all of that day, in local time.
    """
    moment = _moment(point.strip(), time.min if before else time.max)
    if moment is None:
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}", point):
            raise InvalidInput(
                f"`{point}` is neither a commit nor a time.",
                "Give a commit id, 2026-03-14, 2026-03-14T12:00, or an age such as 90m, 12h, 7d or 2w.",
            )
        return (await sequence_of(stream, point))[1].commit
    commit = ""
    for _, checkpoint in await _checkpoints(stream):
        if checkpoint.timestamp < moment or (checkpoint.timestamp == moment and not before):
            commit = checkpoint.commit
        elif before:  # Commit times need not rise. In doubt, more is resent.
            break
    return commit
