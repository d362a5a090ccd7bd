"""Which notes a commit renamed."""

from collections.abc import Sequence
from itertools import product

from hub.notes.note import Note
from hub.store.repository import Store
from hub.store.trees import Change

MAX_COMPARISONS = 100_000


def find_renames(store: Store, changes: Sequence[Change]) -> dict[str, str]:
    """The old path of each note that appears with the text of one that disappears.

    As in git, half of the lines are enough.
    """
    removed = [note for path, old, new in changes if not new and (note := store.note(path, old))]
    if not removed:
        return {}
    by_text: dict[str, list[Note]] = {}
    for note in removed:
        by_text.setdefault(note.body.strip() or note.sha, []).append(note)
    renames: dict[str, str] = {}
    added: list[Note] = []
    for path, old, new in changes:
        if not old and (note := store.note(path, new)):
            if same := by_text.get(note.body.strip() or note.sha):
                was = next((other for other in same[:100] if other.sha == note.sha), same[0])
                same.remove(was)
                renames[path] = was.path
            elif len(added) * (len(removed) - len(renames)) <= MAX_COMPARISONS:
                added.append(note)
    return renames | _similar(added, [note for same in by_text.values() for note in same])


def _similar(added: list[Note], removed: list[Note]) -> dict[str, str]:
    """Best matches first."""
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
