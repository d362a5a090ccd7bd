from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hub.cli import import_s3
from hub.cli.output import F, json_option

_PLACE = click.Path(path_type=Path, readable=False)


@click.group("import")
def command() -> None:
    """Bring in memory from elsewhere. Run it again at any time: only what changed is written."""


command.add_command(import_s3.command, "s3")


def _shared(function: F) -> F:
    options: list[Callable[[F], F]] = [
        json_option,
        click.option("-v", "--verbose", is_flag=True, help="List every record that was not imported."),
        click.option("--follow", is_flag=True, help="Keep importing as the source changes."),
        click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing."),
        click.option("--into", metavar="FOLDER", help="Where in the memory the notes go."),
    ]
    for option in options:
        function = option(function)
    return function


def _run(
    name: str, table: dict[str, Any], *, dry_run: bool, follow: bool, verbose: bool, **settings: Any
) -> None:
    from hub.cli.importing import run_import

    if dry_run and follow:
        raise click.UsageError("--dry-run and --follow cannot be used together.")
    table |= {key: value for key, value in settings.items() if value is not None}
    run_import(name, table, dry_run=dry_run, follow=follow, verbose=verbose)


@command.command()
@click.argument("path", type=_PLACE, required=False, envvar="PATHMARK_STORE_DIR")
@click.option("--turns", is_flag=True, help="Also import captured transcript turns, as private notes.")
@_shared
def pathmark(path: Path | None, **options: Any) -> None:
    """A Pathmark store folder or JSONL file.

    PATH is by default $PATHMARK_STORE_DIR, or else ~/.pathmark/memory.
    """
    _run("pathmark", {"type": "pathmark"}, path=path and path.expanduser().absolute(), **options)


def _pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("Write it as memories.text=body.")
    return dict(value.split("=", 1) for value in values)


@command.command()
@click.argument("url", envvar="DATABASE_URL")
@click.option("--project", help="Only this project: its name, root path or id.")
@click.option(
    "--map", multiple=True, callback=_pairs, metavar="TABLE.FIELD=COLUMN", help="Override a guessed column."
)
@_shared
def notnessie(**options: Any) -> None:
    """NotNessie's PostgreSQL database.

    URL is by default $DATABASE_URL, which also keeps the password out of your shell's history.
    """
    _run("notnessie", {"type": "notnessie"}, **options)


@command.command()
@click.argument("folder", type=_PLACE)
@_shared
def markdown(folder: Path, **options: Any) -> None:
    """A folder of markdown notes, with their paths and bytes kept."""
    _run("markdown", {"type": "markdown"}, path=folder.expanduser().absolute(), **options)


@command.command()
@click.argument("name")
@_shared
def source(name: str, **options: Any) -> None:
    """The source that [sources.NAME] in config.toml describes, of any installed type."""
    from hub.config import expand, load_config, suggest, variables
    from hub.errors import NotFound
    from hub.home import Home

    tables = load_config(Home()).sources
    if name not in tables:
        raise NotFound(
            f"config.toml has no [sources.{name}].", suggest(name, tables) if tables else "Add it."
        )
    _run(name, expand(tables[name], variables(Home())), **options)
