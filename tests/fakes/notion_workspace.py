"""The fake Notion's pages, and what a person does and sees there."""

import re
import threading
import uuid
from dataclasses import dataclass, field

from tests.fakes import notion_markdown as dialect
from tests.fakes.notion_markdown import Block

BOT, PERSON = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))


@dataclass
class Page:
    title: str
    parent: "Page | None" = field(repr=False)
    creator: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    blocks: list = field(default_factory=list, repr=False)
    kind: str = "page"
    trashed: bool = False
    listed_from: int = 0
    """The number of the first request that sees it in its parent's list."""

    @property
    def in_trash(self):
        return self.trashed or bool(self.parent and self.parent.in_trash)

    @property
    def url(self):
        return f"https://app.notion.com/p/{re.sub(r'[^A-Za-z0-9]+', '-', self.title)}-{self.id}"

    @property
    def text(self):
        return "\n".join(block.text for block in dialect.walk(self.blocks) if block.text)

    @property
    def links(self):
        """The id or address that each linked text leads to."""
        spans = (span for block in dialect.walk(self.blocks) for span in block.spans if span.url)
        return {span.text: span.url.removeprefix("https://app.notion.com/p/") for span in spans}


class Workspace:
    def __init__(self):
        self.pages = {}
        self.lock = threading.RLock()
        self.root = self.add_page("Memory")

    def add_page(self, title, markdown="", parent=None, creator=PERSON, **more):
        page = Page(title, parent, creator, blocks=dialect.parse(markdown), **more)
        self.pages[page.id] = page
        self.move(page, parent)
        return page

    def move(self, page, parent):
        if page.parent:
            page.parent.blocks = [block for block in page.parent.blocks if block.detail != page.id]
        page.parent = parent
        if parent:
            parent.blocks.append(Block(f"child_{page.kind}", detail=page.id))

    def purge(self, page):
        for gone in [page, *self.under(page, trash=True)]:
            del self.pages[gone.id]
        self.move(page, None)

    def children(self, page):
        return [self.pages[block.detail] for block in self._shown(page) if block.type.startswith("child_")]

    def under(self, top=None, *, trash=False):
        """Every page below `top`, by default the root."""

        def is_under(page):
            return page.parent is (top or self.root) or bool(page.parent and is_under(page.parent))

        return [page for page in list(self.pages.values()) if is_under(page) and (trash or not page.in_trash)]

    def titled(self, title, top=None):
        (page,) = (page for page in self.under(top) if page.title == title)
        return page

    def all_text(self):
        """Everything that Notion holds, the trash included."""
        with self.lock:
            return "\n".join(f"{page.title}\n{page.text}" for page in self.pages.values())

    def _shown(self, page):
        hidden = {block.detail for block in page.blocks if block.type.startswith("child_")}
        hidden = {child for child in hidden if self.pages[child].trashed}
        return [b for b in page.blocks if not (b.type.startswith("child_") and b.detail in hidden)]
