"""Bringing Notion up to date with a view: what comes first, and what happens after an interruption."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hub.sink import Retry, State, View
from sinks.notion.api import Api, Rejected
from sinks.notion.layout import Piece
from sinks.notion.plan import Plan, Renderings, Text
from sinks.notion.records import EXPORT, PAGE, ROOT, SHELF, Document, Records
from sinks.notion.survey import Survey
from sinks.notion.writer import Disturbed, OnPage, Writer

_SURVEY_EVERY = 24 * 3600
_ROUNDS = 3
_SHORT_JOB = 6
"""Changed notes."""


@dataclass(frozen=True)
class Target:
    page: str
    multi: bool
    overwrite: bool
    from_pack: Mapping[str, str]
    """The name of each page that PACK made, by id."""

    async def survey(self, api: Api, records: Records) -> Survey:
        survey = Survey(api, records, {} if records.progress.is_adopted else self.from_pack)
        await survey.run(self.page, overwrite=self.overwrite)
        return survey


class Jobs:
    """Runs one job after another. What it keeps in memory only saves requests."""

    def __init__(self, api: Api, state: State, target: Target) -> None:
        self._api = api
        self._target = target
        self._records = Records(state)
        self._writer = Writer(api, self._records)
        self._renderings = Renderings()
        self._accepted: set[tuple[str, str]] = set()
        """The changes that an unfinished job has taken on, so that its retry is not taken for a repair."""
        self._needs_survey = False
        self._was_unsure = False

    async def apply(self, view: View) -> None:
        self._writer.is_surveyed = False
        for _ in range(_ROUNDS):
            try:
                return await self._attempt(view)
            except Disturbed:
                self._needs_survey = True
            except Rejected:
                self._needs_survey = True
                raise
        raise Retry("Pages in Notion are being moved or deleted while memstream writes to them.")

    async def _attempt(self, view: View) -> None:
        progress, documents = self._records.progress, self._records.documents
        fresh = {path for path in view.changed if (path, view.notes[path].sha) not in self._accepted}
        repeated = {
            path for path in fresh if path in documents and documents[path].sha == view.notes[path].sha
        }
        is_unknown = [
            path for path in view.removed if path not in documents and (path, "") not in self._accepted
        ]
        self._was_unsure |= bool(self._writer.unanswered)
        # A note that comes again unchanged, or goes without having had a page, is a replay or a repair.
        self._needs_survey |= bool(
            repeated or (is_unknown if self._target.multi else PAGE in is_unknown) or self._writer.unanswered
        )
        if self._needs_survey or time.time() - progress.surveyed > _SURVEY_EVERY:
            await self._survey()
        for new, old in view.renamed.items():
            if old in documents and new not in documents:
                await self._records.rename(documents[old], new)

        plan = Plan(view.notes, documents, self._renderings, multi=self._target.multi)
        await asyncio.to_thread(plan.render_all)  # The runner's heartbeat shares this thread.
        if self._target.multi:
            for path in fresh:
                await self._writer.mistrust(plan.note(path), {path})
            await self._writer.mistrust(plan.export(), repeated)
        await self._writer.mistrust(plan.root(), repeated if self._target.multi else fresh)
        self._accepted |= {(path, view.notes[path].sha) for path in fresh} | {
            (path, "") for path in view.removed
        }

        await self._discard_unwanted(view)
        await (self._write_multi if self._target.multi else self._write_single)(view, plan)
        if self._was_unsure:  # A create that seemed to have failed may have landed since.
            self._was_unsure = False
            raise Disturbed
        progress.is_creating = False
        await self._records.save_progress()
        self._accepted.clear()

    async def _survey(self) -> None:
        self._needs_survey = True
        restored: set[str] = set()
        while True:
            survey = await self._target.survey(self._api, self._records)
            self._writer.is_surveyed = True
            for page in survey.trashed:
                await self._api.update(page, in_trash=False)
            documents = self._records.documents.values()
            parents = {
                document.id for document in documents if document.may_continue or document.name == SHELF
            }
            if parents.isdisjoint(set(survey.trashed) - restored):
                break
            restored.update(survey.trashed)  # What lies in a restored page shows only now.
        if not self._records.progress.is_claimed:
            await self._writer.claim()
        for stray in survey.strays:
            await self._writer.discard(stray)
        for document in list(documents):
            omitted = [key for key, form in document.forms.items() if form == "omitted"]
            document.forms = {key: form for key, form in document.forms.items() if key not in omitted}
            for part in document.parts if omitted else document.parts[: document.name in (ROOT, EXPORT)]:
                part.digest = ""
            await self._records.save(document)
        self._records.progress.surveyed, self._records.progress.is_adopted = time.time(), True
        await self._records.save_progress()
        self._needs_survey, self._writer.unanswered = False, 0

    async def _discard_unwanted(self, view: View) -> None:
        """First, since a note may have turned private. After a change of mode, it is all but the page itself."""
        wanted = {ROOT, SHELF, EXPORT, *view.notes} if self._target.multi else {ROOT}
        documents = self._records.documents
        unwanted = [name for name in documents if name not in wanted]
        for is_note in (True, False):
            names = [name for name in unwanted if name in documents and documents[name].is_note == is_note]
            await self._api.each(names, lambda name: self._writer.discard(documents[name]))

    async def _write_single(self, view: View, plan: Plan) -> None:
        waiting = set(view.changed[:-1])  # See `_write_multi`.

        async def on_page(pieces: Sequence[Piece]) -> None:
            forms = self._records.documents[ROOT].forms
            for piece in pieces:
                if piece.path in waiting and not forms:
                    waiting.remove(piece.path)
                    await view.done(piece.path)

        await self._write(view, plan.root(), on_page)

    async def _write_multi(self, view: View, plan: Plan) -> None:
        documents = self._records.documents
        await self._writer.label(plan.shelf())  # It is never rewritten, so it may hold any number of pages.
        # One change is never reported as done. If all were, a failure after this would not be retried.
        waiting = set(view.changed[:-1])

        async def write_note(path: str) -> None:
            try:
                document = await self._write(view, plan.note(path))
            except Rejected as rejection:
                if not rejection.is_about_text:
                    raise
                view.refuse(path, "Notion rejects this note's topic or path.")
                return
            document.sha = "" if path in view.refused else view.notes[path].sha
            await self._records.save(document)
            if path in waiting and path not in view.refused:
                waiting.remove(path)
                await view.done(path)

        async def write(name: str) -> None:
            await (self._write(view, plan.export()) if name == EXPORT else write_note(name))

        # What turned private must not wait for a long job, so the index and the export go ahead of it.
        if view.removed and len(view.changed) > _SHORT_JOB:
            await self._write(view, plan.root())
        pages = len(documents)
        await self._api.each([EXPORT, *view.notes], write)
        if len(documents) != pages:  # Links to the new pages can be made now.
            await asyncio.to_thread(plan.render_all)
            await self._api.each([EXPORT, *view.notes], write)
        await self._write(view, plan.root())

    async def _write(self, view: View, text: Text, on_page: OnPage | None = None) -> Document:
        document = await self._writer.write(text, on_page)
        for piece in text.pieces if document.forms else ():
            if document.forms.get(piece.digest) == "omitted":
                view.refuse(piece.path, "Notion rejects this note's text, even as a code block.")
        return document
