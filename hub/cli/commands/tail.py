import asyncio
from collections.abc import Callable
from contextlib import suppress

import click
import nats.errors

from hub.cli.output import emit, json_option
from hub.cli.streams import ensure_hub, keep_hub
from hub.daemon.report import open_stream
from hub.delivery.contract import Sink
from hub.errors import BrokerError, MemstreamError
from hub.home import Home
from hub.stream.broker import Broker
from hub.stream.event import Event
from hub.stream.watch import recent_start, watch

_OPS = click.Choice(["create", "update", "delete"])
_ORIGINS = click.Choice(["agent", "cli", "hand-edit", "import"])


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
@click.option("--op", "ops", multiple=True, type=_OPS, help="Only this kind.")
@click.option("--origin", "origins", multiple=True, type=_ORIGINS, help="Only changes made this way.")
@click.option("--author", "authors", multiple=True, help="Only changes by this client, source or person.")
@json_option
def command(
    lines: int,
    everything: bool,
    follow: bool,
    paths: tuple[str, ...],
    tags: tuple[str, ...],
    ops: tuple[str, ...],
    origins: tuple[str, ...],
    authors: tuple[str, ...],
) -> None:
    """Show events as they happen. With --json, one whole event a line."""
    filters = Sink(include=list(paths), tags=list(tags))

    def wanted(event: Event) -> bool:
        return (
            filters.selects(event.path, event.tags)
            and (not ops or event.op in ops)
            and (not origins or event.origin in origins)
            and (not authors or event.author.casefold() in map(str.casefold, authors))
        )

    with suppress(KeyboardInterrupt):
        asyncio.run(_Tail(Home(), wanted).run(None if everything else lines, follow=follow))


class _Tail:
    def __init__(self, home: Home, wanted: Callable[[Event], bool]) -> None:
        self._home = home
        self._wanted = wanted
        self._start = 1
        self._last_id: str | None = None

    async def run(self, back: int | None, *, follow: bool) -> None:
        keep_hub(self._home)
        await ensure_hub(self._home)
        async with open_stream(self._home) as stream:
            self._start = await recent_start(stream, back, self._wanted)
            if not follow:
                async for _, message in stream.scan(self._start, stream.layout.files):
                    assert isinstance(message, Event)
                    self._show(message)
                return
        await self._follow()

    async def _follow(self) -> None:
        """It outlives its broker, but does not start again a hub that someone stopped."""
        is_connected = True
        while True:
            try:
                async with open_stream(self._home) as stream:
                    start, end = self._start, await stream.last_sequence()
                    if self._last_id:  # By its id, since a rebuilt stream has other numbers.
                        start = await recent_start(stream, 1, lambda event: event.id == self._last_id) + 1
                    is_connected = True
                    try:
                        await watch(Broker.of(self._home), stream.layout, min(start, end + 1), self._show)
                    except (
                        BrokerError
                    ) as error:  # A message that cannot be read, which waiting does not mend.
                        raise MemstreamError(error.cause, error.fix) from error
            except* (BrokerError, nats.errors.Error):  # FastStream groups those that it meets while closing.
                if is_connected:
                    click.echo("The broker is gone. Waiting to connect again.", err=True)
                is_connected = False
            await asyncio.sleep(0.5)

    def _show(self, event: Event) -> None:
        self._last_id = event.id
        if self._wanted(event):
            when = event.timestamp.astimezone().strftime("%Y-%m-%d %H:%M:%S")
            subject = event.message.partition("\n")[0]
            line = f"{when}  {event.id[:12]}  {event.op:6}  {event.path}  {event.author}: {subject}"
            emit(event.model_dump(mode="json"), line)
