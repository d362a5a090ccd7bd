import asyncio
import sys

import click

from hub.cli.output import emit, json_option
from hub.cli.status_view import render
from hub.config import suggest
from hub.daemon.catch_up import catch_up
from hub.daemon.report import report
from hub.errors import NotFound
from hub.home import Home
from hub.memory.service import Memory


@click.command("sync")
@click.option("--timeout", type=click.FloatRange(0), default=60, show_default=True, help="Seconds to wait.")
@click.option("--target", help="Wait only for the sinks with this name or type.")
@click.option("--dry-run", is_flag=True, help="Only show what is behind.")
@json_option
def command(timeout: float, target: str | None, dry_run: bool) -> None:
    """Commit hand edits, fetch, push, and wait for every sink. Exits 1 if something is still behind."""
    with Memory(Home()) as memory:
        sinks, only = memory.committer.config.sinks, None
        if target:
            kind = {"gdocs": "google-docs", "google": "google-docs"}.get(target, target)
            only = {name for name, table in sinks.items() if target == name or kind == table.get("type")}
            if not only:
                raise NotFound(
                    f"No sink has the name or type {target}.", suggest(target, sinks) if sinks else ""
                )
        status = asyncio.run(report(memory) if dry_run else catch_up(memory, timeout, only))
    emit(status.model_dump(), render(status))
    sys.exit(1 if status.behind and not dry_run else 0)
