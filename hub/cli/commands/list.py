from typing import Any

import click

from hub.cli.filters import filter_options, make_filter
from hub.cli.output import emit, format_option, json_option, table, wants_json
from hub.config import suggest
from hub.home import Home
from hub.memory.service import Memory
from hub.recall import facts


@click.command("list")
@filter_options
@format_option
@json_option
def command(**options: Any) -> None:
    """List notes with their topics and tags."""
    with Memory(Home()) as memory:
        memory.absorb()
        notes = memory.list(make_filter(memory, {**options, "retired": not options["type"]})).notes
    if wants_json():
        emit([note.result() for note in notes], "")
    else:
        rows = ((note.path, note.updated or "", note.title, ", ".join(note.tags)) for note in notes)
        is_odd = options["type"] and facts.type_name(options["type"]) not in facts.TYPES
        emit(
            None,
            table(rows) or f"No notes. {suggest(options['type'], facts.TYPES) if is_odd else ''}".strip(),
        )
