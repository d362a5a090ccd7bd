from typing import Any

import click

from hub.cli.jobs import replay, target_options
from hub.cli.output import json_option


@click.command("replay")
@click.argument("sink")
@target_options
@click.option("--since", metavar="WHEN", help="Only what changed after a commit, or from a date or time on.")
@click.option("--history", is_flag=True, help="Every version in order, instead of only the last.")
@click.option("--dry-run", is_flag=True, help="Only print the requests and the time needed.")
@click.option("--restart", is_flag=True, help="Begin again, instead of resuming an interrupted replay.")
@json_option
def command(sink: str, **options: Any) -> None:
    """Rebuild a sink's target from the stream, or fill another one. Repeat it to resume."""
    replay(sink, **options)
