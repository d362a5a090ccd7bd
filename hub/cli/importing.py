"""An import at the terminal: its progress, and its summary."""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from hub.cli.output import emit, plural, printable, table, wants_json
from hub.config import Table
from hub.errors import ConfigError, InvalidInput, MemstreamError
from hub.home import Home
from hub.importer import follow as following
from hub.importer.importer import Importer, Stopped
from hub.importer.indexer import Indexer
from hub.importer.registry import build_source
from hub.importer.status import StatusFile, shown_in_status
from hub.importer.summary import Passed, Summary
from hub.memory.service import Memory

SHOWN = 20


def run_import(name: str, settings: Table, *, dry_run: bool, follow: bool, verbose: bool) -> None:
    home, stop = Home(), threading.Event()
    try:
        source = build_source(home, settings)
    except ConfigError as error:  # Its fix speaks of config.toml, and these may be arguments.
        raise InvalidInput(error.cause, "" if "config.toml" in error.fix else error.fix) from None

    def interrupt(number: int, _: object) -> None:
        stop.set()  # Between two commits. A second signal does not wait.
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    with Memory(home) as memory, closing(source):
        importer = Importer(memory, source, settings["type"], name, dry_run=dry_run, stop=stop)
        if follow:
            with shown_in_status(home, name, settings) as file:
                _follow(importer, stop, file, verbose)
            return
        try:
            with _progress(importer), closing(Indexer(home)) as indexer:
                if not dry_run:
                    importer.on_full_batch = indexer.wake
                summary = importer.run()
                memory.settle()
        except Stopped:
            raise MemstreamError("The import was interrupted.", "Run it again to go on from there.") from None
        if summary.changed and not dry_run:
            memory.index.catch_up()  # Or the first search would pay for it.
    emit({**summary.result(), "dry_run": dry_run}, _text(summary, verbose, dry_run=dry_run))
    sys.exit(1 if summary.bad else 0)


def _follow(importer: Importer, stop: threading.Event, file: StatusFile, verbose: bool) -> None:
    """Print the first pass in full, and after that only news."""
    last: object = None
    for outcome in following.follow(importer, stop):
        file.note(outcome)
        result = outcome.result
        if isinstance(result, MemstreamError):
            if last is None:
                raise result  # A mistyped path or URL will not mend itself.
            if last != str(result):
                click.echo(printable(f"{result} Trying again."), err=True)
            last = str(result)
            continue
        if last is not None:
            result.remarks = []
        if result.changed or last != (result.bad, result.kept):
            emit(result.result(), _text(result, verbose, reasons=last is None))
        last = result.bad, result.kept
        importer.memory.settle()


@contextmanager
def _progress(importer: Importer) -> Iterator[None]:
    if wants_json() or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Importing", total=None)
        importer.on_progress = lambda done: bar.update(task, completed=done, total=importer.source.total())
        yield


def _text(summary: Summary, verbose: bool, *, dry_run: bool = False, reasons: bool = True) -> str:
    parts = ["Read as:\n" + "\n".join(f"  {remark}" for remark in summary.remarks)] if summary.remarks else []
    if verbose:
        parts += _listed("Left out", summary.left_out, None)
    else:
        if reasons and (causes := Counter(passed.why for passed in summary.left_out).most_common()):
            parts.append("Left out:\n" + table((f"{count:>7,}", why) for why, count in causes))
        parts += _listed("Kept as they are here", summary.kept, SHOWN)
    parts += _listed("Bad", summary.bad, None if verbose else SHOWN)
    line = f"{plural(sum(summary.counts().values()), 'record')}: {summary.line()}."
    if summary.masked:
        line += f" Masked {plural(summary.masked, 'secret')}."
    return "\n\n".join([*parts, line + " This was a dry run, so nothing was written." * dry_run])


def _listed(heading: str, records: list[Passed], limit: int | None) -> list[str]:
    if not records:
        return []
    rows = [
        ("", passed.where, passed.why, passed.path * (passed.path != passed.where))
        for passed in records[:limit]
    ]
    more = len(records) - len(rows)
    return [f"{heading}:\n{table(rows)}" + f"\n  and {more:,} more: see --verbose" * bool(more)]
