import click

from hub.cli.commands._notes import USER, mark
from hub.cli.output import json_option
from hub.memory.remember import pin


@click.command("unpin")
@click.argument("path")
@json_option
def command(path: str) -> None:
    """Undo `pin`."""
    mark(lambda memory: pin(memory, path, author=USER, pinned=False), "Unpinned")
