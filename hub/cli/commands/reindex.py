import click

from hub.cli.output import emit, json_option, plural
from hub.home import Home
from hub.memory.service import Memory


@click.command("reindex")
@json_option
def command() -> None:
    """Rebuild the search index from git."""
    with Memory(Home()) as memory:
        memory.absorb()
        memory.index.discard()
        count = memory.index.catch_up()
    emit({"notes": count}, f"Indexed {plural(count, 'note')}.")
