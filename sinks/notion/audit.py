"""Reading every page back, and saying how Notion differs from a view."""

import asyncio
from collections.abc import Iterable

from hub.sink import Drift, State, View
from sinks.notion import readback
from sinks.notion.api import Api
from sinks.notion.job import Target
from sinks.notion.plan import CONTINUATION, CONTINUES, Plan, Renderings, Text
from sinks.notion.records import EXPORT, PAGE, ROOT, SHELF, Document, Records


async def audit(api: Api, state: State, target: Target, view: View) -> Drift:
    records = Records(State(dict(state.items())))  # A copy, since the runner may be using the real ones.
    survey = await target.survey(api, records)
    gone = set(survey.trashed)
    if SHELF in records.documents and records.documents[SHELF].id in gone:
        gone.update(document.id for document in records.documents.values() if not document.in_root)
    documents = {
        name: found for name, found in records.documents.items() if found.id not in gone or name == ROOT
    }
    plan = Plan(view.notes, records.documents, Renderings(), multi=target.multi)
    await asyncio.to_thread(plan.render_all)
    lines: set[str] = set()

    async def compare(text: Text) -> set[str]:
        document = documents.get(text.name)
        if document is None or document.title != text.title:
            return {piece.path for piece in text.pieces} or {PAGE}
        pages = [await api.read(part.id) for part in document.parts if part.id not in gone - {target.page}]
        lines.update(line.upper() for page in pages if not target.multi for line in page.paragraphs)
        return _differing(text, document, pages)

    async def compare_note(path: str) -> None:
        if await compare(plan.note(path)):
            stale.add(path)

    stale = await compare(plan.root())
    missing: set[str] = set()
    wanted = {ROOT}
    if target.multi:
        wanted |= {SHELF, EXPORT, *view.notes}
        missing = view.notes.keys() - documents.keys()
        stale |= await compare(plan.export())
        await api.each(view.notes.keys() - missing, compare_note)
    else:
        missing = {path for path in stale - {PAGE} if view.notes[path].topic.upper() not in lines}
    extra = {name for name in documents if name not in wanted}
    for stray in survey.strays:
        (stale if stray.name in view.notes else extra).add(stray.name)
    extra = {PAGE if name.startswith("/") else name for name in extra} | (stale & {PAGE})
    return Drift(sorted(missing), sorted(stale - missing - {PAGE}), sorted(extra))


def _letters(markdown: str) -> str:
    return readback.read(markdown).letters


def _differing(text: Text, document: Document, pages: Iterable[readback.Content]) -> set[str]:
    """The notes whose text is not there, or is next to text that should not be."""
    head, *rest = (page.letters for page in pages)
    opening = _letters(text.opening)
    differing = set() if head.startswith(opening) else {text.pieces[0].path if text.pieces else PAGE}
    found = head.removeprefix(opening).removesuffix(_letters(CONTINUES) if rest else "")
    found += "".join(page.removeprefix(_letters(CONTINUATION)) for page in rest)
    place, previous = 0, None
    for piece in text.pieces:
        letters = _letters(piece.text("plain" if document.forms.get(piece.digest) == "plain" else None))
        start = found.find(letters, place)
        if start < 0:
            differing.add(piece.path)
        elif start > place:
            differing.add(previous or piece.path)
        place, previous = place if start < 0 else start + len(letters), piece.path
    if place < len(found):
        differing.add(previous or PAGE)
    return differing
