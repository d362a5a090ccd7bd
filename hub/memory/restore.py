"""Rebuilding a store from archived events: one commit for each that they came from."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import cast, get_args

from pygit2 import Oid, Signature

from hub.errors import InvalidInput, Problem, StoreError
from hub.memory.catalog import Catalog
from hub.memory.service import Memory
from hub.notes import paths, secrets
from hub.notes.note import encode
from hub.store import objects
from hub.store.repository import Author, Origin, Store
from hub.store.trees import Entry
from hub.stream.event import Event


@dataclass
class Restored:
    notes: int = 0
    commits: int = 0
    events: int = 0
    masked: list[str] = field(default_factory=list)
    """Notes in which a credential was masked."""
    gaps: list[str] = field(default_factory=list)
    """Notes with a version that the archive lacks."""
    problems: list[Problem] = field(default_factory=list)


def require_empty(memory: Memory) -> None:
    memory.absorb()
    if count := Catalog(memory.store).count(memory.store.head()):
        raise InvalidInput(
            f"{memory.home.clone} already holds {count:,} note{'s' * (count != 1)}, and a history cannot go beneath them.",
            "Restore into a new home: set MEMSTREAM_HOME to a new folder.",
        )


def restore(
    memory: Memory,
    events: Sequence[Event],
    *,
    dry_run: bool = False,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Restored:
    """`events` come oldest first. The branch moves once, at the end, so an interruption changes nothing."""
    require_empty(memory)
    store, result = memory.store, Restored()
    start = tip = store.head()
    catalog, present, masked = Catalog(store), set[str](), set[str]()
    for commit in _commits(_usable(events, result), result):
        texts = {event.path: event.content for event in commit}
        if memory.committer.config.mask_secrets:
            texts = {path: text and secrets.mask(text)[0] for path, text in texts.items()}
            masked |= {event.path for event in commit if texts[event.path] != event.content}
        texts = {path: text for path, text in texts.items() if text is not None or path in present}
        present -= texts.keys()
        present |= {path for path, text in texts.items() if text is not None}
        if texts and not dry_run:
            tip = _write(store, catalog, tip, texts, commit)
        result.commits += bool(texts)
        result.events += len(commit)
        on_progress(len(commit))
    result.notes, result.masked = len(present), sorted(masked)
    if tip != start:
        with memory.transaction():
            if store.head() != start:
                raise StoreError("A note was written meanwhile, so nothing was restored.", "Use a new home.")
            store.advance(start, tip)
        memory.committer.wake_hub()
    return result


def _usable(events: Sequence[Event], result: Restored) -> list[Event]:
    """Anyone who can write to an archive can put anything in it."""
    usable = []
    for event in events:
        try:
            if not paths.is_note(event.path) or not paths.stays_inside(event.path):
                raise InvalidInput(f"{event.path[:200]!r} is not the path of a note, so it was left out.")
            encode(event.path, event.content or "")
        except InvalidInput as error:
            result.problems.append(Problem(where=f"event {event.id}", cause=error.cause, fix=""))
        else:
            usable.append(event)
    return usable


def _commits(events: Sequence[Event], result: Restored) -> Iterator[list[Event]]:
    place = {event.id: number for number, event in enumerate(events)}
    by_path = defaultdict(list)
    for event in events:
        by_path[event.path].append(event)
    chains = []
    for path, versions in sorted(by_path.items()):
        chain = _chain(versions)
        if chain is None:
            result.gaps.append(path)
        chains.append(chain or versions)
    merged = heapq.merge(*chains, key=lambda event: place[event.id])
    return (list(group) for _, group in groupby(merged, lambda event: event.commit))


def _chain(versions: list[Event]) -> list[Event] | None:
    """One note's events, each following on from the one before, or None if some are missing.

    Times can mislead: clocks differ between machines, and a repaired object is archived late. So this
    is an Eulerian path over the shas (Hierholzer), which keeps to the given order wherever that fits.
    """
    leaving: dict[str | None, deque[Event]] = defaultdict(deque)
    for event in versions:
        leaving[event.previous_sha].append(event)
    trail: list[Event] = []
    chain: list[Event] = []
    while (onward := leaving[trail[-1].sha if trail else None]) or trail:
        if onward:
            trail.append(onward.popleft())
        else:
            chain.append(trail.pop())
    chain.reverse()
    is_whole = len(chain) == len(versions) and all(a.sha == b.previous_sha for a, b in pairwise(chain))
    return chain if is_whole else None


def _write(
    store: Store, catalog: Catalog, parent: Oid, texts: dict[str, str | None], events: list[Event]
) -> Oid:
    first = events[0]
    origin = cast(Origin, first.origin) if first.origin in get_args(Origin) else "import"
    author = Author(first.author, origin)
    # Where a commit's message could not be published, each of its events has a stock one.
    message, count = Counter(event.message for event in events).most_common(1)[0]
    if not message or count < len(events):
        message = f"Update {len(texts)} notes"
    entries: dict[str, Entry | None] = {
        path: None if text is None else store.blob(text.encode()) for path, text in texts.items()
    }
    draft = store.commit_at(catalog.commit(parent, entries, (), message.replace("\0", ""), author))
    # The same commit at its original time, which is what `log`, `replay --at` and new events go by.
    moment = int(first.timestamp.timestamp())
    made, committed = (Signature(who.name, who.email, moment, 0) for who in (draft.author, draft.committer))
    return objects.commit(store.repo, made, committed, draft.message, draft.tree_id, [parent])
