import sys

import click

from hub.cli.output import emit, json_option, plural
from hub.home import Home
from hub.memory.service import Memory
from hub.recall.embedder import rebuild


def _show(done: int, count: int) -> None:
    if sys.stderr.isatty():
        click.echo(f"\rVectors: {done:,} of {plural(count, 'note')}", err=True, nl=done >= count)


@click.command("reindex")
@json_option
def command() -> None:
    """Rebuild the search index from git, vectors included. Downloads the model if it is not here."""
    with Memory(Home()) as memory:
        memory.absorb()
        count = rebuild(memory.index, memory.meaning, _show)
        state = memory.meaning.state()
    emit({"notes": count, **state.result()}, f"Indexed {plural(count, 'note')}. {state.notice}".strip())
