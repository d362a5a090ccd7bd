"""A note's headings, as a markdown reader sees them: a `#` inside code is none."""

import re
from typing import NamedTuple


class Heading(NamedTuple):
    level: int
    title: str
    start: int
    """Its first line."""
    end: int
    """The line after it."""


def outline(text: str) -> tuple[list[str], list[Heading]]:
    """The text's lines, with their ends, and its headings."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable("inline").parse(text)
    headings = [
        Heading(int(token.tag[1]), tokens[number + 1].content, token.map[0], token.map[1])
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    return re.findall(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++", text), headings
