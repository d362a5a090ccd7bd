from typing import Any

import click

from hub.cli.filters import filter_options, make_filter
from hub.cli.output import emit, format_option, json_option, printable
from hub.home import Home
from hub.memory.service import Memory


@click.command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@filter_options
@click.option("--retired", is_flag=True, help="Also superseded and expired notes.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@click.option("--offset", type=click.IntRange(0, 10**9), default=0, help="Skip this many results.")
@click.option("--meaning", is_flag=True, help="Load the model even when a note holds all the words.")
@format_option
@json_option
def command(words: tuple[str, ...], limit: int, offset: int, meaning: bool, **options: Any) -> None:
    """Search notes by meaning, words or exact text, best first."""
    with Memory(Home(), meaning="always" if meaning else "if_needed") as memory:
        memory.absorb()
        found = memory.search(" ".join(words), make_filter(memory, options), offset=offset, limit=limit)
    lines = [f"{hit.note.path}  {hit.note.title}\n    {hit.snippet}" for hit in found.hits]
    emit([hit.result() for hit in found.hits], "\n".join(lines) or "No notes match.")
    if notice := found.state.result().get("notice"):
        click.echo(printable(notice), err=True)
    if found.more:
        click.echo(f"There is more: add --offset {offset + limit}, or raise --limit.", err=True)
