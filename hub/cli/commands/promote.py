import click

from hub.cli.notes import author, path_argument, write
from hub.cli.output import json_option
from hub.memory.remember import promote


@click.command("promote")
@path_argument
@json_option
def command(path: str) -> None:
    """Let a private note, such as a captured one, go to the sinks."""
    write("Promoted", lambda memory: promote(memory, path, author=author()))
