"""A note as a tree of plain values. The page makes elements of it, so no markup is ever parsed there."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

LONGEST = 100_000
"""A longer note is shown as plain text."""

Node = str | dict[str, object]

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def tree(text: str) -> list[Node]:
    if len(text) <= LONGEST:
        try:
            return _children(SyntaxTreeNode(_parser.parse(text)))
        except RecursionError:
            pass  # Emphasis can nest without limit.
    return [{"tag": "pre", "children": [text]}]


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text" | "text_special":
            return [node.content]
        case "softbreak":
            return ["\n"]
        case "fence" | "code_block" | "code_inline":
            return [{"tag": "code" if node.type == "code_inline" else "pre", "children": [node.content]}]
        case "image":
            return [
                {
                    "tag": "a",
                    "href": node.attrs["src"],
                    "children": [f"Image: {node.content or node.attrs['src']}"],
                }
            ]
        case _ if node.type == "inline" or node.hidden:
            return _children(node)
    kept: dict[str, object] = {name: node.attrs[name] for name in ("href", "start") if name in node.attrs}
    return [{"tag": node.tag, **kept, "children": _children(node)}]
