"""Importing a Pathmark store with the real command, importing it again, and following it to a webhook."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.kit import marker, prose, show
from tests.fakes.receiver import Receiver
from tests.harness import MEMSTREAM, User, eventually
from tests.sources.stores import line

SMALL, LARGE = 10_000, 100_000


def _record(number: int) -> str:
    text = f"{prose(number)} {marker(number)}"
    return line(f"id-{number}", text, tags=[f"project:p{number % 20}"]) + "\n"


def _store(folder: Path, count: int) -> Path:
    file = folder / f"{count}.jsonl"
    with file.open("w") as opened:
        opened.writelines(map(_record, range(count)))
    return file


def _import(user: User, file: Path, expected: str, count: int) -> tuple[float, float, float]:
    """Seconds until a keyword finds the last record; the command's CPU seconds, and its peak megabytes."""
    began = time.perf_counter()
    command = [MEMSTREAM, "import", "pathmark", str(file), "--json"]
    with subprocess.Popen(command, env=user.environment, stdout=subprocess.PIPE) as process:
        assert process.stdout and json.load(process.stdout)[expected] == count
        usage = os.wait4(process.pid, 0)[2]
    found = user.memory.search(marker(count - 1)).hits[0]
    seconds = time.perf_counter() - began
    assert user.memory.get(found.note.path).field("origin_id") == f"id-{count - 1}"
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, usage.ru_utime + usage.ru_stime, megabytes


def _follow(user: User, file: Path) -> None:
    with Receiver() as receiver:
        user.configure(
            sinks={"hook": receiver.table()}, sources={"old": {"type": "pathmark", "path": str(file)}}
        )
        user.up()
        user.sync()
        delays = []
        for number in range(10):
            time.sleep(0.5 + number / 50)
            began = time.perf_counter()
            with file.open("a") as opened:
                opened.write(_record(SMALL + number))
            eventually(lambda: len(receiver.requests) > number)  # noqa: B023
            assert marker(SMALL + number) in receiver.contents()[number]
            delays.append(receiver.requests[number].at - began)
    figure = f"median {statistics.median(delays):.2f} s; worst {max(delays):.2f} s"
    show(f"a change in a followed store of {SMALL:,} to a webhook", figure, "2 s", max(delays) <= 2)


def small(scratch: Path) -> float:
    user, file = User(scratch / "small"), _store(scratch, SMALL)
    try:
        first, cpu, _ = _import(user, file, "created", SMALL)
        show(
            f"{SMALL:,} records imported and searchable",
            f"{first:.1f} s ({cpu:.1f} s of CPU)",
            "10 s",
            first <= 10,
        )
        again = _import(user, file, "unchanged", SMALL)[0]
        show("the same again, unchanged", f"{again:.1f} s; {again / first:.2f}x", "0.33x", again <= first / 3)
        _follow(user, file)
    finally:
        user.close()
    return first


def large(scratch: Path, baseline: float) -> None:
    user = User(scratch / "large")
    try:
        seconds, cpu, megabytes = _import(user, _store(scratch, LARGE), "created", LARGE)
    finally:
        user.close()
    figure = f"{seconds:.0f} s ({cpu:.0f} s of CPU); {seconds / baseline:.1f}x"
    show(f"{LARGE:,} records imported and searchable", figure, "12x", seconds <= 12 * baseline)
    show("its peak memory", f"{megabytes:.0f} MB", "400 MB", megabytes < 400)


def run(scratch: Path) -> None:
    large(scratch, small(scratch))
