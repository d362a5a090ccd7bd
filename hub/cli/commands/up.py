import logging
import os

import click

from hub.cli.connect import instructions
from hub.errors import describe
from hub.home import Home


@click.command("up")
@click.option("--port", type=click.IntRange(0, 65535), default=3005, show_default=True)
@click.option("--automatic", is_flag=True, hidden=True)
def command(port: int, automatic: bool) -> None:
    """Run the hub in the foreground."""
    from hub.app import Hub
    from hub.daemon.logs import start_logging

    home = Home()
    home.create()
    start_logging(home, to_terminal=not automatic)
    try:
        hub = Hub(home, automatic=automatic)
        hub.on_ready = lambda: click.echo(
            f"memstream is running. Your memory is in {home.clone}.\n\n{instructions(home)}"
        )
        hub.run()
    except Exception as error:
        if automatic:
            logging.getLogger("hub").error("The hub failed: %s", describe(error))
        raise
    os._exit(0)  # A thread that hangs in a sink's SDK must not keep the process alive.
