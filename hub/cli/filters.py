"""Options that choose notes."""

from typing import Any

import click

from hub.cli.output import F
from hub.memory import project
from hub.memory.service import Memory
from hub.recall.listing import Filter

_FILTERS = {
    "--tag": "Only notes with this tag.",
    "--topic": "Only notes whose topic holds this text.",
    "--dir": "Only notes in this folder.",
    "--type": "Only notes of this type, such as decision.",
    "--project": "Only this project's notes: a folder, git remote or name, or `global`.",
    "--since": "Only notes updated on or after this date.",
    "--until": "Only notes updated on or before this date.",
}

project_option = click.option(
    "--project", "given", help="A folder, git remote or name, or `global`. Default: the current folder's."
)


def filter_options(command: F) -> F:
    for name, meaning in reversed(_FILTERS.items()):
        command = click.option(name, help=meaning)(command)
    return command


def make_filter(memory: Memory, options: dict[str, Any]) -> Filter:
    name = options.pop("project")
    return Filter(projects=project.names(memory, name) if name else None, **options)
