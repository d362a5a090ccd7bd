from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hub.cli.output import emit, json_option, table, wants_json
from hub.clients.catalog import CLIENTS, find_client
from hub.errors import InvalidInput
from hub.home import Home

if TYPE_CHECKING:
    from hub.clients.setup import Saved, Setup

_OPEN_WEBUI = """\
Open WebUI (0.6.31 or later) connects over HTTP, so keep `memstream up` running.
As an administrator, open Admin Settings, Integrations, Add Server, and enter:

  Type   MCP (Streamable HTTP)
  URL    {url}
  Auth   Bearer, with the token that `memstream token` prints

From inside Docker the host is host.docker.internal: see docs/http.md."""


@click.command("setup", epilog=f"Clients: {', '.join(CLIENTS)}.")
@click.argument("client", required=False)
@click.option("--write", is_flag=True, help="Merge it into the client's settings, after a backup.")
@click.option("--remove", is_flag=True, help="Take it out again; with --hooks or --capture, only those.")
@click.option("--hooks", is_flag=True, help="Also give the agent context at the start and on each prompt.")
@click.option(
    "--capture", is_flag=True, help="Hooks, and save working commands and task summaries privately."
)
@click.option("--project", is_flag=True, help="Use this folder's settings, not the user's.")
@click.option("--url", help="Connect to a running hub, such as http://127.0.0.1:3005/mcp.")
@click.option("--file", type=click.Path(dir_okay=False, path_type=Path), help="The settings file to change.")
@json_option
def command(
    client: str | None,
    write: bool,
    remove: bool,
    hooks: bool,
    capture: bool,
    project: bool,
    url: str | None,
    file: Path | None,
) -> None:
    """Show or write the settings that connect an MCP client."""
    from hub.clients.setup import Setup

    if client is None:
        if write or remove:
            raise click.UsageError(f"Name a client: {', '.join(CLIENTS)}.")
        return _list_clients()
    setup = Setup(Home(), find_client(client), hooks, capture, url, Path.cwd() if project else None, file)
    if remove:
        return _report(setup, setup.remove(), f"Restart {setup.client.title} to finish.")
    if setup.client.name == "open-webui":
        if write:
            raise InvalidInput("Open WebUI has no settings file.", "Follow `memstream setup open-webui`.")
        url = url or "http://127.0.0.1:3005/mcp"
        fields = {"client": "open-webui", "type": "MCP (Streamable HTTP)", "url": url, "auth": "Bearer"}
        return emit(fields, _OPEN_WEBUI.format(url=url))
    if write:
        return _report(setup, setup.write(), " ".join([f"Restart {setup.client.title}.", *_advice(setup)]))
    return _show(setup)


def _list_clients() -> None:
    from hub.clients.check import connected

    names = connected()
    rows = table((name, "connected" * (name in names)) for name in CLIENTS)
    clients = [{"name": name, "connected": name in names} for name in CLIENTS]
    emit({"clients": clients}, f"{rows}\n\nRun `memstream setup CLIENT`.")


def _advice(setup: "Setup") -> list[str]:
    advice = []
    if setup.url:
        advice.append("Set MEMSTREAM_TOKEN in its environment to what `memstream token` prints on the hub.")
    if setup.url and setup.wants_hooks:
        advice.append(f"Hooks use the memory in {setup.home.root}, not the hub at that address.")
    if setup.wants_hooks and setup.client.name == "codex":
        advice.append("Codex skips new hooks until you trust them in /hooks.")
    return advice


def _show(setup: "Setup") -> None:
    from hub.clients.setup import render

    snippets = setup.snippets()
    # Only the settings go to standard output, so that they can be piped.
    for path, snippet in snippets:
        if not wants_json():
            click.echo(f"Add this to {path or 'the settings of your MCP client'}:", err=True)
            click.echo(render(path, snippet) + "\n")
    advice = _advice(setup) + ["Or run this again with --write."] * bool(setup.server_files)
    files = [{"path": path, "settings": snippet} for path, snippet in snippets]
    emit({"client": setup.client.name, "files": files, "advice": advice}, "")
    if advice and not wants_json():
        click.echo(" ".join(advice), err=True)


def _report(setup: "Setup", files: "list[Saved]", advice: str) -> None:
    lines = [
        f"Changed {file.path}." + f" Its backup is {file.backup}." * bool(file.backup)
        for file in files
        if file.changed
    ]
    text = "\n".join([*lines, advice]) if lines else f"Nothing to change in {files[0].path}."
    emit({"client": setup.client.name, "files": [asdict(file) for file in files]}, text)
