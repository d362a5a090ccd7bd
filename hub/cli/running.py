"""For commands that run a hub in the foreground."""

import webbrowser
from collections.abc import Callable
from threading import Thread

import click

from hub.config import variables
from hub.home import Home

PORT = click.IntRange(0, 65535)

browser_option = click.option(
    "--browser/--no-browser", default=True, help="Open the link, or only print it.", show_default=True
)


def run_hub(home: Home, host: str, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Until a signal stops it. `on_ready` gets the hub's URL."""
    from hub.app import Hub

    if port is None and (configured := variables(home).get("MEMSTREAM_PORT")):
        port = PORT(configured)
    Hub(home, http=(host, port), on_ready=lambda url: on_ready(str(url))).run()


def open_browser(link: str) -> None:
    """In a thread, since the call lasts as long as a browser that was not running yet."""
    Thread(target=webbrowser.open, args=[link]).start()
