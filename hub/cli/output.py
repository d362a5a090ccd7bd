"""Printing for people and for programs."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def _remember_json(context: click.Context, _: click.Parameter, value: object) -> None:
    if value in (True, "json"):
        context.meta["json"] = True


def json_option(command: F) -> F:
    """Adds --json, which `wants_json` and `emit` obey."""
    option = click.option(
        "--json", is_flag=True, expose_value=False, callback=_remember_json, help="Print JSON."
    )
    return option(command)


def format_option(command: F) -> F:
    """PACK's spelling of --json."""
    choice = click.Choice(["text", "json"])
    return click.option(
        "--format", type=choice, expose_value=False, callback=_remember_json, help="Like --json."
    )(command)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def printable(text: str) -> str:
    """Notes and commit messages must not drive the terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def emit(data: object, text: str) -> None:
    """Print a result in the form that was asked for."""
    if wants_json():
        click.echo(json.dumps(data, ensure_ascii=False, default=str))
    elif text:
        click.echo(printable(text))


def table(rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns with no frame, so that `grep` and `cut` still work."""
    cells = [[" ".join(str(cell).splitlines()) for cell in row] for row in rows]
    widths = [min(60, max(map(len, column))) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
