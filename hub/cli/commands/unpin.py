import click

from hub.cli.notes import author, path_argument, write
from hub.cli.output import json_option
from hub.memory.remember import pin


@click.command("unpin")
@path_argument
@json_option
def command(path: str) -> None:
    """Undo `pin`."""
    write("Unpinned", lambda memory: pin(memory, path, author=author(), pinned=False))
