"""Which of the clone's commits the remote lacks, or the other way round.

A long backlog may go up in parts, under other ids, before the branch here is rebased. A ref is written before each
such push. It is named after the commit that is pushed and points at the last local commit that this stands for, so
the remote's history alone says whether a part arrived.
"""

from itertools import takewhile

from pygit2 import Commit, Oid

from hub.store.repository import Store

_PARTS = "refs/memstream/parts/"


def commits(store: Store, head: Oid, *known: Oid | None) -> list[Commit]:
    """Oldest first: those up to `head` that no `known` commit contains, as they are or in a part."""
    walker, tips = store.repo.walk(head), list(filter(None, known))
    for tip in tips:
        walker.hide(tip)
    for name in _parts(store):
        pushed, local = Oid(hex=name.removeprefix(_PARTS)), store.ref(name)
        if local and store.has(pushed) and any(store.descends(tip, pushed) for tip in tips):
            walker.hide(local)
    chain = {commit.id for commit in walker}
    return list(takewhile(lambda commit: commit.id in chain, store.first_parents(head)))[::-1]


def announce_part(store: Store, pushed: Oid, local: Oid) -> None:
    store.set_ref(f"{_PARTS}{pushed}", local)


def is_announced(store: Store, pushed: Oid) -> bool:
    return store.ref(f"{_PARTS}{pushed}") is not None


def forget_parts(store: Store) -> None:
    """For when the branch has been rebased, and no longer holds the commits that the refs point at."""
    for name in _parts(store):
        store.clear_stale_lock(name)
        store.repo.references.delete(name)


def _parts(store: Store) -> list[str]:
    return [name for name in store.repo.references if name.startswith(_PARTS)]
