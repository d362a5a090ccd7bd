import asyncio
import time

import click

from hub import launcher
from hub.cli.output import emit, json_option
from hub.cli.streams import select_sinks, with_stream
from hub.config import load_config
from hub.daemon.claims import recorded_places
from hub.daemon.standby import TAKE_CLAIM
from hub.errors import InvalidInput, RemoteError
from hub.home import Home
from hub.store.repository import Store
from hub.stream.reader import Stream

_TIMEOUT = 45


@click.command("claim")
@click.argument("name")
@json_option
def command(name: str) -> None:
    """Deliver a sink from this machine now, instead of standing by for another."""
    home = Home()

    async def job(stream: Stream) -> None:
        (records,) = await select_sinks(stream, name)
        config = load_config(home)
        if not (config.claims and name in config.sinks and Store(home).remote_url):
            raise InvalidInput(
                f"The sink {name} has no claim.", "Claims are for the sinks of a hub that has a remote."
            )
        deadline = time.monotonic() + _TIMEOUT
        while True:
            pulse = await records.ask_runner(TAKE_CLAIM)
            if pulse and pulse.state != "standby" and name in recorded_places(home):
                return
            if time.monotonic() > deadline:
                raise RemoteError(f"The claim on {name} is not taken yet.", "See `memstream status`.")
            launcher.ring(home, launcher.SYNC_NOW)
            await asyncio.sleep(0.5)

    with_stream(job)
    emit({"sink": name, "claimed": True}, f"This machine delivers {name}.")
