import asyncio
import sys
import time
from dataclasses import asdict
from typing import Any

import click

from hub.cli.jobs import target_options, watch_job
from hub.cli.output import emit, json_option, plural, table
from hub.cli.streams import select_sinks, wait_for_runner, with_stream
from hub.delivery import control
from hub.delivery.contract import Drift
from hub.delivery.jobs import Job
from hub.delivery.records import Records
from hub.delivery.replays import plan
from hub.errors import MemstreamError
from hub.stream.reader import Stream

_CATCH_UP_SECONDS = 30


@click.command("verify")
@click.argument("sink", required=False)
@click.option("--repair", is_flag=True, help="Mend what differs, and read the target back again.")
@target_options
@json_option
def command(sink: str | None, **options: Any) -> None:
    """Read targets back, and report what is missing, stale or extra. Exits 1 if any differs."""
    if options["to"] is not None and sink is None:
        raise click.UsageError("--to needs the name of a sink.")

    async def work(stream: Stream) -> list[dict[str, Any]]:
        job = await plan(stream, kind="verify", **options)
        return [await _verify(records, job) for records in await select_sinks(stream, sink)]

    results = with_stream(work)
    emit(results, "\n".join(map(_describe, results)) or "There are no sinks.")
    fine = ("clean", "repaired") if sink else ("clean", "repaired", "unsupported")
    sys.exit(0 if all(result["result"] in fine for result in results) else 1)


async def _let_catch_up(records: Records) -> None:
    """A change that is on its way is no difference."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while time.monotonic() < deadline:
        status = await control.status_of(records)
        if status.caught_up or status.state not in ("starting", "idle", "delivering"):
            return
        await asyncio.sleep(0.1)


async def _verify(records: Records, job: Job) -> dict[str, Any]:
    try:
        await wait_for_runner(records)
        if job.to is None:
            await _let_catch_up(records)
        found = await watch_job(records, job)
    except MemstreamError as error:
        return {"sink": records.name, "result": "failed", "error": str(error)}
    if found.drift is None:
        result = "unsupported"
    else:
        result = "clean" if not found.drift_count else "repaired" if found.left_count == 0 else "differs"
    counts = {"differences": found.drift_count, "left": found.left_count, "refused": found.refused}
    return {"sink": records.name, "result": result, **counts, **asdict(found.drift or Drift())}


def _describe(found: dict[str, Any]) -> str:
    name = found["sink"]
    match found["result"]:
        case "failed":
            return f"{name}: not verified. {found['error']}"
        case "unsupported":
            return f"{name}: its target cannot be read back."
        case "clean":
            return f"{name}: clean."
    rows = [("", kind, path) for kind in ("missing", "stale", "extra") for path in found[kind]]
    if unlisted := max(0, found["differences"] - len(rows)):
        rows.append(("", "and", f"{unlisted:,} more"))
    rows += [("", "refused", f"{path}: {cause}") for path, cause in found["refused"].items()]
    if found["left"] is None:
        outcome = ". Add --repair to mend the target."
    else:
        outcome = f", {found['left']:,} left after the repair." if found["left"] else ", repaired."
    return f"{name}: {plural(found['differences'], 'difference')}{outcome}\n{table(rows)}"
