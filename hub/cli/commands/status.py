import asyncio

import click

from hub.cli.output import emit, json_option
from hub.cli.status_view import render
from hub.daemon.report import report
from hub.home import Home
from hub.memory.service import Memory


@click.command("status")
@json_option
def command() -> None:
    """Show whether everything is delivered and, if not, why and what to do."""
    with Memory(Home()) as memory:
        status = asyncio.run(report(memory))
    emit(status.model_dump(), render(status))
