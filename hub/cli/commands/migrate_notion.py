import click

from hub.cli.jobs import replay
from hub.cli.output import json_option
from hub.config import expand, load_config, variables
from hub.daemon.sink_setup import change_setting
from hub.errors import InvalidInput
from hub.home import Home


@click.command("migrate-notion")
@click.argument("sink", required=False)
@click.option("--dry-run", is_flag=True, help="Only print the requests and the time needed.")
@json_option
def command(sink: str | None, dry_run: bool) -> None:
    """Give each note a Notion page: PACK's name for setting mode = "multi" and replaying."""
    home = Home()
    tables = {name: table for name, table in load_config(home).sinks.items() if table.get("type") == "notion"}
    if not tables:
        raise InvalidInput(
            "There is no Notion sink.", "Run `memstream init --from-pack` or `memstream sink add notion`."
        )
    name = sink or next(iter(tables))
    if name not in tables or (sink is None and len(tables) > 1):
        raise click.UsageError(f"Name one of the Notion sinks: {', '.join(tables)}.")
    settings = expand(tables[name], variables(home))
    if str(settings.get("mode")).strip().lower() != "multi":
        if dry_run:
            return replay(name, dry_run=True, to=settings.get("page"), settings={"mode": "multi"})
        change_setting(home, name, "mode", "multi")
        click.echo(f'Set mode = "multi" for {name} in {home.config}.', err=True)
    return replay(name, dry_run=dry_run)
