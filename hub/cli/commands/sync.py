import asyncio
import sys

import click

from hub.cli.output import emit, json_option
from hub.cli.status_view import render
from hub.daemon.catch_up import catch_up
from hub.home import Home
from hub.memory.service import Memory


@click.command("sync")
@click.option("--timeout", type=click.FloatRange(0), default=60, show_default=True, help="Seconds to wait.")
@json_option
def command(timeout: float) -> None:
    """Commit hand edits, fetch, push, and wait for every sink. Exits 1 if something is still behind."""
    with Memory(Home()) as memory:
        status = asyncio.run(catch_up(memory, timeout))
    emit(status.model_dump(), render(status))
    sys.exit(1 if status.behind else 0)
