"""Inline text: from parsed CommonMark to styled runs, as Notion holds it, and from runs to its markdown."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import normalizeLink
from markdown_it.token import Token

Resolve = Callable[[str, bool], str | None]
"""From a link's target, and whether it is a wiki link, to the address of that note's page."""

MAX_URL = 2000

_MARKS = {"strong": ("**", "b"), "em": ("*", "i"), "s": ("~~", "s")}
_SPECIAL = re.compile(r"[\\*_~`$\[\]<>{}|^&]|:(?=[\w+-]{1,100}:)")
_BLOCK_MARKER = re.compile(r"^(\d{1,9}(?=[.)])|(?=[-+=#]))")
_BARE_URL = re.compile(r"(https?://[^\s<>\"]*[^\s<>\".,;:!?')\]])")
_CHECKER = MarkdownIt("commonmark").enable("strikethrough")


class Run(NamedTuple):
    text: str
    marks: frozenset[str] = frozenset()
    url: str | None = None
    code: bool = False


def runs(tokens: Iterable[Token], resolve: Resolve) -> list[Run]:
    return _merge(_walk(tokens, resolve, (), None))


def _walk(
    tokens: Iterable[Token], resolve: Resolve, outer: Sequence[str], outer_url: str | None
) -> Iterator[Run]:
    marks, url, aside = list(outer), outer_url, ""
    for token in tokens:
        kind, _, edge = token.type.rpartition("_")
        style = frozenset(marks)
        if kind in _MARKS:
            (marks.append if edge == "open" else marks.remove)(kind)
        elif token.type == "link_open":
            url, aside = _destination(token, "href", resolve)
        elif token.type == "link_close":
            url = outer_url
            yield Run(aside, style, url)
        elif token.type == "image":
            # Notion refuses an image within text, and would fetch one that stands alone.
            source, remark = _destination(token, "src", resolve)
            label = list(_walk(token.children or [], resolve, marks, url or source))
            yield from (
                label if any(run.text.strip() for run in label) else [Run("image", style, url or source)]
            )
            yield Run(f" ({source}){remark}" if url and source else remark, style, url)
        elif token.type == "wiki":
            target, _, alias = token.content.partition("|")
            page = None if url else resolve(target, True)
            yield Run((alias.strip() or target) if page else f"[[{token.content}]]", style, page or url)
        elif token.type in ("softbreak", "hardbreak"):
            yield Run("\n", style, url)
        elif url or token.type == "code_inline":
            yield Run(token.content, style, url, token.type == "code_inline")
        else:
            # An escape inside a bare address would become part of the link that Notion makes of it.
            for position, text in enumerate(_BARE_URL.split(token.content)):
                yield Run(text, style, _web_address(normalizeLink(text)) if position % 2 else None)


def _destination(token: Token, attribute: str, resolve: Resolve) -> tuple[str | None, str]:
    """Where a link leads in Notion, if anywhere, and the text for what a link there cannot carry."""
    target = str(token.attrs[attribute])
    url = _web_address(target) or resolve(target, False)
    shown = url or token.markup == "autolink"
    remarks = filter(None, ("" if shown else unquote(target), token.attrs.get("title")))
    return url, "".join(f" ({remark})" for remark in remarks)


def _web_address(target: str) -> str | None:
    try:
        parts = urlsplit(target)
        is_valid = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        return None
    is_valid = is_valid and bool(re.fullmatch(r"[\w.:-]+", parts.hostname or ""))
    return target if is_valid and len(target) <= MAX_URL else None


def _merge(found: Iterable[Run]) -> list[Run]:
    groups = groupby((run for run in found if run.text), key=lambda run: run[1:])
    return [Run("".join(run.text for run in group), *style) for style, group in groups]


def escape(text: str) -> str:
    """Text that stays text, on one line."""
    return re.sub(r"\r\n?|\n", "<br />", _SPECIAL.sub(r"\\\g<0>", text))


def write(line: Sequence[Run], *, in_table: bool = False) -> str:
    """One line of markdown that shows these runs, and opens no block of any kind."""
    if not any(run.text.strip() for run in line):
        return ""
    # Whether `*` opens or closes depends on its neighbours. Where it would be misread, tags say the same.
    tags = any(run.marks for run in line) and _styles(_read(_spell(line, tags=False))) != _styles(line)
    if in_table:
        line = [run._replace(text=run.text.replace("|", "\\|")) if run.code else run for run in line]
    return _BLOCK_MARKER.sub(r"\1\\", _spell(line, tags=tags).strip(), count=1)


def _read(text: str) -> list[Run]:
    return runs(_CHECKER.parseInline(text.replace("<br />", "&#10;"))[0].children or [], lambda *_: None)


def _styles(line: Iterable[Run]) -> list[Run]:
    return _merge(run._replace(url=None) for run in line)


def _spell(line: Iterable[Run], *, tags: bool) -> str:
    parts: list[str] = []
    for marks, styled in groupby(line, key=lambda run: run.marks):
        inner: list[str] = []
        for url, linked in groupby(styled, key=lambda run: run.url):
            text = "".join(_code(run.text) if run.code else escape(run.text) for run in linked)
            _append(inner, link(text, url) if url else text)
        text = "".join(inner)
        for name, (delimiter, tag) in _MARKS.items():
            if name in marks:
                text = f"<{tag}>{text}</{tag}>" if tags else f"{delimiter}{text}{delimiter}"
        _append(parts, text)
    return "".join(parts)


def _append(parts: list[str], text: str) -> None:
    if parts and parts[-1].endswith("!") and text.startswith("["):  # Together they would open an image.
        parts[-1] = parts[-1][:-1] + "\\!"
    parts.append(text)


def link(label: str, url: str) -> str:
    return "[{}]({})".format(label, re.sub(r"[()]|&(?=#?\w{1,40};)", r"\\\g<0>", url))


def backticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    ticks = backticks(text, 1)
    space = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{space}{text}{space}{ticks}"
