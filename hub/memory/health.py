"""Everything that is wrong with a store, as far as can be told without the network."""

from hub.errors import Problem
from hub.memory.merge import is_conflict_copy
from hub.memory.service import Memory
from hub.recall import listing

_MOST_COPIES = 20


def problems(memory: Memory) -> list[Problem]:
    found = memory.absorb() + memory.index.odd_files() + memory.problems()
    if memory.store.remote_url:
        found += memory.committer.remote_problems()
        if (latest := memory.home.load("remote").get("problem")) and latest not in found:
            found.append(latest)
    return found + [
        Problem(
            where=path,
            cause="Two machines changed a note in ways that do not merge. This private copy holds the other version.",
            fix="Move what you need into the note beside it, then delete the copy with `memstream rm`.",
        )
        for path in conflict_copies(memory)[:_MOST_COPIES]
    ]


def conflict_copies(memory: Memory) -> list[str]:
    return list(filter(is_conflict_copy, memory.index.read(lambda db: listing.paths_with(db, ".conflict-"))))
