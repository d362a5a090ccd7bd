"""From a write to a webhook; a backlog through the runner; and a hub with nothing to do."""

import asyncio
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.kit import StdioClient, note_path, note_text, show
from hub.daemon.report import open_stream
from hub.delivery.runner import Runner
from hub.sink import Event, Feed
from hub.stream.broker import Broker
from tests.fakes.receiver import Receiver
from tests.harness import MEMSTREAM, User, eventually

BACKLOG = 5000


def _latency(user: User, receiver: Receiver) -> None:
    delays = []
    with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
        for number in range(100):
            text, began = note_text(number), time.perf_counter()
            client.call("memory_update", "sha", path=note_path(number), content=text)
            eventually(lambda: len(receiver.requests) > number)  # noqa: B023
            delays.append((receiver.requests[number].at - began) * 1000)
            time.sleep(0.1)
    median, worst = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
    show(
        "start of a write to webhook arrival",
        f"median {median:.1f} ms; p95 {worst:.1f} ms",
        "25 ms",
        median <= 25,
    )


def _idle(pid: int) -> None:
    processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    time.sleep(3)
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(20)
    share = (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / 20
    show("idle hub with its broker and one sink", f"{share:.2%} of a core", "1%", share < 0.01)


async def _bare_rate(user: User, name: str) -> float:
    """Events a second for a loop that only pulls and acknowledges the same stream."""
    async with open_stream(user.home) as stream:
        left = (await stream.js.stream_info(stream.layout.stream)).state.messages
        subscription = await stream.js.pull_subscribe(stream.layout.everything, name)
        began = time.perf_counter()
        while left:
            for message in await subscription.fetch(min(left, 500)):
                await message.ack()
                left -= 1
        return BACKLOG / (time.perf_counter() - began)


async def _runner_rate(user: User, name: str) -> float:
    times, finished = [], asyncio.Event()

    class Empty(Feed):
        archive = True

        async def open(self) -> None:
            times.append(time.perf_counter())

        async def deliver(self, event: Event) -> None:
            if event.path == note_path(BACKLOG - 1):
                times.append(time.perf_counter())
                finished.set()

    task = asyncio.create_task(
        Runner(name, Empty(), kind="empty").run_forever(lambda: Broker.of(user.home), None)
    )
    await finished.wait()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    return BACKLOG / (times[-1] - times[0])


def run(scratch: Path) -> None:
    user = User(scratch / "latency")
    try:
        with Receiver() as receiver:
            user.configure(sinks={"hook": receiver.table()})
            hub = user.up()
            user.sync()
            _latency(user, receiver)
            _idle(hub.pid)
    finally:
        user.close()
    user = User(scratch / "backlog")
    try:
        for number in range(BACKLOG):
            user.write(note_path(number), note_text(number))
        began = time.perf_counter()
        user.sync()
        show(f"building the stream from {BACKLOG:,} commits", f"{time.perf_counter() - began:.1f} s")
        pairs = [
            (asyncio.run(_runner_rate(user, f"r{n}")), asyncio.run(_bare_rate(user, f"b{n}")))
            for n in range(5)
        ]
        ours, bare = map(statistics.median, zip(*pairs, strict=True))
        figure = f"{ours:,.0f} events/s; bare nats-py loop {bare:,.0f}; {ours / bare:.2f}x"
        show("backlog into an empty feed", figure, "0.5x", ours / bare >= 0.5)
    finally:
        user.close()
