"""Finding out which of the sink's pages Notion really holds. A survey changes nothing there."""

import re
from collections.abc import Mapping
from decimal import Decimal

from hub.sink import Blocked
from sinks.notion import plan, readback
from sinks.notion.api import Api, Page
from sinks.notion.records import CONTINUED, REMOVED, ROOT, SHELF, TITLES, Document, Part, Records

_PART_TITLE = re.compile(re.escape(CONTINUED) + r"(\d{1,9}(?:\.\d{1,30})?)")
_NAMES = {title: name for name, title in TITLES.items()}


async def inspect_root(api: Api, root: str, *, may_replace: bool) -> readback.Content:
    """The configured page's content, unless the sink must not or cannot write there."""
    page = await api.page(root)
    if page and page.in_trash:
        raise Blocked("The Notion page is in the trash.", fix="Restore it, or set `page` to another.")
    content = await api.read(root)
    if not (may_replace or content.is_blank or plan.is_signed(content)):
        raise Blocked(
            "The Notion page holds content that memstream did not write, and a sync would replace it.",
            fix=f'Use an empty page, or confirm with `overwrite = "{root}"` among the settings of this sink.',
        )
    return content


class Survey:
    """Brings the records in line with Notion, and lists what has to be put right there."""

    def __init__(self, api: Api, records: Records, from_pack: Mapping[str, str]) -> None:
        """`from_pack` gives the name of each page that PACK made, by id."""
        self._api = api
        self._records = records
        self._from_pack = from_pack
        self.trashed: list[str] = []
        """Recorded pages that are in the trash, parents first."""
        self.strays: list[Document] = []
        """Second pages for one thing, which a create with a lost answer leaves behind."""

    async def run(self, root: str, *, overwrite: bool) -> None:
        documents, progress = self._records.documents, self._records.progress
        content = await inspect_root(self._api, root, may_replace=overwrite or progress.is_claimed)
        progress.is_claimed |= not content.is_blank
        if ROOT not in documents:
            await self._records.save(Document(name=ROOT, parts=[Part(id=root)]))
        await self._check_parts(documents[ROOT], content)

        known = {document.id for document in documents.values()} | {part.id for part in documents[ROOT].parts}
        titles = {page: child.title for page, child in content.children.items() if child.kind == "page"}
        await self._check_documents(titles, in_root=True)
        for page in dict.fromkeys([*self._from_pack, *titles]):
            found = None if page in known else await self._api.page(page)
            if found and found.parent == root:
                await self._recognise(found, in_root=True)
        ours = {document.id for document in (*documents.values(), *self.strays)}
        documents[ROOT].parts[0].has_guests = bool(content.children.keys() - known - ours)

        await self._check_shelf()
        for document in list(documents.values()):
            if document.name != ROOT and document.may_continue and document.id not in self.trashed:
                await self._check_parts(document, await self._api.read(document.id))
        await self._records.save(documents[ROOT])

    async def _check_shelf(self) -> None:
        shelf = self._records.documents.get(SHELF)
        if shelf and shelf.id in self.trashed:
            return  # What it holds shows once it is restored.
        pages = await self._api.subpages(shelf.id) if shelf else []
        await self._check_documents({page.id: page.title for page in pages}, in_root=False)
        known = {document.id for document in self._records.documents.values()}
        if unknown := [page for page in pages if page.id not in known]:
            await self._api.me()  # Once, and not by each of those that start together.
            await self._api.each(unknown, lambda page: self._recognise(page, in_root=False))

    async def _check_documents(self, titles: Mapping[str, str], *, in_root: bool) -> None:
        for document in list(self._records.documents.values()):
            if document.name == ROOT or document.in_root != in_root:
                continue
            title = titles.get(document.id)
            if title is None and (page := await self._look_for(document.parts[0])):
                title = page.title
            if title is None:
                await self._records.forget(document)
            else:
                document.title = title
                await self._records.save(document)

    async def _look_for(self, part: Part) -> Page | None:
        """A page that is not in its parent has been moved, trashed or deleted for good."""
        page = await self._api.page(part.id)
        if page and page.in_trash:
            self.trashed.append(part.id)
            part.digest = ""
        return page

    async def _recognise(self, page: Page, *, in_root: bool) -> None:
        """A page is ours if PACK's list names it, or if this connection made it and it says what it is."""
        name = self._from_pack.get(page.id)
        if page.title == REMOVED or not (name or page.creator == await self._api.me()):
            return
        if page.in_trash:
            content = readback.Content()
        else:
            content = await self._api.read(page.id)
        name = plan.source_of(content) or name or (_NAMES.get(page.title) if in_root else None)
        if name is None:
            return
        document = Document(name=name, title=page.title, parts=[Part(id=page.id)], in_root=in_root)
        document.may_continue = name != SHELF and (page.in_trash or bool(content.children))
        if name in self._records.documents:
            await self._check_parts(document, content, save=False)
            self.strays.append(document)
        else:
            self.trashed += [page.id] if page.in_trash else []
            await self._records.save(document)

    async def _check_parts(self, document: Document, content: readback.Content, *, save: bool = True) -> None:
        head, *rest = document.parts
        parts = {
            part.number: part for part in rest if part.id in content.children or await self._look_for(part)
        }
        for page, child in content.children.items():
            number = _PART_TITLE.fullmatch(child.title)
            if not number or any(part.id == page for part in rest):
                continue
            found = await self._api.page(page)
            if found and found.creator == await self._api.me():
                part = Part(id=page, number=Decimal(number[1]))
                if part.number <= head.number or parts.setdefault(part.number, part) is not part:
                    self.strays.append(Document(name=document.name, parts=[part]))
        document.parts = [head, *(parts[number] for number in sorted(parts))]
        if save:
            await self._records.save(document)
