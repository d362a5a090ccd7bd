import sys

import click

from hub.cli.output import emit, json_option, plural, table
from hub.cli.streams import select_sinks, with_stream
from hub.delivery import control
from hub.delivery.records import DeadLetter, Records
from hub.stream.reader import Stream

_sink_option = click.option("--sink", help="Only this sink's.")
_all_option = click.option("--all", "everything", is_flag=True, help="Every dead letter.")


async def _find(stream: Stream, sink: str | None, ids: tuple[str, ...]) -> list[tuple[Records, DeadLetter]]:
    return await control.find_letters(await select_sinks(stream, sink), list(ids))


def _require_choice(ids: tuple[str, ...], everything: bool) -> None:
    if bool(ids) == everything:
        raise click.UsageError("Give the ids that `memstream dlq list` shows, or --all.")


def _table(letters: list[DeadLetter]) -> str:
    return table((letter.id[:12], letter.sink, letter.op, letter.path, letter.cause) for letter in letters)


@click.group("dlq")
def command() -> None:
    """Events that a feed's target refused, or that were skipped."""


@command.command("list")
@_sink_option
@json_option
def list_letters(sink: str | None) -> None:
    """List dead letters, oldest first."""
    letters = [letter for _, letter in with_stream(lambda stream: _find(stream, sink, ()))]
    emit([letter.model_dump() for letter in letters], _table(letters) or "No dead letters.")


@command.command()
@click.argument("id")
@_sink_option
@json_option
def show(id: str, sink: str | None) -> None:
    """Show a dead letter with its event."""

    async def job(stream: Stream) -> None:
        records, letter = (await _find(stream, sink, (id,)))[0]
        event = await control.open_letter(records, letter)
        facts = table((key, getattr(letter, key)) for key in ("id", "sink", "op", "path", "commit", "cause"))
        emit(
            {**letter.model_dump(), "event": event.model_dump(mode="json")},
            f"{facts}\n\n{event.content or ''}",
        )

    with_stream(job)


@command.command()
@click.argument("ids", nargs=-1)
@_all_option
@_sink_option
@json_option
def retry(ids: tuple[str, ...], everything: bool, sink: str | None) -> None:
    """Try again. A letter is dropped instead if the target has since had a newer version of its note."""
    _require_choice(ids, everything)

    async def job(stream: Stream) -> bool:
        letters = await _find(stream, sink, ids)
        left = await control.retry_letters(letters)
        cleared = len(letters) - len(left)
        text = f"{plural(cleared, 'dead letter')} delivered or superseded, {len(left)} still refused.\n{_table(left)}"
        emit({"cleared": cleared, "refused": [letter.model_dump() for letter in left]}, text.strip())
        return bool(left)

    sys.exit(1 if with_stream(job) else 0)


@command.command()
@click.argument("ids", nargs=-1)
@_all_option
@_sink_option
@json_option
def drop(ids: tuple[str, ...], everything: bool, sink: str | None) -> None:
    """Give up on dead letters. The notes themselves stay."""
    _require_choice(ids, everything)

    async def job(stream: Stream) -> None:
        letters = await _find(stream, sink, ids)
        await control.drop_letters(letters)
        emit({"dropped": len(letters)}, f"Dropped {plural(len(letters), 'dead letter')}.")

    with_stream(job)
