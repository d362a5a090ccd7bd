from datetime import UTC, datetime
from itertools import islice

import click

from hub.cli.notes import optional_path_argument
from hub.cli.output import emit, json_option, table
from hub.home import Home
from hub.memory import history
from hub.memory.service import Memory


@click.command("log")
@optional_path_argument
@click.option(
    "-n", "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many changes."
)
@json_option
def command(path: str | None, limit: int) -> None:
    """List recent changes, or one note's versions."""
    with Memory(Home()) as memory:
        memory.absorb()
        found = list(islice(history.revisions(memory.store, path), limit))
    summaries = [revision.summary() for revision in found]
    rows = [
        (
            str(revision.commit.id)[:8],
            datetime.fromtimestamp(revision.commit.commit_time, UTC).astimezone().strftime("%Y-%m-%d %H:%M"),
            summary["author"],
            history.operation(revision.changes[0]),
            revision.changes[0].path + (f" (+{len(revision.changes) - 1})" if revision.changes[1:] else ""),
            summary["message"],
        )
        for revision, summary in zip(found, summaries, strict=True)
    ]
    emit(summaries, table(rows) or "No changes.")
