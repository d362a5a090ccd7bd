import click

from hub.cli.connect import instructions, server_entry
from hub.cli.output import emit, json_option
from hub.home import Home
from hub.memory.service import Memory


@click.command("init")
@json_option
def command() -> None:
    """Create the store, and show how to connect a client."""
    home = Home()
    (home.state / "had-store").unlink(missing_ok=True)
    with Memory(home):
        emit(
            {"home": str(home.root), "mcp": server_entry(home)},
            f"Your memory is in {home.clone}.\n\n{instructions(home)}",
        )
