import click

from hub.cli.notes import author, path_argument, write
from hub.cli.output import json_option
from hub.memory.remember import pin


@click.command("pin")
@path_argument
@json_option
def command(path: str) -> None:
    """Put a note at the head of every context pack of its project."""
    write("Pinned", lambda memory: pin(memory, path, author=author()))
