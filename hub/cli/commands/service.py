import sys

import click

from hub.cli.output import emit, json_option
from hub.daemon.login_service import MANAGERS
from hub.home import Home

_manager_option = click.option(
    "--manager",
    type=click.Choice(list(MANAGERS)),
    default="launchd" if sys.platform == "darwin" else "systemd",
    show_default=True,
    help="Whose kind of file.",
)


@click.group("service")
def command() -> None:
    """Have the hub start at login, and again after a crash."""


@command.command()
@_manager_option
@click.option("--host", help="As for `memstream up`.")
@click.option("--port", type=click.IntRange(0, 65535), help="As for `memstream up`.")
@click.option("--dry-run", is_flag=True, help="Print the file, and write nothing.")
@json_option
def install(manager: str, host: str | None, port: int | None, dry_run: bool) -> None:
    """Write a systemd user unit or a launchd agent, and print the command that starts it."""
    service = MANAGERS[manager](Home())
    arguments = [f"--{name}={value}" for name, value in (("host", host), ("port", port)) if value is not None]
    text, unseen = service.text(arguments), service.unseen_variables()
    result = {"path": service.path, "text": text, "start": service.start_command, "unseen_variables": unseen}
    if dry_run:
        return emit(result, text.rstrip())
    service.install(arguments)
    lines = [f"Wrote {service.path}. Start it with:\n\n  {service.start_command}"]
    if unseen:
        lines.append(f"It will not see {', '.join(unseen)} from this shell. Put them in {service.home.env}.")
    return emit(result, "\n\n".join(lines))


@command.command()
@_manager_option
@json_option
def uninstall(manager: str) -> None:
    """Remove that file. The memory stays."""
    service = MANAGERS[manager](Home())
    removed = service.uninstall()
    text = f"Removed {service.path}. If it is running, stop it with:\n\n  {service.stop_command}"
    emit(
        {"path": service.path, "removed": removed, "stop": service.stop_command},
        text if removed else f"There is no {service.path}.",
    )
