"""For commands that work on single notes."""

import getpass
from collections.abc import Callable
from contextlib import suppress

import click

from hub.cli.output import emit
from hub.home import Home
from hub.memory.service import Memory
from hub.memory.transaction import Written
from hub.notes import paths
from hub.store.repository import Author, Store


def _complete(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    if not Home().clone.exists():
        return []
    store = Store(Home())
    return [
        path
        for path, _, _ in store.changes(None, store.head())
        if paths.is_note(path) and path.startswith(typed)
    ]


path_argument = click.argument("path", shell_complete=_complete)
optional_path_argument = click.argument("path", required=False, shell_complete=_complete)
message_option = click.option("-m", "--message", help="The commit message.")


def author() -> Author:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return Author(getpass.getuser(), "cli")
    return Author("memstream", "cli")


def write(verb: str, action: Callable[[Memory], Written]) -> None:
    """Make one write, and say what it did."""
    with Memory(Home()) as memory:
        written = action(memory)
    masked = [f"Masked: {', '.join(written.masked)}."] if written.masked else []
    done = (
        f"{verb} {written.path} in {written.commit[:8]}."
        if written.commit
        else f"{written.path} is unchanged."
    )
    emit(written.result(), "\n".join([done, *masked, *written.warnings]))
