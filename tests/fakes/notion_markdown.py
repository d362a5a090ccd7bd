"""Notion-flavored Markdown as the fake Notion reads and writes it. It shares no code with the sink.

Where Notion's documentation leaves a behaviour open, this takes the less forgiving reading.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

SHORT_LANGUAGES = {"python": "py", "javascript": "js", "typescript": "ts", "": "txt"}
STYLES = {"strong": "b", "em": "i", "s": "s"}
LIVE_TAGS = {
    "page",
    "database",
    "folder",
    "mention",
    "date",
    "synced-block",
    "callout",
    "toggle",
    "embed",
    "file",
}
CHILD = re.compile(r'<(page|database)(?: url="([^"]*)")?>\n(.*)\n</\1>\s*')

PARSER = MarkdownIt("js-default", {"html": True}).disable("text_join")
PARSER.validateLink = lambda url: True


class Invalid(Exception):
    """Becomes a 400 validation_error."""


def unparsable(why):
    return Invalid(f"Markdown errors blocked parsing: {why}")


@dataclass(frozen=True)
class Span:
    text: str
    styles: frozenset = frozenset()
    url: str | None = None


@dataclass
class Block:
    type: str
    spans: list = field(default_factory=list)
    children: list = field(default_factory=list)
    detail: object = None
    """A heading's level, a code block's language, a to-do's tick, a row's cells, or a child's id."""

    @property
    def text(self):
        if self.type == "table_row":
            return " ".join("".join(span.text for span in cell) for cell in self.detail)
        return "".join(span.text for span in self.spans)


def walk(blocks):
    for block in blocks:
        yield block
        yield from walk(block.children)


def parse_v1(markdown):
    """The older dialect, in which every line is a block."""
    return [Block("paragraph", [Span(line)]) for line in markdown.split("\n") if line]


def parse(markdown):
    return _blocks(SyntaxTreeNode(PARSER.parse(markdown)).children)


def _blocks(nodes):
    return [block for node in nodes for block in _block(node)]


def _block(node):
    match node.type:
        case "paragraph":
            inline = node.children[0]
            if [child.type for child in inline.children] == ["image"]:
                return [Block("image", detail=inline.children[0].attrs["src"])]
            return [Block("paragraph", _spans(inline))]
        case "heading":
            if int(node.tag[1]) > 4:
                raise unparsable("headings stop at level 4")
            return [Block("heading", _spans(node.children[0]), detail=int(node.tag[1]))]
        case "fence":
            return [Block("code", [Span(node.content.removesuffix("\n"))], detail=node.info.strip())]
        case "code_block":
            raise unparsable("code must be fenced")
        case "hr":
            return [Block("divider")]
        case "blockquote":
            return [_container("quote", node)]
        case "bullet_list" | "ordered_list":
            return [_item(item, node.type == "ordered_list") for item in node.children]
        case "table":
            rows = [row for part in node.children for row in part.children]
            cells = [[_spans(cell.children[0]) for cell in row.children] for row in rows]
            return [Block("table", children=[Block("table_row", detail=row) for row in cells])]
    if child := CHILD.fullmatch(node.content):
        title = _spans(SyntaxTreeNode(PARSER.parseInline(child[3])).children[0])
        return [Block(f"child_{child[1]}", title, detail=child[2] and child[2][-32:])]
    if node.content.strip() == "<p />":
        return [Block("paragraph")]
    raise unparsable("unclosed or unsupported tag")


def _container(kind, node):
    children = _blocks(node.children)
    spans = children.pop(0).spans if children and children[0].type == "paragraph" else []
    return Block(kind, spans, children)


def _item(node, is_numbered):
    block = _container("numbered_list_item" if is_numbered else "bulleted_list_item", node)
    if block.spans and (box := re.match(r"\[([ xX])\] ", node.children[0].children[0].content)):
        block.spans[0] = replace(block.spans[0], text=block.spans[0].text[4:])
        block.type, block.detail = "to_do", box[1] != " "
    return block


def _spans(inline):
    spans, styles, url = [], [], None
    for token in inline.token.children:
        name, _, edge = token.type.rpartition("_")
        text, code = "", ()
        if name in STYLES:
            (styles.append if edge == "open" else styles.remove)(STYLES[name])
        elif name == "link":
            url = _checked(token.attrs["href"]) if edge == "open" else None
        elif token.type == "image":
            raise unparsable("an image must be a block by itself")
        elif token.type == "html_inline":
            text = _tag(token.content, styles)
        elif token.type == "code_inline":
            text, code = token.content, ("code",)
        elif token.type in ("softbreak", "hardbreak"):
            text = " " if token.type == "softbreak" else "\n"
        elif token.type == "text" and re.search(r"\$|\[\^|:\w+:", token.content):
            raise unparsable("text that would become maths, a citation or an emoji")
        else:
            text = token.content
        spans.append(Span(text, frozenset((*styles, *code)), url))
    if styles:
        raise unparsable("unclosed tag")
    groups = groupby((span for span in spans if span.text), key=lambda span: (span.styles, span.url))
    spans = [Span("".join(span.text for span in group), *look) for look, group in groups]
    if len(spans) > 100:
        raise Invalid("body failed validation: rich_text.length should be ≤ 100")
    return spans


def _tag(tag, styles):
    closing, name = re.match(r"<(/?)([\w-]*)", tag).groups()
    if name == "br":
        return "\n"
    if name in LIVE_TAGS or (closing and name in ("b", "i", "s", "code") and name not in styles):
        raise unparsable(f"misplaced tag {name}")
    if name in ("b", "i", "s", "code"):
        (styles.remove if closing else styles.append)(name)
    return ""  # Other HTML is removed.


def _checked(url):
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or len(url) > 2000:
        raise Invalid("Invalid URL for link")
    return url


def write(blocks, title_of):
    """What reading the page gives, which is not what was sent."""
    return "\n\n".join(_write(block, title_of) for block in blocks)


def _write(block, title_of):
    text, inside = _rich(block.spans), write(block.children, title_of)
    match block.type:
        case "heading":
            return f"{'#' * block.detail} {text}"
        case "code":
            ticks = "`" * max([2, *map(len, re.findall("`+", block.text))]) + "`"
            return f"{ticks}{SHORT_LANGUAGES.get(block.detail, block.detail)}\n{block.text}\n{ticks}"
        case "divider":
            return "***"
        case "image":
            return f"![]({block.detail})"
        case "quote":
            return f"<quote>\n{text}\n\n{inside}\n\n</quote>" if inside else f"> {text}"
        case "table_row":
            return f"| {' | '.join(map(_rich, block.detail))} |"
        case "table":
            header, *rows = inside.split("\n\n")
            return "\n".join([header, "|" + " - |" * len(block.children[0].detail), *rows])
        case "child_page" | "child_database":
            tag, title = block.type.removeprefix("child_"), _rich([Span(title_of(block.detail))])
            return f'<{tag} url="https://app.notion.com/p/{block.detail}">\n{title}\n</{tag}>'
        case "paragraph":
            return text or "<p />"
    marker = "1. " if block.type == "numbered_list_item" else "- "
    box = f"[{'x' if block.detail else ' '}] " if block.type == "to_do" else ""
    nested = "".join(f"\n{' ' * len(marker)}{line}" for line in inside.split("\n") if inside)
    return f"{marker}{box}{text}" + ("\n" if text and inside else "") + nested


def _rich(spans):
    parts = []
    for span in spans:
        text = re.sub(r"[\\*_~`$\[\]<>|^&#!]", r"\\\g<0>", span.text).replace("\n", "<br />")
        for style in sorted(span.styles):
            text = f"<{style}>{text}</{style}>"
        parts.append(f"[{text}](<{span.url}>)" if span.url else text)
    return re.sub(r"^(\s*\d+(?=[.)])|\s*(?=[-+=]))", r"\1\\", "".join(parts))
