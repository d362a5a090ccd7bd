"""Making one document's pages say what they should."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeVar

from sinks.notion import layout, readback
from sinks.notion.api import Api, Missing, Rejected, Unsure
from sinks.notion.layout import Piece
from sinks.notion.plan import CONTINUATION, CONTINUES, SIGNATURE, Text
from sinks.notion.records import EXPORT, REMOVED, ROOT, SHELF, Document, Form, Part, Records

T = TypeVar("T")
Forms = dict[str, Form]
OnPage = Callable[[Sequence[Piece]], Awaitable[None]]


class Disturbed(Exception):
    """Notion does not seem to hold what the records say, so it needs a survey."""


class Writer:
    def __init__(self, api: Api, records: Records) -> None:
        self._api = api
        self._records = records
        self.is_surveyed = False
        """Whether the records were just checked, so that the trash cannot explain a rejection."""
        self.unanswered = int(records.progress.is_creating)
        """How many requests may have made a page that is in no record."""

    async def claim(self) -> None:
        """Sign the empty page at once. A first sync may take minutes, and comes to that page last."""
        root = self._records.documents[ROOT]
        await self._replace(root.parts[0], SIGNATURE, self._children(root))
        self._records.progress.is_claimed = True

    async def label(self, text: Text) -> Document:
        """Make sure that the document has a first page, with the right title."""
        document = self._records.documents.get(text.name) or await self._start(text)
        if document.title != text.title:
            await self._guarded(self._api.update(document.id, title=text.title))
            document.title = text.title
            await self._records.save(document)
        return document

    async def write(self, text: Text, on_page: OnPage | None = None) -> Document:
        document = await self.label(text)
        head, *rest = arranged = layout.arrange(text.pieces, document.parts)
        for part, pieces in rest:
            if not part.id:
                await self._continue(document, part, pieces)
            await self._fill(document, part, CONTINUATION, pieces)
            if on_page:
                await on_page(pieces)
        wanted = {part.id for part, _ in arranged}
        for part in [part for part in document.parts if part.id not in wanted]:
            await self._empty(part)
            document.parts.remove(part)
            await self._records.save(document)
        await self._fill(document, head[0], text.opening, head[1])
        if document.forms:
            present = {piece.digest for piece in text.pieces}
            document.forms = {key: form for key, form in document.forms.items() if key in present}
        await self._records.save(document)
        return document

    async def mistrust(self, text: Text, paths: Collection[str]) -> None:
        """Have the pages that show these notes written again, whatever they are thought to hold."""
        if document := self._records.documents.get(text.name):
            for part, pieces in layout.arrange(text.pieces, document.parts):
                if text.name in paths or any(piece.path in paths for piece in pieces):
                    part.digest = ""
            await self._records.save(document)

    async def discard(self, document: Document) -> None:
        for part in reversed(document.parts):
            await self._empty(part)
        await self._records.forget(document)

    async def _empty(self, part: Part) -> None:
        """The trash keeps what a page held, and the note may have turned private. So the text goes first."""
        try:
            try:
                await self._replace(part, "", {})
            except (Rejected, Disturbed):
                page = await self._api.page(part.id)
                if page and page.in_trash and page.title == REMOVED:
                    return
                if not page or not page.in_trash:
                    raise
                await self._guarded(self._api.update(part.id, in_trash=False))
                await self._replace(part, "", {})
            # Someone's own subpages would go to the trash with it.
            await self._api.update(part.id, title=REMOVED, in_trash=not part.has_guests)
        except (Missing, Disturbed):
            if not self.is_surveyed or await self._api.page(part.id):
                raise Disturbed from None

    async def _start(self, text: Text) -> Document:
        in_root = text.name in (SHELF, EXPORT)
        document = Document(name=text.name, title=text.title, parts=[Part()], in_root=in_root)
        (part, pieces), *rest = layout.arrange(text.pieces, document.parts)
        parent = self._records.documents[ROOT if in_root else SHELF].id
        await self._create(parent, text.title, part, text.opening, [] if rest else pieces)
        await self._records.save(document)
        return document

    async def _continue(self, document: Document, part: Part, pieces: Sequence[Piece]) -> None:
        document.may_continue = True
        await self._records.save(document)
        await self._create(document.id, part.title, part, CONTINUATION, pieces)
        part.anchors = layout.anchors(pieces)
        document.parts = sorted([*document.parts, part], key=lambda part: part.number)
        await self._records.save(document)

    async def _create(
        self, parent: str, title: str, part: Part, opening: str, pieces: Sequence[Piece]
    ) -> None:
        self._records.progress.is_creating = True
        await self._records.save_progress()
        self.unanswered += 1
        try:
            part.id = await self._guarded(self._api.create(parent, title, _body(opening, pieces, {})))
        except Unsure:
            raise
        except Exception as error:
            self.unanswered -= 1
            if not pieces or not isinstance(error, Rejected):
                raise
            await self._create(parent, title, part, opening, [])  # `_fill` then finds what was wrong.
        else:
            self.unanswered -= 1
            part.digest = _digest(opening, pieces, {})

    async def _fill(self, document: Document, part: Part, opening: str, pieces: Sequence[Piece]) -> None:
        children = self._children(document) if part is document.parts[0] else {}
        part.anchors = layout.anchors(pieces)
        wanted = _digest(opening, pieces, children)
        if part.digest == wanted:
            return
        # If the answer is lost and the note then changes back, the old digest must not pass for current.
        part.digest = ""
        await self._records.save(document)
        closing = [CONTINUES] if part is document.parts[0] and len(document.parts) > 1 else []

        async def send(forms: Forms) -> Forms:
            await self._replace(part, "\n\n".join([_body(opening, pieces, forms), *closing]), children)
            return forms

        try:
            await send(document.forms)
        except Rejected:
            bare = await send(document.forms | {piece.digest: "omitted" for piece in pieces})
            document.forms = await _bring_back(pieces, bare, send)
        part.digest = wanted
        await self._records.save(document)

    def _children(self, document: Document) -> dict[str, str]:
        """The title of each page of ours that lies in the document's first page."""
        children = {part.id: part.title for part in document.parts[1:]}
        if document.name == ROOT:
            others = (other for other in self._records.documents.values() if other.in_root)
            children |= {other.id: other.title for other in sorted(others, key=lambda other: other.name)}
        return children

    async def _replace(self, part: Part, body: str, children: dict[str, str]) -> None:
        own = [readback.page_tag(page, title) for page, title in children.items()]
        if not part.has_guests:
            try:
                return await self._guarded(self._api.replace(part.id, "\n\n".join([body, *own])))
            except Rejected as rejection:
                if rejection.is_about_text:
                    raise
        # Guests are never named from memory: a tag would pull back a page that its owner has moved away.
        found = (await self._guarded(self._api.read(part.id))).children
        guests = [child.tag for page, child in found.items() if page not in children]
        part.has_guests = bool(guests)
        return await self._guarded(self._api.replace(part.id, "\n\n".join([body, *own, *guests])))

    async def _guarded(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except Missing:
            raise Disturbed from None
        except Rejected as rejection:
            if rejection.is_about_text or self.is_surveyed:
                raise
            raise Disturbed from None


async def _bring_back(
    pieces: Sequence[Piece], forms: Forms, send: Callable[[Forms], Awaitable[Forms]]
) -> Forms:
    """Put omitted pieces back by halves, so that one which Notion rejects costs no other its place."""
    keys = {piece.digest for piece in pieces}
    others = {key: form for key, form in forms.items() if key not in keys}
    with suppress(Rejected):
        return await send(others)
    if len(pieces) > 1:
        half = len(pieces) // 2
        return await _bring_back(pieces[half:], await _bring_back(pieces[:half], forms, send), send)
    with suppress(Rejected):
        return await send(others | dict.fromkeys(keys, "plain"))
    return forms


def _body(opening: str, pieces: Sequence[Piece], forms: Forms) -> str:
    return "\n\n".join([opening, *(piece.text(forms.get(piece.digest)) for piece in pieces)])


def _digest(opening: str, pieces: Sequence[Piece], children: Collection[str]) -> str:
    return layout.digest(" ".join([opening, *(piece.digest for piece in pieces), *children]))
