"""The Memory page."""

import time
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field
from pygit2 import Oid
from starlette.routing import Route

from hub.errors import NotFound
from hub.memory import conflicts, health, history, remember
from hub.memory.merge import is_conflict_copy, make_private
from hub.memory.service import Memory
from hub.memory.transaction import Transaction, Written
from hub.notes.note import Note
from hub.recall import facts
from hub.recall.listing import Filter
from hub.store.repository import Author
from hub.store.trees import Change, Entry
from hub.web.api import markdown
from hub.web.api.endpoint import endpoint

PAGE = 50
AUTHOR = Author("dashboard", "hand-edit")

Result = dict[str, object]
Offset = Annotated[int, Field(ge=0, lt=10**9)]
Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


def diff_of(memory: Memory, path: str, old: str | None, new: str | None) -> str | None:
    """Between two versions of a note. None if this clone lacks one of them."""
    if not all(memory.store.has(sha) for sha in (old, new) if sha):
        return None
    before, after = (Entry(Oid(hex=sha)) if sha else None for sha in (old, new))
    return history.diff(memory.store, [Change(path, before, after)])


class Notes:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._store = memory.store

    def routes(self) -> list[Route]:
        return [
            endpoint("GET", "notes", self.find),
            endpoint("GET", "notes/conflicts", self.conflict_copies),
            endpoint("GET", "notes/deleted", self.deleted),
            endpoint("GET", "note", self.read),
            endpoint("GET", "note/history", self.revisions),
            endpoint("GET", "note/revision", self.revision),
            endpoint("GET", "note/diff", self.compare),
            endpoint("POST", "note/save", self.save),
            endpoint("POST", "note/delete", self.delete),
            endpoint("POST", "note/pin", self.pin),
            endpoint("POST", "note/private", self.set_private),
            endpoint("POST", "note/restore", self.restore),
            endpoint("POST", "note/use-copy", self.use_copy),
        ]

    def find(
        self,
        q: str = "",
        dir: str = "",
        tag: str = "",
        flag: Literal["pinned", "private"] | None = None,
        offset: Offset = 0,
    ) -> Result:
        only = Filter(retired=True, dir=dir, tag=tag, flag=flag)
        if q.strip():
            found = self._memory.search(q, only, offset=offset, limit=PAGE)
            notes = [hit.result() for hit in found.hits]
            return self._listed(notes, total=None, more=found.more, **found.state.result())
        listing = self._memory.list(only, offset=offset, limit=PAGE)
        notes = [note.result() for note in listing.notes]
        return self._listed(notes, total=listing.total, more=offset + PAGE < listing.total)

    def _listed(self, notes: list[Result], **more: object) -> Result:
        return {"notes": notes, "total": len(notes), "folders": self._memory.folders(), **more}

    def conflict_copies(self) -> Result:
        notes: list[Result] = [
            {"path": path, "topic": f"Copy of {conflicts.original_of(path)}", "private": True}
            for path in health.conflict_copies(self._memory)
        ]
        return self._listed(notes)

    def deleted(self, start: Sha | None = None) -> Result:
        """Only history knows them, so each page goes as far back as it gets in a moment."""
        deadline = time.monotonic() + (1 if start else 0.1)
        head, notes = self._store.head(), dict[str, Result]()
        tip = history.resolve(self._store, start).id if start else head
        for count, revision in enumerate(history.revisions(self._store, start=tip)):
            if len(notes) >= PAGE or (count >= PAGE and time.monotonic() > deadline):
                return self._listed(list(notes.values()), older=str(revision.commit.id))
            moved = {change.new for change in revision.changes}
            for path, old, new in revision.changes:
                is_gone = not new and old not in moved and not self._store.entry(head, path)
                if is_gone and path not in notes and (note := self._store.note(path, old)):
                    notes[path] = {"path": path, "topic": note.topic, "deleted": revision.commit.commit_time}
        return self._listed(list(notes.values()))

    def read(self, path: str) -> Result:
        if (note := self._memory.get(path)) is None:
            raise NotFound(f"There is no note at {path}.")
        return {
            "path": note.path,
            "sha": note.sha,
            "content": note.content,
            "topic": note.topic,
            "tags": note.tags,
            "fields": note.fields,
            "private": note.private,
            "pinned": facts.is_pinned(note),
            "body": markdown.tree(note.body),
            "conflict": self._conflict(note) if is_conflict_copy(note.path) else None,
        }

    def _conflict(self, copy: Note) -> Result:
        path = conflicts.original_of(copy.path)
        note = self._memory.get(path)
        sha = note.sha if note else None
        diff = diff_of(self._memory, path, sha, copy.sha)
        return {"path": path, "sha": sha, "private": not note or note.private, "diff": diff}

    def revisions(self, path: str, offset: Offset = 0) -> Result:
        found = list(islice(history.revisions(self._store, path), offset, offset + PAGE + 1))
        return {"revisions": [revision.summary() for revision in found[:PAGE]], "more": len(found) > PAGE}

    def revision(self, path: str, commit: Sha) -> Result:
        found = history.revision(self._store, path, commit)
        return {"diff": history.diff(self._store, found.changes[:1])}

    def compare(self, path: str, old: Sha | None = None, new: Sha | None = None) -> Result:
        return {"diff": diff_of(self._memory, path, old, new)}

    def save(self, path: Annotated[str, Field(min_length=1)], content: str, sha: str | None = None) -> Result:
        message = None if sha else f"Create {path}"
        return self._memory.update(path, content, author=AUTHOR, sha=sha, message=message).result()

    def delete(self, path: str, sha: Sha) -> Result:
        return self._memory.delete(path, author=AUTHOR, sha=sha).result()

    def pin(self, path: str, pinned: bool) -> Result:
        return remember.pin(self._memory, path, author=AUTHOR, pinned=pinned).result()

    def set_private(self, path: str, private: bool) -> Result:
        def hide(change: Transaction) -> Written:
            return change.put(path, make_private(change.require(path).content), dated=False)

        if private:
            return self._memory.write(hide, f"Make {path} private", AUTHOR).result()
        return remember.promote(self._memory, path, author=AUTHOR).result()

    def restore(self, path: str, commit: Sha | None = None) -> Result:
        return self._memory.write(
            lambda change: history.restore(change, self._store, path, commit), f"Restore {path}", AUTHOR
        ).result()

    def use_copy(self, path: str, sha: Sha | None = None) -> Result:
        message = f"Settle the conflict in {conflicts.original_of(path)}"
        return self._memory.write(
            lambda change: conflicts.use_copy(change, path, sha), message, AUTHOR
        ).result()
