"""Spreading a text over pages, so that an edit changes only the page that it falls on."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from sinks.notion import inline, render
from sinks.notion.records import Form, Part
from sinks.notion.render import Block

PAGE = (200_000, 900)
"""The bytes and blocks on one page. Notion's limits for markdown are unpublished, and these are safely under."""
_ROOMY = (PAGE[0] * 0.75, PAGE[1] * 0.75)
_ANCHORS = 4


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Piece:
    """What is never split between pages: a note, a stretch of a long one, or a line of the index."""

    path: str
    position: int
    block: Block
    source: str
    """What to show in a code block if Notion cannot parse `block`."""

    @cached_property
    def anchor(self) -> str:
        return digest(f"{self.position} {self.path}")

    @cached_property
    def digest(self) -> str:
        return digest(self.block.text)

    @cached_property
    def cost(self) -> tuple[int, int]:
        return render.size(self.block.text), self.block.blocks

    def text(self, form: Form | None = None) -> str:
        if form == "omitted":
            return f"Notion would not take the text of {inline.escape(self.path)} that belongs here."
        return render.fence(self.source) if form == "plain" else self.block.text


def pieces(path: str, blocks: Iterable[Block], source: str) -> list[Piece]:
    limits = (render.MAX_BYTES, render.MAX_BLOCKS)
    groups = render.batches(blocks, lambda block: (render.size(block.text), block.blocks), limits)
    return [
        Piece(path, position, block, source if len(groups) == 1 else block.text)
        for position, block in enumerate(map(render.join, groups))
    ]


def _split(content: Sequence[Piece], limits: tuple[float, float]) -> list[list[Piece]]:
    return render.batches(content, lambda piece: piece.cost, limits) or [[]]


def arrange(content: Sequence[Piece], parts: Sequence[Part]) -> list[tuple[Part, list[Piece]]]:
    """Each page with its pieces. A new part has no id yet, and one that is left out is no longer needed."""
    kept = [(parts[0], 0)]
    if len(parts) > 1 and len(_split(content, _ROOMY)) > 1:
        places = {piece.anchor: place for place, piece in enumerate(content)}
        for part in parts[1:]:
            start = next((places[anchor] for anchor in part.anchors if anchor in places), 0)
            if start > kept[-1][1]:
                kept.append((part, start))
    arranged: list[tuple[Part, list[Piece]]] = []
    for (part, start), (following, end) in zip(kept, [*kept[1:], (None, len(content))], strict=True):
        own, *overflow = _split(content[start:end], PAGE)
        if overflow:  # Leave room on each page, so that the next edit does not split it again.
            own, *overflow = _split(content[start:end], _ROOMY)
        numbers = _numbers(part.number, following.number if following else None, len(overflow))
        spare = {other.number: other for other in parts}
        arranged.append((part, own))
        for number, group in zip(numbers, overflow, strict=True):
            arranged.append((spare.get(number) or Part(number=number), group))
    return arranged


def anchors(content: Sequence[Piece]) -> list[str]:
    return [piece.anchor for piece in content[:_ANCHORS]]


def _numbers(low: Decimal, high: Decimal | None, count: int) -> Iterator[Decimal]:
    step = Decimal(1)
    while high is not None and count and low + step * count >= high:
        step /= 10
    return (low + step * (place + 1) for place in range(count))
