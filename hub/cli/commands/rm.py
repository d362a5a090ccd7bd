import click

from hub.cli.notes import author, message_option, path_argument, write
from hub.cli.output import json_option


@click.command("rm")
@path_argument
@message_option
@json_option
def command(path: str, message: str | None) -> None:
    """Delete a note. `restore` brings it back."""
    write("Deleted", lambda memory: memory.delete(path, message=message, author=author()))
