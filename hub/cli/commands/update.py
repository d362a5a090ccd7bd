from typing import BinaryIO

import click

from hub.cli.notes import author, message_option, path_argument, write
from hub.cli.output import json_option
from hub.errors import InvalidInput
from hub.notes.note import MAX_BYTES, decode


@click.command("update")
@path_argument
@click.option("--file", type=click.File("rb"), default="-", help="Read this instead of standard input.")
@click.option("--sha", help="Replace only this version; otherwise exit 2.")
@click.option("--allow-empty", is_flag=True, help="Accept an empty input.")
@message_option
@json_option
def command(path: str, file: BinaryIO, sha: str | None, allow_empty: bool, message: str | None) -> None:
    """Create or replace a note."""
    content = decode("The input", file.read(MAX_BYTES + 1))
    if not content and not allow_empty:  # Most often the command before it in a pipe has failed.
        raise InvalidInput(
            f"The input is empty, so {path} is left as it is.", "To empty it, add --allow-empty."
        )
    write(
        "Saved",
        lambda memory: memory.update(path, content, sha=sha, force=not sha, message=message, author=author()),
    )
