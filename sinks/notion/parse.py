"""Parsing a note: CommonMark with tables, strikethrough and wiki links, where raw HTML is only text."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_MAX_NESTING = 40
_WIKI = re.compile(r"\[\[([^\[\]\n`]{1,500})\]\](?!\()")


def parse(text: str) -> list[Token] | None:
    """None if the text nests so deeply that the parser would drop some of it."""
    tokens = _PARSER.parse(text)
    return tokens if all(token.level < _MAX_NESTING - 1 for token in tokens) else None


def _wiki_link(state: StateInline, silent: bool) -> bool:
    # In silent mode the parser is looking for the end of an ordinary link's label, and counts brackets.
    match = None if silent else _WIKI.match(state.src, state.pos, state.posMax)
    if match:
        state.push("wiki", "", 0).content = match[1]
        state.pos = match.end()
    return bool(match)


def _keep_excess_cells(state: StateCore) -> None:
    """A table drops the cells beyond its header's width. An unescaped `[[note|alias]]` makes one."""
    lines = state.src.split("\n")
    source, cells, in_body = "", list[Token](), False
    for token in state.tokens:
        if token.type == "tr_open" and token.map:
            source, cells = lines[token.map[0]], []
        elif token.type == "inline":
            cells.append(token)
        elif token.tag == "tbody":
            in_body = token.nesting > 0
        elif token.type == "tr_close" and in_body:
            written = escapedSplit(source.lstrip("> \t").rstrip().removeprefix("|"))
            if excess := "|".join(written[len(cells) :]).rstrip("| "):
                cells[-1].content += f"|{excess}"


def _keep_unused_definitions(state: StateCore) -> None:
    """A link definition that no link uses may be a footnote, so it stays as text."""
    links = [child for token in state.tokens for child in token.children or []]
    used = {link.meta.get("label") for link in links}
    lines = state.src.split("\n")
    for token in state.tokens:
        if token.type == "definition" and token.map:
            if token.meta["id"] not in used:
                token.content = "\n".join(line.strip() for line in lines[slice(*token.map)])
            used.discard(token.meta["id"])


_PARSER = MarkdownIt(
    "js-default", {"maxNesting": _MAX_NESTING, "inline_definitions": True, "store_labels": True}
)
_PARSER.inline.ruler.before("link", "wiki", _wiki_link)
_PARSER.core.ruler.before("inline", "excess_cells", _keep_excess_cells)
_PARSER.core.ruler.push("unused_definitions", _keep_unused_definitions)
