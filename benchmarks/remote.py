"""Writes with a git remote: how often it is pushed to, and whether a write notices when it hangs."""

import statistics
import time
from pathlib import Path

from benchmarks.kit import StdioClient, fill, marker, median_ms, note_path, note_text, show
from tests.fakes.git_server import GitServer
from tests.harness import MEMSTREAM, User, eventually

WRITES = 200


def run(scratch: Path) -> None:
    user = User(scratch / "home")
    fill(user.home, 1000)
    with GitServer(scratch / "server") as server:
        user.extra_environment = {"MEMSTREAM_GIT_TOKEN": server.token}
        user.run("init", "--remote", server.url)
        user.sync()
        with StdioClient([MEMSTREAM, "serve"], user.environment) as client:

            def write(number: int) -> None:
                client.call("memory_update", "sha", path=note_path(number), content=note_text(number))

            time.sleep(10)
            before, began = server.pushes, time.monotonic()
            median_ms(write, range(1000, 1000 + WRITES), pause=0.285)
            seconds = time.monotonic() - began
            eventually(lambda: user.memory.store.final() == user.memory.store.head())
            pushes = server.pushes - before
            show(f"pushes for {WRITES} writes in {seconds:.0f} s", str(pushes), "7", pushes <= 7)
            medians: dict[bool, list[float]] = {True: [], False: []}
            for turn in range(6):  # In turns, because the disk's speed drifts.
                (server.answering.clear if turn % 2 else server.answering.set)()
                numbers = range(2000 + 50 * turn, 2050 + 50 * turn)
                medians[bool(turn % 2)].append(median_ms(write, numbers, pause=0.285))
            hanging, usual = statistics.median(medians[True]), statistics.median(medians[False])
            figure = f"{hanging:.1f} ms; with it answering {usual:.1f} ms"
            show("write with the remote hanging", figure, "the same", hanging <= usual * 1.2)
            client.call("memory_search", note_path(2099), query=marker(2099))
        user.close()
