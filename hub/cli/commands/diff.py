import click

from hub.cli.notes import optional_path_argument
from hub.cli.output import emit, json_option
from hub.home import Home
from hub.memory import history
from hub.memory.service import Memory


@click.command("diff")
@optional_path_argument
@click.argument("commit", required=False)
@json_option
def command(path: str | None, commit: str | None) -> None:
    """Show what COMMIT changed, or the latest change. Either argument may be given alone."""
    if path and not commit and not path.endswith(".md"):
        path, commit = None, path
    with Memory(Home()) as memory:
        memory.absorb()
        revision = history.revision(memory.store, path, commit)
        text = history.diff(memory.store, revision.changes)
    emit({**revision.summary(), "diff": text}, text.removesuffix("\n"))
