import click

from hub import launcher
from hub.cli.output import emit, json_option
from hub.home import Home


@click.command("down")
@json_option
def command() -> None:
    """Stop the hub and its broker."""
    stopped = launcher.stop(Home())
    emit({"stopped": stopped}, "The hub has stopped." if stopped else "No hub was running.")
