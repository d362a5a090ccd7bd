import click

from hub.cli.notes import author, message_option, path_argument, write
from hub.cli.output import json_option


@click.command("mv")
@path_argument
@click.argument("to")
@message_option
@json_option
def command(path: str, to: str, message: str | None) -> None:
    """Rename a note, or move it into a folder given with a final slash."""
    to += path.rpartition("/")[2] if to.endswith("/") else ""
    message = message or f"Move {path}"
    write("Moved to", lambda memory: memory.write(lambda change: change.move(path, to), message, author()))
