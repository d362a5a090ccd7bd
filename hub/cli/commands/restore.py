import click

from hub.cli.notes import author, message_option, path_argument, write
from hub.cli.output import json_option
from hub.memory import history
from hub.memory.service import Memory
from hub.memory.transaction import Written


@click.command("restore")
@path_argument
@click.argument("commit", required=False)
@message_option
@json_option
def command(path: str, commit: str | None, message: str | None) -> None:
    """Bring back a note as it was at COMMIT. With none, undo its last change or its deletion."""

    message = message or f"Restore {path}"

    def restore(memory: Memory) -> Written:
        return memory.write(
            lambda change: history.restore(change, memory.store, path, commit), message, author()
        )

    write("Restored", restore)
