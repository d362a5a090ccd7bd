"""`memstream import s3`: a store, with its history, from the archive alone."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from hub.cli.output import emit, json_option, plural
from hub.config import Table, load_config
from hub.errors import InvalidInput, MemstreamError, NotFound, Problem
from hub.home import Home

if TYPE_CHECKING:
    from hub.stream.event import Event


@click.command("s3")
@click.argument("source", required=False)
@click.option("--base-url", "--endpoint-url", metavar="URL", help="The endpoint of a compatible store.")
@click.option("--region", help="The bucket's region.")
@click.option("--profile", help="A profile in ~/.aws.")
@click.option("--instance-role", is_flag=True, help="Ask the metadata service of EC2 or ECS for credentials.")
@click.option("--store", metavar="ID", help="Which memory, if the archive holds several.")
@click.option("--dry-run", is_flag=True, help="Read the archive and report, but write nothing.")
@json_option
def command(source: str | None, store: str | None, dry_run: bool, **settings: object) -> None:
    """Rebuild an empty store, history included, from an S3 archive.

    SOURCE is s3://BUCKET/PREFIX, or the name of an S3 sink in config.toml. Keys come from that sink,
    from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or from ~/.aws.
    """
    import asyncio

    from hub.cli.sink_options import build
    from hub.delivery.failures import Failure
    from hub.delivery.registry import sink_class
    from hub.memory.restore import require_empty, restore
    from hub.memory.service import Memory

    home = Home()
    table = _table(home, source) | {key: value for key, value in settings.items() if value}
    archive = build(sink_class(table.pop("type")), table)
    with Memory(home) as memory:
        require_empty(memory)
        try:
            events, damaged = asyncio.run(_read(archive, store))
        except Failure as failure:
            raise MemstreamError(failure.cause, failure.fix or "Try again.") from None
        with _progress("Restoring", len(events)) as bar:
            result = restore(memory, events, dry_run=dry_run, on_progress=bar.update)
    result.problems += [
        Problem(where=key, cause="The object is damaged, so it was left out.", fix="") for key in damaged
    ]
    lines = [
        f"{'Would restore' if dry_run else 'Restored'} {plural(result.notes, 'note')}"
        f" in {plural(result.commits, 'commit')}, from {plural(result.events, 'event')}.",
        *(f"{path}: a credential was masked." for path in result.masked),
        *(f"{path}: the archive lacks a version of this note." for path in result.gaps),
        *(f"{problem['where']}: {problem['cause']}" for problem in result.problems),
    ]
    emit({**asdict(result), "dry_run": dry_run}, "\n".join(lines))
    sys.exit(1 if result.problems else 0)


def _table(home: Home, source: str | None) -> Table:
    sinks = {name: table for name, table in load_config(home).sinks.items() if table.get("type") == "s3"}
    if source is None and len(sinks) != 1:
        raise InvalidInput(
            f"config.toml has {plural(len(sinks), 'S3 sink')}.",
            f"Name the archive: `memstream import s3 {' | '.join([*sinks, 's3://BUCKET/PREFIX'])}`.",
        )
    return sinks.get(source or next(iter(sinks))) or {"type": "s3", "bucket": source}


def _progress(label: str, length: int) -> Any:
    return click.progressbar(length=length, label=label, file=sys.stderr, hidden=not sys.stderr.isatty())


async def _read(archive: Any, store: str | None) -> tuple[list["Event"], list[str]]:
    await archive.open()
    try:
        stores: dict[str, list[str]] = await archive.archived_keys()
        if not stores:
            raise NotFound(f"There is no archive at {archive.target()}.", "Check the bucket and the prefix.")
        if store not in stores and (store or len(stores) > 1):
            choices = ", ".join(f"{name} ({plural(len(keys), 'event')})" for name, keys in stores.items())
            raise InvalidInput(f"The archive holds these memories: {choices}.", "Choose one with --store.")
        keys = stores[store or next(iter(stores))]
        with _progress("Reading", len(keys)) as bar:
            found: tuple[list[Event], list[str]] = await archive.archived_events(keys, lambda: bar.update(1))
        return found
    finally:
        await archive.close()
