import sys
from typing import Any

import click

from hub.cli.filters import project_option
from hub.cli.notes import author, write
from hub.cli.output import json_option
from hub.memory import project
from hub.memory.remember import remember
from hub.memory.service import Memory
from hub.memory.transaction import Written
from hub.notes.note import MAX_BYTES, decode
from hub.recall import facts


@click.command("remember")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--type", default="note", help=f"One of: {', '.join(facts.TYPES)}.")
@click.option("--tag", "tags", multiple=True, help="A tag. May be repeated.")
@project_option
@click.option("--file", "files", multiple=True, help="A file that it is about. May be repeated.")
@click.option("--severity", type=click.Choice(facts.SEVERITIES), help="How much a constraint matters.")
@click.option("--confidence", type=float, help="From 0 to 1.")
@click.option("--pin", "--pinned", "pinned", is_flag=True, help="Put it in every context pack.")
@click.option("--private", is_flag=True, help="Keep it from every sink.")
@click.option("--expires", help="Its last day, or days from now such as 90d.")
@click.option("--supersedes", multiple=True, metavar="PATH", help="A note that this replaces.")
@json_option
def command(words: tuple[str, ...], given: str | None, **options: Any) -> None:
    """Save one fact. With - as the TEXT, read it from standard input."""
    text = " ".join(words)
    if text == "-":
        text = decode("The text", sys.stdin.buffer.read(MAX_BYTES + 1))

    def save(memory: Memory) -> Written:
        place = project.here(memory) if given is None else given
        return remember(memory, text, author=author(), project=place, **options)

    write("Saved", save)
