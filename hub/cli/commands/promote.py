import click

from hub.cli.commands._notes import USER, mark
from hub.cli.output import json_option
from hub.memory.remember import promote


@click.command("promote")
@click.argument("path")
@json_option
def command(path: str) -> None:
    """Let a private note, such as a captured one, go to the sinks."""
    mark(lambda memory: promote(memory, path, author=USER), "Promoted")
