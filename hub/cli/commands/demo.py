import os
import shlex
import tempfile
from pathlib import Path

import click

from hub.cli.demo.scene import playing
from hub.cli.output import emit, json_option
from hub.cli.running import PORT, browser_option, open_browser, run_hub
from hub.daemon.logs import start_logging
from hub.home import Home
from hub.web.sessions import sign_in_link


@click.command("demo")
@click.option("--port", type=PORT, default=0, help="[default: a free one]")
@browser_option
@json_option
def command(port: int, browser: bool) -> None:
    """See it all work in a temporary home, with no account: live writes, and a sink that fails and recovers."""
    # The user's own broker, token and proxy have no part in this.
    for name in [name for name in os.environ if name.startswith("MEMSTREAM_")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"
    with tempfile.TemporaryDirectory(prefix="memstream-demo-", ignore_cleanup_errors=True) as folder:
        home = Home(Path(folder) / "home")
        home.create()
        start_logging(None, to_terminal=True)
        with playing(home) as start:

            def greet(url: str) -> None:
                start()
                link = sign_in_link(home, url)
                emit(
                    {"url": link, "home": str(home.root)},
                    f"The demo is running: {link}\n\n"
                    "Made-up agents write notes. The sink n8n fails and recovers, and crm refuses an event now and then.\n"
                    f"Try commands on it with: MEMSTREAM_HOME={shlex.quote(str(home.root))} memstream status\n"
                    "Ctrl-C ends it and deletes its files. Your own memory is not touched.\n",
                )
                if browser:
                    open_browser(link)

            run_hub(home, "127.0.0.1", port, greet)
    os._exit(0)  # The thread that opened the browser may last as long as the browser.
