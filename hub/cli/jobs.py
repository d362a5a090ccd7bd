"""What `replay`, `verify` and `migrate-notion` share."""

import sys
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from hub.cli.output import F, duration, emit, plural, printable, table
from hub.cli.sink_options import pairs
from hub.cli.streams import find_sink, wait_for_runner, with_stream
from hub.config import expand, variables
from hub.delivery.jobs import Job, Progress, run_job
from hub.delivery.records import Records
from hub.delivery.replays import plan
from hub.home import Home
from hub.stream.reader import Stream


def _expanded(_: click.Context, option: click.Parameter, value: Any) -> Any:
    return expand(pairs(value) if option.multiple else value, variables(Home()))


def target_options(command: F) -> F:
    for option in (
        click.option(
            "--at", metavar="WHEN", help="The memory as of a commit, a date, a time or an age like 7d."
        ),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="KEY=VALUE",
            callback=_expanded,
            help="A setting that differs there, such as 'token=${NEW_TOKEN}'.",
        ),
        click.option(
            "--to",
            metavar="TARGET",
            callback=_expanded,
            help="Another page, bucket or URL than the configured one.",
        ),
    ):
        command = option(command)
    return command


async def watch_job(records: Records, job: Job) -> Progress:
    """Run a job, with a bar on a terminal. Why it waits is said anywhere."""
    console, causes = Console(stderr=True), set[str]()
    columns = TextColumn(records.name), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    with Bar(
        *columns, TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(progress: Progress) -> None:
            bar.update(
                task, completed=progress.done, total=progress.total or None, description=f"{progress.unit}s"
            )
            if progress.cause and progress.cause not in causes:
                causes.add(progress.cause)
                console.out(printable(f"Waiting: {progress.cause}"), highlight=False)

        return await run_job(records, job, show)


def replay(name: str, **options: Any) -> None:
    async def work(stream: Stream) -> Progress:
        records = await find_sink(stream, name)
        job = await plan(stream, kind="replay", **options)
        await wait_for_runner(records)
        return await watch_job(records, job)

    try:
        result = with_stream(work)
    except KeyboardInterrupt:
        click.echo("Stopped. Repeat the command to go on from here.", err=True)
        sys.exit(1)
    keys = {"done", "total", "unit", "resumed", "commit", "requests", "seconds", "refused"}
    emit(
        {"sink": name, "dry_run": options["dry_run"], **result.model_dump(include=keys)},
        _summary(name, result),
    )
    sys.exit(1 if result.refused else 0)


def _summary(name: str, result: Progress) -> str:
    what = f"{plural(result.total, result.unit)} into {name}, as of commit {(result.commit or '')[:8]}"
    if result.requests is not None:
        time = f" and {duration(result.seconds)}" if result.seconds and result.seconds >= 1 else ""
        return f"Would replay {what}: about {plural(result.requests, 'request')}{time}."
    text = f"Replayed {what}{', going on from an earlier run' * result.resumed}."
    if result.refused:
        text += (
            f"\nThe target refused {plural(len(result.refused), 'note')}:\n{table(result.refused.items())}"
        )
    return text
