"""Everything that is wrong with a store, as far as can be told without the network."""

from collections.abc import Iterator

from hub.errors import ConfigError, Problem
from hub.memory.merge import is_conflict_copy
from hub.memory.service import Memory
from hub.recall import listing
from hub.recall.model import Settings

_MOST_COPIES = 20


def problems(memory: Memory) -> list[Problem]:
    found = memory.absorb() + memory.index.odd_files() + memory.problems()
    if (interruption := memory.store.interruption()) and interruption.problem("store") not in found:
        found.append(interruption.problem("store"))
    found += _mistyped_tables(memory)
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


def _mistyped_tables(memory: Memory) -> Iterator[Problem]:
    config = memory.committer.config
    try:
        Settings.read(config.search)
    except ConfigError as error:
        yield error.problem("model")
    if config.ask:
        from hub.memory.ask.providers import load_provider

        try:
            load_provider(memory.home, config.ask)
        except ConfigError as error:
            yield error.problem("ask")


def conflict_copies(memory: Memory) -> list[str]:
    return list(filter(is_conflict_copy, memory.index.read(lambda db: listing.paths_with(db, ".conflict-"))))
