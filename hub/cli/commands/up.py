import logging
import os

import click

from hub.cli.connect import instructions
from hub.cli.running import PORT, run_hub
from hub.errors import describe
from hub.home import Home


@click.command("up")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to serve HTTP on.")
@click.option("--port", type=PORT, help="[default: MEMSTREAM_PORT, or 3005]")
@click.option("--automatic", is_flag=True, hidden=True)
def command(host: str, port: int | None, automatic: bool) -> None:
    """Run the hub in the foreground, with MCP over HTTP and the dashboard."""
    from hub.app import Hub
    from hub.daemon.logs import start_logging
    from hub.memory import pack

    home = Home()
    home.create()
    start_logging(home, to_terminal=not automatic)

    def greet(url: str) -> None:
        click.echo(f"memstream is running. Your memory is in {home.clone}.\n\n{instructions(home)}")
        click.echo(
            f"Over HTTP: {url}/mcp, with the bearer token that `memstream token` prints.\n"
            f"The dashboard: {url}, which `memstream dashboard` opens signed in.{pack.hint(home)}"
        )

    try:
        if automatic:
            Hub(home, automatic=True).run()
        else:
            run_hub(home, host, port, greet)
    except Exception as error:
        if automatic:
            logging.getLogger("hub").error("The hub failed: %s", describe(error))
        raise
    os._exit(0)  # A thread that hangs in a sink's SDK must not keep the process alive.
