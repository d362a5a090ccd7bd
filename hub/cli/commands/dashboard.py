import os

import click

from hub import launcher
from hub.cli.output import emit, json_option
from hub.cli.running import browser_option, open_browser, run_hub
from hub.daemon.logs import start_logging
from hub.home import Home
from hub.web.sessions import TICKET_SECONDS, sign_in_link


@click.command("dashboard")
@browser_option
@json_option
def command(browser: bool) -> None:
    """Open the dashboard, signed in. If no hub serves it, run one until Ctrl-C."""
    home = Home()
    home.create()

    def greet(url: str, more: str = "") -> None:
        link = sign_in_link(home, url)
        emit({"url": link}, f"{link}\n\nThis link works once, within {TICKET_SECONDS // 60} minutes.{more}")
        if browser:
            open_browser(link)

    if launcher.is_running(home) and (url := home.load("hub").get("url")):
        greet(url)
    else:
        start_logging(home, to_terminal=True)
        run_hub(home, "127.0.0.1", None, lambda url: greet(url, " The hub runs until you press Ctrl-C."))
        os._exit(0)  # A thread that hangs in a sink's SDK must not keep the process alive.
