"""Making sense of a page as Notion gives it back, which is never quite as it was sent."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from sinks.notion.inline import escape

_CHILD = re.compile(r'<(page|database|folder)\s(?:[^>]*\s)?url="([^"]*)"')
_NO_CONTENT = re.compile(r"<(p|br|empty-block) ?/>")
# Notion nests blocks in tags, and indents what is inside them.
_PARSER = MarkdownIt("js-default", {"html": True}).disable(["html_block", "code"])


def page_id(text: str) -> str | None:
    """The id at the end of an id or a page's address, as 32 hex digits."""
    digits = text.rstrip("/").replace("-", "")[-32:].lower()
    return digits if re.fullmatch("[0-9a-f]{32}", digits) else None


def address(page: str) -> str:
    return f"https://app.notion.com/p/{page}"


def page_tag(page: str, title: str) -> str:
    """What keeps a subpage alive when its parent is rewritten."""
    return f'<page url="{address(page)}">\n{escape(title)}\n</page>'


@dataclass
class Child:
    kind: str
    opening: str
    title: str = ""

    @property
    def tag(self) -> str:
        if self.opening.endswith("/>"):
            return self.opening
        return f"{self.opening}\n{escape(self.title)}\n</{self.kind}>"


@dataclass
class Content:
    paragraphs: list[str] = field(default_factory=list)
    children: dict[str, Child] = field(default_factory=dict)
    """Subpages and databases, by id."""
    is_blank: bool = True
    """Whether it holds nothing but those."""

    @property
    def letters(self) -> str:
        """The text without spaces, whose form no spelling of the markup changes."""
        return "".join("".join(self.paragraphs).split())


def read(markdown: str) -> Content:
    content, child = Content(), None
    for block in _PARSER.parse(markdown):
        words = [block.content] if block.type == "fence" else []
        content.is_blank &= block.type in ("paragraph_open", "inline", "paragraph_close")
        in_code = False
        for token in block.children or []:
            is_tag = token.type == "html_inline"
            if is_tag and token.content in ("<code>", "</code>"):
                in_code = token.content == "<code>"
            elif is_tag and not in_code and (found := _CHILD.match(token.content)):
                child = content.children[page_id(found[2].partition("?")[0]) or found[2]] = Child(
                    found[1], token.content
                )
                child = None if token.content.endswith("/>") else child
            elif child and is_tag and token.content == f"</{child.kind}>":
                child.title, child = child.title.strip(), None
            elif child:
                child.title += token.content
            elif is_tag:
                content.is_blank &= bool(_NO_CONTENT.fullmatch(token.content))
            else:
                words.append(token.content)
                content.is_blank &= token.type != "image" and not token.content.strip()
        if text := "".join(words).strip():
            content.paragraphs.append(text)
    return content
