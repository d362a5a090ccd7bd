"""Writing a note again as Notion's markdown, version 2.

A note is never forwarded as it is: Notion's tags are live, and `<page url=…>` would move someone's page.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from markdown_it.tree import SyntaxTreeNode as Node

from sinks.notion import inline
from sinks.notion.inline import Resolve, Run
from sinks.notion.parse import parse

T = TypeVar("T")

MAX_BYTES = 50_000
MAX_BLOCKS = 200
"""The most in one `Block`: a small share of a page, so that pages fill evenly."""

_SLICE = 4000
"""Characters that stay under MAX_BYTES however they are escaped."""
_MAX_RUNS = 100
_MAX_ROWS = 99
_TASK = re.compile(r"\[([ xX])\][ \t]+(?=\S)")

# Notion's closed list, less the names that a fence cannot spell.
_LANGUAGES = """
abap abc agda arduino assembly bash basic bnf c c# c++ clojure coffeescript coq css dart dhall diff docker ebnf
elixir elm erlang f# flow fortran gherkin glsl go graphql groovy haskell hcl html idris java javascript json julia
kotlin latex less lisp livescript lua makefile markdown markup matlab mathematica mermaid nix objective-c ocaml
pascal perl php powershell prolog protobuf purescript python r racket reason ruby rust sass scala scheme scss shell
smalltalk solidity sql swift toml typescript vb.net verilog vhdl webassembly xml yaml
"""
_ALIASES = """
console=shell cpp=c++ cs=c# csharp=c# dockerfile=docker golang=go js=javascript jsonc=json jsx=javascript
kt=kotlin make=makefile md=markdown ps1=powershell py=python rb=ruby rs=rust sh=shell terraform=hcl tex=latex
ts=typescript tsx=typescript yml=yaml zsh=shell
"""
_LANGUAGE = {word.partition("=")[0]: word.rpartition("=")[2] for word in (_LANGUAGES + _ALIASES).split()}


class Block(NamedTuple):
    text: str
    blocks: int = 1
    """How many blocks Notion makes of it, nested ones included."""


def size(text: str) -> int:
    """The bytes that it takes in a request."""
    return len(json.dumps(text, ensure_ascii=False).encode()) + 2


def join(blocks: Sequence[Block]) -> Block:
    return Block("\n\n".join(block.text for block in blocks), sum(block.blocks for block in blocks))


def batches(
    items: Iterable[T], cost: Callable[[T], tuple[int, int]], limits: tuple[float, float]
) -> list[list[T]]:
    """The items in order, in as few lists as keep both costs within their limits."""
    found: list[list[T]] = []
    total = (0, 0)
    for item in items:
        own = cost(item)
        total = (total[0] + own[0], total[1] + own[1])
        if not found or total[0] > limits[0] or total[1] > limits[1]:
            found.append([])
            total = own
        found[-1].append(item)
    return found


def render(markdown: str, resolve: Resolve) -> list[Block]:
    """Top-level blocks, each within MAX_BYTES and MAX_BLOCKS."""
    tokens = parse(markdown)
    if tokens is None:
        return list(_code(markdown, ""))
    for (
        token
    ) in tokens:  # Emphasis nests without limit, so it stays out of the tree, which is built by recursion.
        token.meta["children"], token.children = token.children, None
    return list(_Renderer(resolve).all(Node(tokens).children))


def fence(text: str, language: str = "") -> str:
    ticks, body = inline.backticks(text, 3), text.removesuffix("\n")
    return f"{ticks}{language}\n{body}\n{ticks}"


def heading(level: int, line: Sequence[Run]) -> Block:
    text = inline.write(line)
    if text.endswith("#") and not text.endswith("\\#"):  # It would be taken for a closing mark.
        text = text[:-1] + "\\#"
    return Block(f"{'#' * min(level, 4)} {text}".rstrip())


def _slices(text: str) -> Iterator[str]:
    """Cut at the end of a line, or else of a word, where there is one."""
    start = 0
    while len(text) - start > _SLICE:
        limit = start + _SLICE
        end = (text.rfind("\n", start, limit) + 1) or (text.rfind(" ", start, limit) + 1) or limit
        yield text[start:end]
        start = end
    yield text[start:]


def _code(text: str, language: str) -> Iterator[Block]:
    for lines in batches(_slices(text), lambda part: (size(part), 0), (MAX_BYTES / 2, 0)):
        yield Block(fence("".join(lines), language))


def _lines(line: Sequence[Run]) -> list[list[Run]]:
    """Runs in groups that one block can hold."""
    short = (run._replace(text=text) for run in line for text in _slices(run.text))
    return batches(
        short,
        lambda run: (size(inline.escape(run.text) + (run.url or "")) + 30, 1),
        (MAX_BYTES / 2, _MAX_RUNS),
    )


def _fits(block: Block) -> bool:
    return block.blocks <= MAX_BLOCKS and size(block.text) <= MAX_BYTES


def _indent(text: str, prefix: str) -> str:
    return "\n".join(prefix + line if line else prefix.rstrip() for line in text.split("\n"))


class _Renderer:
    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve

    def all(self, nodes: Iterable[Node]) -> Iterator[Block]:
        for node in nodes:
            yield from self._one(node)

    def _one(self, node: Node) -> Iterator[Block]:
        match node.type:
            case "paragraph":
                yield from self._paragraphs(self._runs(node))
            case "definition":
                yield from self._paragraphs([Run(node.content)])
            case "heading":
                yield from (heading(int(node.tag[1]), line) for line in _lines(self._runs(node)))
            case "fence" | "code_block":
                yield from _code(node.content, _LANGUAGE.get("".join(node.info.lower().split()[:1]), ""))
            case "hr":
                yield Block("---")
            case "blockquote":
                children = list(self.all(node.children))
                inner = join(children)
                quote = Block(_indent(inner.text, "> "), inner.blocks + 1)
                yield from [quote] if _fits(quote) else children
            case "table":
                yield from self._table(node)
            case _:
                for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                    yield from self._item(item, "-" if node.type == "bullet_list" else f"{number % 10**9}.")

    def _runs(self, node: Node) -> list[Run]:
        return inline.runs(node.children[0].meta["children"], self._resolve)

    def _paragraphs(self, line: Sequence[Run]) -> list[Block]:
        return [Block(text) for text in map(inline.write, _lines(line)) if text]

    def _item(self, item: Node, marker: str) -> Iterator[Block]:
        nodes, box, lead = item.children, "", []
        if nodes and nodes[0].type == "paragraph":
            line = self._runs(nodes[0])
            task = _TASK.match(nodes[0].children[0].content)
            if task and marker == "-" and line and line[0].text.startswith(task[0]):
                box, line[0] = f"[{task[1].lower()}] ", line[0]._replace(text=line[0].text[task.end() :])
            nodes, lead = nodes[1:], self._paragraphs([run for run in line if run.text])
        first = f"{marker} {box}{lead[0].text}" if lead else marker
        children = [*lead[1:], *self.all(nodes)]
        inner = join(children)
        nested = ("\n\n" if lead else "\n") + _indent(inner.text, " " * (len(marker) + 1)) if children else ""
        whole = Block(first + nested, inner.blocks + 1)
        yield from [whole] if _fits(whole) else [Block(first), *children]

    def _table(self, table: Node) -> Iterator[Block]:
        cells = [
            [self._runs(cell) for cell in row.children] for part in table.children for row in part.children
        ]
        header, *rows = (
            f"| {' | '.join(inline.write(cell, in_table=True) for cell in row)} |" for row in cells
        )
        header += "\n|" + " --- |" * len(cells[0])
        too_long = max(map(size, (header, *rows))) > MAX_BYTES / 2
        if too_long or any(len(cell) > _MAX_RUNS for row in cells for cell in row):
            yield from (block for row in cells for cell in row for block in self._paragraphs(cell))
            return
        for some in batches(rows, lambda row: (size(row), 1), (MAX_BYTES / 2, _MAX_ROWS)) or [[]]:
            yield Block("\n".join((header, *some)), len(some) + 2)
