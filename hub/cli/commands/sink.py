import asyncio

import click

from hub.cli.output import emit, json_option, table
from hub.cli.sink_add import add
from hub.cli.sink_run import run
from hub.cli.status_view import sink_line
from hub.cli.streams import find_sink, has_store, select_sinks, wait_for_settings, with_stream
from hub.config import load_config, variables
from hub.daemon.report import report
from hub.daemon.sink_setup import remove_sink
from hub.delivery import control
from hub.delivery.check import check
from hub.delivery.jobs import Job, run_job
from hub.delivery.registry import build_sink
from hub.delivery.replays import require_runner
from hub.errors import InvalidInput
from hub.home import Home
from hub.memory.service import Memory
from hub.stream.reader import Stream


@click.group("sink", commands=[add, run])
def command() -> None:
    """Add, run and manage sinks."""


@command.command("list")
@json_option
def list_sinks() -> None:
    """List the configured sinks and those that run elsewhere."""
    home = Home()

    async def job(stream: Stream) -> list[control.SinkStatus]:
        if not has_store(home):
            return await asyncio.gather(*map(control.status_of, await select_sinks(stream, None)))
        await wait_for_settings(home)
        with Memory(home) as memory:
            return (await report(memory)).sinks

    sinks = with_stream(job)
    rows = [(sink.name, sink_line(sink), f"on {sink.host}" * sink.dedicated, sink.cause) for sink in sinks]
    emit([sink.model_dump() for sink in sinks], table(rows) or "No sinks. Add one with `memstream sink add`.")


@command.command("test")
@click.argument("name")
@json_option
def test_sink(name: str) -> None:
    """Check a sink's settings against its target. It changes nothing there."""
    home = Home()

    async def job(stream: Stream) -> bool:
        records = await find_sink(stream, name)
        if settings := load_config(home).sinks.get(name):
            return await check(build_sink(settings, variables(home)), records)
        await require_runner(records)
        return (await run_job(records, Job(kind="check"))).checked

    checked = with_stream(job)
    text = "its target is usable" if checked else "it opens, and has no check of its target"
    emit({"sink": name, "checked": checked}, f"{name}: {text}.")


@command.command()
@click.argument("name")
@json_option
def remove(name: str) -> None:
    """Forget a sink, with its secrets, place and dead letters. Its target keeps what it has."""
    home = Home()

    async def job(stream: Stream) -> None:
        records = await find_sink(stream, name)
        pulse = await records.ask_runner()
        if name in load_config(home).sinks and not (pulse and pulse.dedicated):
            remove_sink(home, name)
            await wait_for_settings(home)
            pulse = await records.ask_runner()
        if pulse:
            fix = "Stop that process" if pulse.dedicated else "Take it out of that hub's config.toml"
            raise InvalidInput(
                f"The sink {name} still runs on {pulse.host}.", f"{fix}, and repeat this command."
            )
        await control.forget_sink(records)

    with_stream(job)
    emit({"sink": name, "removed": True}, f"Removed {name}. Its target keeps what it was sent.")


def _set_paused(name: str, paused: bool) -> None:
    async def job(stream: Stream) -> None:
        await control.set_paused(await find_sink(stream, name), paused)

    with_stream(job)
    emit({"sink": name, "paused": paused}, f"{name} is {'paused' if paused else 'resumed'}.")


@command.command()
@click.argument("name")
@json_option
def pause(name: str) -> None:
    """Stop delivering. Events wait."""
    _set_paused(name, True)


@command.command()
@click.argument("name")
@json_option
def resume(name: str) -> None:
    """Deliver again, and try at once if it is blocked."""
    _set_paused(name, False)


@command.command()
@click.argument("name")
@json_option
def skip(name: str) -> None:
    """Park the event that a feed is stuck on as a dead letter."""

    async def job(stream: Stream) -> str:
        return await control.skip(await find_sink(stream, name))

    event_id = with_stream(job)
    emit({"sink": name, "skipped": event_id}, f"Parked {event_id[:12]}. See `memstream dlq list`.")
