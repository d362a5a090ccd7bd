import click

from hub.cli.output import emit, json_option
from hub.cli.streams import select_sinks, with_stream
from hub.delivery import control
from hub.stream.reader import Stream


@click.group("sink")
def command() -> None:
    """Manage sinks."""


def _set_paused(name: str, paused: bool) -> None:
    async def job(stream: Stream) -> None:
        await control.set_paused((await select_sinks(stream, name))[0], paused)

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
        return await control.skip((await select_sinks(stream, name))[0])

    event_id = with_stream(job)
    emit({"sink": name, "skipped": event_id}, f"Parked {event_id[:12]}. See `memstream dlq list`.")
