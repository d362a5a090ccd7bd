"""`memstream sink run`: one sink as a process of its own."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from hub.cli.sink_options import build, sink_command
from hub.cli.streams import ensure_hub, has_store, keep_hub
from hub.config import Table, load_config, variables
from hub.daemon.logs import start_logging
from hub.daemon.report import open_stream
from hub.delivery.contract import Sink
from hub.delivery.records import Place, Records
from hub.delivery.registry import build_sink, load_file, sink_class
from hub.delivery.runner import Runner
from hub.errors import InvalidInput
from hub.home import Home
from hub.stream.broker import Broker
from hub.stream.layout import digest


class _Sinks(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if table := load_config(Home()).sinks.get(cmd_name):
            text = "Run this configured sink here. The hub takes it back afterwards."
            return click.Command(cmd_name, callback=partial(_run_configured, cmd_name, table), help=text)
        if found := re.fullmatch(r"(.+\.py)(?::(\w+))?", cmd_name):
            kind = load_file(file := Path(found[1]).expanduser(), found[2])
            name, type_name = file.stem, kind.__name__
        else:
            kind, name, type_name = sink_class(cmd_name), cmd_name, cmd_name
        return sink_command(cmd_name, kind, name, partial(_run_new, kind, type_name))


@click.group(cls=_Sinks, subcommand_metavar="FILE.py[:CLASS] | TYPE | NAME [SETTINGS]...")
def run() -> None:
    """Run one sink in the foreground: a Python file, an installed type, or a configured sink.

    On a machine with no store it needs only MEMSTREAM_NATS_URL. Put --help after the file to list its settings.
    """


def _run_configured(name: str, table: Table) -> None:
    _serve(name, build_sink(table, variables(Home())), table["type"])


def _run_new(kind: type[Sink], type_name: str, settings: Table, *, name: str) -> None:
    if name in load_config(Home()).sinks:
        raise InvalidInput(f"config.toml has a sink named {name}.", "Choose another --name.")
    _serve(name, build(kind, settings), type_name)


def _serve(name: str, sink: Sink, type_name: str) -> None:
    home = Home()

    async def serve() -> None:
        await ensure_hub(home)
        async with open_stream(home) as stream:
            records, store = await Records.open(stream, name), stream.layout.store
            await records.require_type(type_name)
            if other := await records.ask_runner():
                if other.state == "standby":
                    raise InvalidInput(
                        f"{other.host} delivers {name}.", f"First run `memstream claim {name}`."
                    )
                if other.target != digest(sink.target()):
                    raise InvalidInput(
                        f"A sink named {name} runs with another target.", "Choose another --name."
                    )
                if other.dedicated:
                    click.echo(f"{name} runs on {other.host}. Standing by to take over.", err=True)
        start = home.load("starts").get("sinks", {}).get(name) if has_store(home) else None
        runner = Runner(name, sink, kind=type_name, start=Place(**start) if start else None, dedicated=True)
        task = asyncio.create_task(runner.run_forever(lambda: Broker.of(home), store))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    start_logging(None, to_terminal=True)
    keep_hub(home)
    asyncio.run(serve())
    sys.stdout.flush()
    os._exit(0)  # A thread that hangs in the sink must not keep the process alive.
