import asyncio
import sys
import time
from contextlib import suppress

import click

from hub.cli.output import emit, json_option, wants_json
from hub.cli.status_view import render
from hub.cli.streams import has_store
from hub.daemon.alarm import needs_attention
from hub.daemon.report import report
from hub.errors import NotFound
from hub.home import Home
from hub.memory.service import Memory

WATCH_SECONDS = 1


@click.command("status")
@click.option("--watch", is_flag=True, help="Keep it up to date until interrupted.")
@click.option("--check", is_flag=True, help="For cron: say nothing if all is well, else report and exit 1.")
@click.option(
    "--max-lag",
    type=click.FloatRange(0),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long --check lets a change be under way.",
)
@json_option
def command(watch: bool, check: bool, max_lag: float) -> None:
    """Show whether everything is delivered and, if not, why and what to do."""
    if watch and check:
        raise click.UsageError("--watch and --check cannot be used together.")
    home = Home()
    if not has_store(home):  # Opening one would make it, and this machine would then start a hub of its own.
        raise NotFound(
            f"There is no store in {home.root}, only an outside broker.",
            "See its sinks with `memstream sink list`, or make a store with `memstream init`.",
        )
    with Memory(home) as memory:
        if watch:
            with suppress(KeyboardInterrupt):
                _watch(memory)
            return
        status = asyncio.run(report(memory))
    fails = check and needs_attention(status, max_lag)
    emit(status.model_dump(), render(status) if fails or not check else "")
    sys.exit(1 if fails else 0)


def _watch(memory: Memory) -> None:
    """A terminal is redrawn. Anything else gets one report for each change."""
    last = None
    while True:
        status = asyncio.run(report(memory))
        if (text := render(status)) != last:
            if not wants_json():
                click.clear()
            emit(status.model_dump(), f"{time.strftime('%H:%M:%S')}\n{text}\n")
        last = text
        time.sleep(WATCH_SECONDS)
