"""Walking history for the relay: what each commit changes, and what of that must not be published."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pygit2 import Oid

from hub.notes import paths
from hub.notes.note import Note
from hub.store.renames import find_renames
from hub.store.repository import Store
from hub.store.trees import Change, Entry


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
    age: int
    """How many steps follow."""
    last_endings: dict[str, int]
    """Shared by all steps: the age of the last one that withdraws each path."""

    def ends_later(self, path: str) -> bool:
        return self.last_endings.get(path, self.age) < self.age


def public(store: Store, path: str, entry: Entry | None) -> Note | None:
    note = store.note(path, entry)
    return note if note and not note.private else None


def plan(store: Store, place: Oid | None, tip: Oid) -> list[Step]:
    """The steps from the last published commit to `tip`, oldest first."""
    if place == tip:
        return []
    chain: list[Oid | None] = []
    for commit in store.first_parents(tip):
        chain.append(commit.id)
        if commit.id == place:
            break
    is_jump = place is not None and chain[-1] != place
    chain = [tip, place] if is_jump else chain if place else [*chain, None]
    return list(_backwards(store, chain, is_jump))[::-1]


def _backwards(store: Store, chain: Sequence[Oid | None], is_jump: bool) -> Iterator[Step]:
    """Newest first, so that each step knows what turns private after it."""
    ages: dict[Oid, int] = {}
    last_endings: dict[str, int] = {}
    private_later: dict[str, Oid] = {}  # The next commit in which a note that had this path turns private.
    for age, (new, old) in enumerate(pairwise(chain)):
        assert new
        ages[new] = age
        changes = [change for change in store.changes(old, new) if paths.is_note(change.path)]
        private = {path for path, _, now in changes if (note := store.note(path, now)) and note.private}
        renames = find_renames(store, changes)
        ending = {
            path: {new if path in private else private_later[path]}
            for path, _, now in changes
            if path in private or (path in private_later and not public(store, path, now))
        }
        for name, former in renames.items():
            if cause := new if name in private else private_later.get(name):
                ending.setdefault(former, set()).add(cause)
        withdrawn = {path for path, was, _ in changes if path in ending and public(store, path, was)}
        hidden = {change.path for change in changes if change.path in private_later} | ending.keys()
        for path, commits in ending.items():
            private_later[path] = max(commits, key=ages.__getitem__)
            last_endings.setdefault(path, age)
        causes = {path: ending[path] for path in withdrawn if new not in ending[path]}
        yield Step(old, new, is_jump, changes, renames, hidden, withdrawn, private, causes, age, last_endings)
