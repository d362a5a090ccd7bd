import click

from hub.cli.commands._notes import USER, mark
from hub.cli.output import json_option
from hub.memory.remember import pin


@click.command("pin")
@click.argument("path")
@json_option
def command(path: str) -> None:
    """Put a note at the head of every context pack of its project."""
    mark(lambda memory: pin(memory, path, author=USER), "Pinned")
