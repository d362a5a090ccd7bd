"""Turning git history into messages. Everything that keeps private notes off the stream is here."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise, product
from typing import Any

from pygit2 import Oid

from hub.notes import index_file, paths, secrets
from hub.notes.note import Note
from hub.store.address import address_of
from hub.store.repository import Author, Store, message_of
from hub.store.trees import Change, Entry
from hub.stream.event import AnyMessage, Checkpoint, Event, Order, make_id

MAX_MESSAGE = 2000
MAX_ORDER = 1000
MAX_COMPARISONS = 100_000


@dataclass
class Step:
    """From one commit to the next or, where history was rewritten, to an unrelated one."""

    old: Oid | None
    new: Oid
    is_jump: bool
    changes: list[Change]
    renames: dict[str, str]
    """The old path of each new one."""
    hidden: set[str]
    """Changed paths whose new version must not be published, because it is private now or later."""
    withdrawn: set[str]
    """Paths whose published versions must go."""
    private: set[str]
    """Changed paths that are private now. A deleted note may have left versions under one of them."""
    causes: dict[str, set[Oid]]
    """For a path that is withdrawn ahead of time, the later commits in which its note turns private."""


class Outbox:
    def __init__(self, store: Store, store_id: str, *, mask: bool) -> None:
        self._store = store
        self._store_id = store_id
        self._mask = mask
        self._address = address_of(store)
        self._ages: dict[Oid, int] = {}
        """How many commits follow each one of the plan."""
        self._last_ending: dict[str, int] = {}
        """The age of the last commit that withdraws each path."""

    def plan(self, place: Oid | None, tip: Oid) -> list[Step]:
        """The steps from the last published commit to `tip`, oldest first."""
        if place == tip:
            return []
        chain: list[Oid | None] = []
        for commit in self._store.first_parents(tip):
            chain.append(commit.id)
            if commit.id == place:
                break
        is_jump = place is not None and chain[-1] != place
        chain = [tip, place] if is_jump else chain if place else [*chain, None]
        # Newest first, so that each step knows what turns private after it.
        self._ages = {commit: age for age, commit in enumerate(chain[:-1]) if commit}
        self._last_ending = {}
        private_later: dict[str, Oid] = {}
        steps = [self._step(old, new, is_jump, private_later) for new, old in pairwise(chain) if new]
        return steps[::-1]

    def _step(self, old: Oid | None, new: Oid, is_jump: bool, private_later: dict[str, Oid]) -> Step:
        """`private_later` has the next commit in which a note that had each path turns private."""
        changes = [change for change in self._store.changes(old, new) if paths.is_note(change.path)]
        private = {
            path for path, _, entry in changes if (note := self._store.note(path, entry)) and note.private
        }
        renames = self._renames(changes)
        ending = {
            path: {new if path in private else private_later[path]}
            for path, _, now in changes
            if path in private or (path in private_later and not self._public(path, now))
        }
        for now, was in renames.items():
            if cause := new if now in private else private_later.get(now):
                ending.setdefault(was, set()).add(cause)
        withdrawn = {path for path, was, _ in changes if path in ending and self._public(path, was)}
        hidden = {change.path for change in changes if change.path in private_later} | ending.keys()
        for path, commits in ending.items():
            private_later[path] = max(commits, key=self._ages.__getitem__)
            self._last_ending.setdefault(path, self._ages[new])
        causes = {path: ending[path] for path in withdrawn if new not in ending[path]}
        return Step(old, new, is_jump, changes, renames, hidden, withdrawn, private, causes)

    def _renames(self, changes: list[Change]) -> dict[str, str]:
        """A note that appears with the text of one that disappears in the same commit was renamed.

        As in git, half of the lines are enough.
        """
        removed = [note for path, old, new in changes if not new and (note := self._store.note(path, old))]
        if not removed:
            return {}
        by_text = {note.body.strip() or note.sha: note for note in removed}
        renames: dict[str, str] = {}
        added: list[Note] = []
        for path, old, new in changes:
            if not old and (note := self._store.note(path, new)):
                if was := by_text.pop(note.body.strip() or note.sha, None):
                    renames[path] = was.path
                elif by_text and len(added) * len(by_text) <= MAX_COMPARISONS:
                    added.append(note)
        return renames | _similar(added, list(by_text.values()))

    def _public(self, path: str, entry: Entry | None) -> Note | None:
        note = self._store.note(path, entry)
        return note if note and not note.private else None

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
        if self._last_ending.get(path, math.inf) < self._ages[step.new]:
            return None
        note = self._public(path, self._store.entry(step.new, path))
        return self.event(step, path, None, note, None, "", "again") if note else None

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


def _similar(added: list[Note], removed: list[Note]) -> dict[str, str]:
    """The old path of each new one, best matches first."""
    new, old = (
        {note.path: set(filter(None, map(str.strip, note.body.splitlines()))) for note in notes}
        for notes in (added, removed)
    )
    scores = [
        (-share, now, was)
        for now, was in product(new, old)
        if (share := len(new[now] & old[was]) / max(len(new[now]), len(old[was]), 1)) >= 0.5
    ]
    renames = {}
    for _, now, was in sorted(scores):
        if now in new and was in old:
            renames[now] = was
            del new[now], old[was]
    return renames
