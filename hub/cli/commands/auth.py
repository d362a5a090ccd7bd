import json
import re
from pathlib import Path
from typing import Any

import click

from hub.cli.output import emit, json_option
from hub.config import (
    Table,
    check_named_tables,
    load_config,
    read_text,
    save_table,
    save_variable,
    suggest,
    variables,
)
from hub.errors import ConfigError, InvalidInput, MemstreamError
from hub.home import Home

_TYPE = "google-docs"


@click.group("auth")
def command() -> None:
    """Sign in to a service that a sink writes to."""


@command.command()
@click.option("--sink", "name", metavar="NAME", help="The sink to sign in for, or the name of a new one.")
@click.option(
    "--client-secrets",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The JSON file of your OAuth client, from the Google Cloud console.",
)
@click.option("--create", is_flag=True, help="Make a new document, and a sink that writes the memory to it.")
@click.option("--document", metavar="URL", help="Make a sink that writes the memory to this document.")
@click.option("--browser/--no-browser", default=True, help="Open a browser, or only print the address.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The local port that Google sends you back to."
)
@click.option("--timeout", type=click.FloatRange(1), default=300, help="Seconds to wait for the sign-in.")
@click.option("--base-url", metavar="URL", help="In place of Google's hosts.")
@json_option
def google(
    name: str | None,
    client_secrets: Path | None,
    create: bool,
    document: str | None,
    browser: bool,
    port: int,
    timeout: float,
    base_url: str | None,
) -> None:
    """Sign in to Google for the Google Docs sink. The credentials go into the home's `env`."""
    from hub.cli.sink_options import build
    from hub.delivery.failures import Failure
    from hub.delivery.registry import sink_class

    if create and document:
        raise click.UsageError("Give --create or --document, not both.")
    home = Home()
    home.create()
    name, table = _sink_table(home, name)
    if base_url:
        table["base_url"] = base_url
    if create or document:
        table["scope"] = "drive.file" if create else "documents"
        table["document"] = document or "pending"
        table.pop("overwrite", None)  # That confirmed another document.

    values = variables(home)
    secrets = _client(client_secrets) if client_secrets else {}
    for key in ("client_id", "client_secret"):
        if key not in secrets and (key not in table or _is_reference(table[key])):
            known = values.get(_variable(name, table, key)) or values.get(f"GOOGLE_{key.upper()}")
            secrets[key] = known or click.prompt(f"OAuth {key}", hide_input=key == "client_secret", err=True)
    given = {"document": "pending", **table, **secrets, "refresh_token": "pending"}
    sink: Any = build(sink_class(given.pop("type")), given)
    try:
        secrets["refresh_token"] = sink.sign_in(port=port, browser=browser, seconds=timeout)
        if create:
            table["document"] = sink.create_document("Memory")
    except Failure as failure:
        raise MemstreamError(failure.cause, failure.fix or "Try again.") from None

    for key, value in secrets.items():
        variable = _variable(name, table, key)
        save_variable(home, variable, value)
        table[key] = f"${{{variable}}}"
    if "document" in table:
        if table != load_config(home).sinks.get(name):
            save_table(home, "sinks", name, table)
        text = f"The sink {name} writes to {table['document']}. Run `memstream sync` to deliver now."
    else:
        settings = "".join(f'\n{key} = "{value}"' for key, value in table.items())
        text = (
            f'To switch the sink on, add this to {home.config}:\n\n[sinks.{name}]{settings}\ndocument = "URL"'
        )
    result = {"sink": name if "document" in table else None, "document": table.get("document")}
    emit({**result, "env": str(home.env)}, f"Signed in. The credentials are in {home.env}.\n{text}")


def _sink_table(home: Home, name: str | None) -> tuple[str, Table]:
    sinks = load_config(home).sinks
    ours = [key for key, table in sinks.items() if table.get("type") == _TYPE]
    if name is None and len(ours) > 1:
        raise InvalidInput("There are several Google Docs sinks, so name one with --sink.", suggest("", ours))
    name = name or (ours[0] if ours else _TYPE)
    check_named_tables(home, "sinks", {name: {}})
    if name in sinks and name not in ours:
        raise InvalidInput(f"The sink {name} is not a Google Docs sink.", "Choose another name with --sink.")
    return name, dict(sinks.get(name, {"type": _TYPE}))


def _is_reference(value: object) -> bool:
    return bool(re.fullmatch(r"\$\{\w+\}", str(value)))


def _variable(name: str, table: Table, key: str) -> str:
    """Where in `env` a setting's value belongs. A new one is named as by `sink add`, so `sink remove` drops it."""
    if _is_reference(table.get(key)):
        return str(table[key])[2:-1]
    return f"SINK_{name}_{key}".upper().replace("-", "_")


def _client(file: Path) -> dict[str, str]:
    try:
        client = json.loads(read_text(file))["installed"]
        return {key: client[key].strip() for key in ("client_id", "client_secret")}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ConfigError(
            f"{file} is not the JSON file of an OAuth client of the type Desktop app.",
            "Download that from the Google Cloud console, under APIs & Services, Credentials.",
        ) from None
