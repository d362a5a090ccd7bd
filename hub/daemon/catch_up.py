"""`memstream sync`: push everything along, and wait until it has arrived."""

import asyncio
import time
from contextlib import suppress

from hub import launcher
from hub.daemon.claims import recorded_places
from hub.daemon.report import Report, open_stream, report, wait_for_hub
from hub.delivery import control
from hub.delivery.records import WAKE
from hub.errors import MemstreamError
from hub.memory.service import Memory


async def catch_up(memory: Memory, timeout: float, only: set[str] | None = None) -> Report:
    """The report once nothing is behind, nothing more can happen by itself, or time is up.

    `only` names the sinks to wait for.
    """
    home, began, deadline = memory.home, time.time(), time.monotonic() + timeout
    memory.absorb()
    memory.settle()  # A writer that was killed may have left its commit unstaged.
    with suppress(MemstreamError):  # The report says what is wrong.
        await wait_for_hub(home, timeout)
        launcher.ring(home, launcher.SYNC_NOW)
        async with open_stream(home) as stream:
            for records in await control.all_records(stream, []):
                await records.ask_runner(WAKE)
    pause, rung_at = 0.02, float("-inf")
    while True:
        # Before the report, which must then reflect that round.
        remote, is_round_over = home.load("remote"), home.load("hub").get("hurried_at", 0) >= began
        status = await report(memory)
        if only is not None:
            others = {f"sink {sink.name}" for sink in status.sinks if sink.name not in only}
            status.behind = [part for part in status.behind if part not in others]
        if not status.hub["running"]:
            status.behind.append("hub")
        hopeless = {
            f"sink {sink.name}"
            for sink in status.sinks
            if sink.state in ("paused", "misconfigured")
            or (sink.state == "stopped" and sink.name not in memory.committer.config.sinks)
            or (sink.state == "blocked" and sink.failed_at > began)
        }
        if memory.store.remote_url:
            has_tried = remote.get("synced_at", 0) >= began
            if (remote.get("problem") or not has_tried) and "remote" not in status.behind:
                status.behind.append("remote")
            if has_tried and remote.get("problem"):
                hopeless.add("remote")
        is_done = hopeless.issuperset(status.behind)
        is_done &= is_round_over or not any(problem["where"] == "claims" for problem in status.problems)
        if (is_done and not _has_unrecorded_places(memory, status)) or time.monotonic() > deadline:
            return status
        if is_done and time.monotonic() - rung_at > 1:
            rung_at = time.monotonic()
            launcher.ring(home, launcher.SYNC_NOW)
        await asyncio.sleep(pause := min(0.5, pause * 1.5))


def _has_unrecorded_places(memory: Memory, status: Report) -> bool:
    """Whether another machine would repeat something, were this one switched off now."""
    if not memory.committer.config.claims or any(p["where"] in ("remote", "claims") for p in status.problems):
        return False
    recorded = recorded_places(memory.home)
    return any(
        sink.caught_up and recorded.get(sink.name, sink.commit) != sink.commit for sink in status.sinks
    )
