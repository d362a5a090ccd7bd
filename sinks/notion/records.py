"""What the sink remembers about its pages. It is a cache: a survey can rebuild it from Notion."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from hub.sink import Blocked, State

VERSION = 1

ROOT = "/root"
SHELF = "/shelf"
EXPORT = "/export"
"""The names of the documents that are not notes. No path starts with a slash."""
PAGE = "(page)"
"""In place of a path, for a difference that belongs to no note."""

TITLES = {SHELF: "Memory notes (read-only)", EXPORT: "PACK Full Export (read-only)"}
CONTINUED = "Continued, part "
REMOVED = "Removed note"

Form = Literal["plain", "omitted"]


class Part(BaseModel):
    """One Notion page."""

    id: str = ""
    number: Decimal = Decimal(1)
    """A part that is put between 2 and 3 gets a fraction, so that no other needs a new title."""
    anchors: list[str] = []
    """Its first few pieces, which keep it in place while the text around it changes."""
    digest: str = ""
    """Of what the page holds. Empty when that is not known."""
    has_guests: bool = False
    """Whether someone has put pages of their own in it."""

    @property
    def title(self) -> str:
        return f"{CONTINUED}{self.number.normalize():f}"


class Document(BaseModel):
    """A page, and the subpages on which it continues."""

    name: str
    """A note's path, or ROOT, SHELF or EXPORT."""
    parts: list[Part]
    title: str = ""
    sha: str = ""
    in_root: bool = False
    """Whether it is a child of the configured page. Otherwise it is on the shelf."""
    may_continue: bool = False
    """Set before a subpage is made, so that a survey looks for one whose id never arrived."""
    forms: dict[str, Form] = {}
    """The pieces that Notion would not take as they are, by digest."""

    @property
    def id(self) -> str:
        return self.parts[0].id

    @property
    def is_note(self) -> bool:
        return not self.name.startswith("/")


class Progress(BaseModel):
    version: int = VERSION
    surveyed: float = 0
    is_claimed: bool = False
    """Whether the configured page is the sink's to replace. Until then, someone may still write on it."""
    is_adopted: bool = False
    is_creating: bool = False
    """Set while a job makes pages. Whoever finds it set must look for pages that were never recorded."""


class Records:
    def __init__(self, state: State) -> None:
        self._state = state
        stored = dict(state.items())
        progress = stored.pop("progress", {})
        if progress.get("version", VERSION) > VERSION:
            raise Blocked("A newer memstream has written to this page.", fix="Upgrade memstream here.")
        self.progress = Progress.model_validate(progress)
        # Keyed by page, so that a rename is one write.
        documents = (Document.model_validate(value) for value in stored.values())
        self.documents = {document.name: document for document in documents}

    async def save(self, document: Document) -> None:
        self.documents[document.name] = document
        await self._set(document.id, document)

    async def forget(self, document: Document) -> None:
        if self.documents.get(document.name) is document:
            del self.documents[document.name]
        if self._state.get(document.id):
            await self._state.set(document.id, None)

    async def rename(self, document: Document, name: str) -> None:
        del self.documents[document.name]
        document.name = name
        await self.save(document)

    async def save_progress(self) -> None:
        await self._set("progress", self.progress)

    async def _set(self, key: str, model: BaseModel) -> None:
        if (value := model.model_dump(mode="json")) != self._state.get(key):
            await self._state.set(key, value)
