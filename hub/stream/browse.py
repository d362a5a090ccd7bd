"""Paging back through events, newest first, at a cost that does not grow with the stream."""

import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from hub.stream.event import Event
from hub.stream.reader import Stream

_SEARCH_SECONDS = 0.1
_WIDEST_SPAN = 2048


@dataclass
class Page:
    events: list[tuple[int, Event]]
    before: int | None
    """Where the next page starts. None when nothing older is left."""


async def browse(
    stream: Stream, wanted: Callable[[Event], bool], *, after: int, before: int, size: int
) -> Page:
    """The newest wanted events between two sequence numbers. Where few match, the page comes back short."""
    found: list[tuple[int, Event]] = []
    span, deadline = 2 * size + 2, time.monotonic() + _SEARCH_SECONDS
    while before > after + 1:
        start, window = max(after + 1, before - span), []
        async with aclosing(stream.scan(start, stream.layout.files)) as messages:  # type: ignore[type-var]
            async for sequence, message in messages:
                if sequence >= before:
                    break
                if isinstance(message, Event) and wanted(message):
                    window.append((sequence, message.model_copy(update={"content": None})))
        found += reversed(window)
        if len(found) > size:
            return Page(found[:size], found[size - 1][0])
        before, span = start, min(4 * span, _WIDEST_SPAN)
        if len(found) == size or time.monotonic() > deadline:
            break
    return Page(found, before if before > after + 1 else None)
