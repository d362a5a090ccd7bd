"""Turning steps of history into messages, with no trace of a private note."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pygit2 import Oid

from hub.notes import index_file, paths, secrets
from hub.notes.note import Note
from hub.store.address import address_of
from hub.store.repository import Author, Store, message_of
from hub.store.trees import Entry
from hub.stream.event import AnyMessage, Checkpoint, Event, Order, make_id
from hub.stream.steps import Step, public

MAX_MESSAGE = 2000
MAX_ORDER = 1000


class Outbox:
    def __init__(self, store: Store, store_id: str, *, mask: bool) -> None:
        self._store = store
        self._store_id = store_id
        self._mask = mask
        self._address = address_of(store)
        self._public = partial(public, store)

    def messages(self, step: Step, *, head: bool) -> Iterator[AnyMessage]:
        """A step's events, creates before deletes, and then its checkpoint.

        A withdrawal that is not in `step.withdrawn` is to be sent only if the stream knows its path.
        """
        olds = {change.path: change.old for change in step.changes}
        message, guarded = self._message(step)
        renamed_to = {was: now for now, was in step.renames.items()}
        for path, old, new in sorted(step.changes, key=lambda change: change.new is None):
            if path in step.withdrawn or path in step.private:
                yield self.withdrawal(step, path)
            elif path not in step.hidden:
                before, after = self._public(path, old), self._public(path, new)
                was = step.renames.get(path)
                if was and (was in step.hidden or not self._public(was, olds[was])):
                    was = None
                if (before and before.sha) != (after and after.sha):
                    is_own = guarded <= {path, was, renamed_to.get(path)}
                    yield self.event(step, path, before, after, was, message if is_own else "")
        if head:
            yield Order(**self._common(step, "order"), paths=self._chosen_order(step.new))
        yield Checkpoint(**self._common(step, "checkpoint"), **self._links(step), head=head)

    def withdrawal(self, step: Step, path: str) -> Event:
        return Event(
            **self._common(step, path, "withdrawn"),
            **self._links(step),
            **self._author(step),
            op="delete",
            path=path,
            message=f"Delete {path}",
            withdrawn=True,
        )

    def restatement(self, step: Step, path: str) -> Event | None:
        """The note that has a path now, for when an earlier holder of that path was withdrawn."""
        note = self._public(path, self._store.entry(step.new, path))
        return (
            self.event(step, path, None, note, None, "", "again")
            if note and not step.ends_later(path)
            else None
        )

    def event(
        self,
        step: Step,
        path: str,
        before: Note | None,
        after: Note | None,
        was: str | None,
        message: str,
        *salt: str,
    ) -> Event:
        shown = after or before
        assert shown
        if self._mask and (masked := secrets.mask(shown.content))[1]:
            shown = Note(path, shown.sha, masked[0])
        return Event(
            **self._common(step, path, *salt),
            **self._links(step),
            **self._author(step),
            op="delete" if not after else "update" if before else "create",
            path=path,
            previous_path=was,
            content=shown.content if after else None,
            sha=after.sha if after else None,
            previous_sha=before.sha if before else None,
            topic=shown.topic,
            tags=shown.tags,
            message=message or f"{'Update' if after else 'Delete'} {path}",
        )

    def _common(self, step: Step, *name: str) -> dict[str, Any]:
        # A jump may land on a commit that was published before, with other changes.
        source = (step.old, step.new) if step.is_jump else (step.new,)
        return {
            "id": make_id(*source, *name),
            "store": self._store_id,
            "commit": str(step.new),
            "timestamp": datetime.fromtimestamp(self._store.commit_at(step.new).commit_time, UTC),
        }

    def _links(self, step: Step) -> dict[str, Any]:
        address = self._address
        return {"repo": address.repo, "commit_url": address.commit_url(step.new)} if address else {}

    def _author(self, step: Step) -> dict[str, Any]:
        author = Author.of(self._store.commit_at(step.new))
        return {"author": author.name, "origin": author.origin}

    def _message(self, step: Step) -> tuple[str, set[str]]:
        """The commit's message, and the paths in it that only their own events may show."""
        if (
            step.is_jump
            or step.hidden
            or any(not self._public(path, old) for path, old, _ in step.changes if old)
        ):
            return "", set()
        message = message_of(self._store.commit_at(step.new))[:MAX_MESSAGE]
        changed = {change.path for change in step.changes}
        starts = [match.start() for match in re.finditer(r"(?<![\w/])\S", message)]
        guarded = {path for path in changed if len(changed) > 1 and paths.stem(path) in message}
        for end in (match.end() for match in re.finditer(r"\.md\b", message)):
            for path in [message[start:end] for start in starts if start < end][-20:]:
                if path not in changed and (note := self._store.note(path, self._entry(step.new, path))):
                    guarded |= {path} if note.private else set()
        return secrets.mask(message)[0] if self._mask else message, guarded

    def _entry(self, commit: Oid, path: str) -> Entry | None:
        return self._store.entry(commit, path) if paths.is_note(path) and paths.stays_inside(path) else None

    def _chosen_order(self, commit: Oid) -> list[str]:
        order = index_file.chosen_order(self._store.index_text(commit))[:MAX_ORDER]
        return [path for path in order if self._public(path, self._entry(commit, path))]
