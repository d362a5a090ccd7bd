import sys

import click

from hub.cli.notes import optional_path_argument
from hub.cli.output import emit, json_option, printable, wants_json
from hub.errors import NotFound
from hub.home import Home
from hub.memory.service import Memory


@click.command("get")
@optional_path_argument
@click.option("--no-frontmatter", is_flag=True, help="Print only the body.")
@json_option
def command(path: str | None, no_frontmatter: bool) -> None:
    """Print a note or, with no path, all synced notes as one text."""
    with Memory(Home()) as memory:
        if not path:
            text, facts = memory.whole_text() + "\n", {}
        elif note := memory.get(path):
            text = note.body if no_frontmatter else note.content
            facts = {
                "path": note.path,
                "sha": note.sha,
                "updated_at": note.updated,
                "frontmatter": note.fields,
            }
        else:
            raise NotFound(f"File not found: {path}.", "See `memstream list`.")
    if wants_json():
        emit({"content": text, **facts}, "")
    else:  # A pipe gets the exact bytes.
        click.echo((printable(text) if sys.stdout.isatty() else text).encode(), nl=False)
