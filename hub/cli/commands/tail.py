import asyncio
from contextlib import suppress

import click

from hub.cli.output import emit, json_option
from hub.cli.streams import ensure_hub
from hub.daemon.report import open_stream
from hub.delivery.contract import Sink
from hub.errors import BrokerError
from hub.home import Home
from hub.stream.broker import Broker
from hub.stream.event import Event
from hub.stream.watch import recent_start, watch


@click.command("tail")
@click.option(
    "-n",
    "--lines",
    default=10,
    type=click.IntRange(0),
    show_default=True,
    help="Start this many events back.",
)
@click.option("--all", "everything", is_flag=True, help="Start from the beginning of history.")
@click.option("--follow/--no-follow", default=True, show_default=True, help="Wait for new events.")
@click.option("--path", "paths", multiple=True, help="Only paths that match, such as 'projects/**'.")
@click.option("--tag", "tags", multiple=True, help="Only notes with this tag.")
@click.option(
    "--op", "ops", multiple=True, type=click.Choice(["create", "update", "delete"]), help="Only this kind."
)
@json_option
def command(
    lines: int,
    everything: bool,
    follow: bool,
    paths: tuple[str, ...],
    tags: tuple[str, ...],
    ops: tuple[str, ...],
) -> None:
    """Show events as they happen. With --json, one whole event a line."""
    filters = Sink(include=list(paths), tags=list(tags))

    def wanted(event: Event) -> bool:
        return filters.selects(event.path, event.tags) and (not ops or event.op in ops)

    def show(event: Event) -> None:
        if wanted(event):
            when, message = (
                event.timestamp.astimezone().strftime("%Y-%m-%d %H:%M:%S"),
                event.message.partition("\n")[0],
            )
            emit(
                event.model_dump(mode="json"),
                f"{when}  {event.op:6}  {event.path}  {event.author}: {message}",
            )

    async def run() -> None:
        home, back = Home(), None if everything else lines
        while True:
            await ensure_hub(home)
            try:
                async with open_stream(home) as stream:
                    start = await recent_start(stream, back, wanted)
                    if not follow:
                        async for _, message in stream.scan(start, stream.layout.files):
                            assert isinstance(message, Event)
                            show(message)
                        return
                    back = 0
                    await watch(Broker.of(home), stream.layout, start, show)
            except BrokerError as error:
                if back != 0 or not follow:
                    raise
                click.echo(f"{error.cause} Connecting again; events in between are not shown.", err=True)
                await asyncio.sleep(1)

    with suppress(KeyboardInterrupt):
        asyncio.run(run())
