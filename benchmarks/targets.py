"""Requests to Notion and Google Docs, and what one hanging sink costs the others.

A real hub and the real SDKs talk to the tests' fakes.
"""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.kit import StdioClient, fill, marker, note_path, note_text, show
from tests.fakes.google import Google
from tests.fakes.notion import FakeNotion
from tests.fakes.receiver import Receiver
from tests.fakes.s3 import S3
from tests.fakes.slack import Slack
from tests.harness import AGENT, MEMSTREAM, User, eventually

BUDGET = 600
"""Requests a minute, as on Notion's Business plan. The 180 of other plans would take six minutes."""
ANSWER_SECONDS = 1
ROUNDS = 9


@contextmanager
def _hub(folder: Path, files: int, **sinks: dict[str, object]) -> Iterator[User]:
    user = User(folder)
    try:
        fill(user.home, files)
        user.configure(sinks=sinks)
        user.up()
        yield user
    finally:
        user.close()


def _requests(scratch: Path, files: int) -> None:
    with (
        FakeNotion() as single,
        FakeNotion() as multi,
        Google() as google,
        _hub(
            scratch / f"edits-{files}",
            files,
            single=single.table(),
            multi=multi.table(mode="multi"),
            doc=google.table(),
        ) as user,
        StdioClient([MEMSTREAM, "serve"], user.environment) as client,
    ):

        def count(action: Callable[[], object], shown: str = "") -> list[int]:
            before = [len(fake.requests) for fake in (single, multi, google)]
            action()
            user.sync()
            assert all(shown in text for text in (single.all_text(), multi.all_text(), google.document.text))
            return [
                len(fake.requests) - was for fake, was in zip((single, multi, google), before, strict=True)
            ]

        def edit(number: int, *words: str) -> list[int]:
            def act() -> None:
                path = note_path(number)
                reply = client.call("memory_get", "sha", path=path)
                for word in words:
                    text, sha = note_text(number) + word, json.loads(reply)["sha"]
                    reply = client.call("memory_update", "sha", path=path, content=text, sha=sha)

            return count(act, words[-1])

        def row(case: str, counts: list[int], most: list[int] | None = None) -> None:
            figure = "Notion single {}, multi {}; Google Docs {}".format(*counts)
            target = "at most {}, {}; {}".format(*most) if most else ""
            met = most and all(found <= limit for found, limit in zip(counts, most, strict=True))
            show(f"requests, {files:,} files: {case}", figure, target, met)

        user.sync()
        edits = [edit(number, f"edited{number}x") for number in range(0, files * 9 // 10, files // 10)]
        row(
            "one edit, worst of 9",
            [*map(max, zip(*edits, strict=True))],
            [2, 3, 2] if files == 100 else [4, 4, 2],
        )
        row("100 rapid edits of one file", edit(1, *(f"burst{n}x" for n in range(100))), [10, 10, 2])
        row("a new note", count(lambda: user.write("a-new-note.md", "brandnew"), "brandnew"))
        row("a deleted note", count(lambda: user.memory.delete(note_path(2), author=AGENT)))


def _fresh_workspace(scratch: Path, files: int = 1000) -> None:
    with FakeNotion(budget=BUDGET, latency=ANSWER_SECONDS) as notion:
        with _hub(
            scratch / "fresh", files, notion=notion.table(mode="multi", requests_per_minute=BUDGET)
        ) as user:
            eventually(lambda: len(notion.requests) >= files, timeout=600)
            user.sync()
        text = notion.all_text()
    assert all(text.count(marker(number)) == 2 for number in range(files)), "A page and the export."
    requests = notion.requests
    seconds = requests[-1].at + ANSWER_SECONDS - requests[0].at
    share = len(requests) / seconds / (BUDGET / 60)
    throttled = sum(request.status == 429 for request in requests)
    show(
        f"fresh workspace, {files:,} files, {BUDGET} requests a minute allowed, answers after {ANSWER_SECONDS} s",
        f"{len(requests) / files:.3f} requests a file in {seconds:.0f} s; {share:.0%} of the rate; {throttled} throttled",
        "at most 1.1, at 90%",
        len(requests) <= 1.1 * files and share >= 0.9,
    )


def _one_hanging(scratch: Path) -> None:
    with ExitStack() as stack:
        hook, s3, notion, google, slack, other = map(
            stack.enter_context, (Receiver(), S3(), FakeNotion(), Google(), Slack(), FakeNotion())
        )
        fakes = {"webhook": hook, "s3": s3, "notion": notion, "google-docs": google, "slack": slack}
        tables = {name: fake.table() for name, fake in fakes.items()}
        user = stack.enter_context(_hub(scratch / "hanging", 20, **tables, other=other.table(mode="multi")))
        user.sync()
        arrived: dict[str, float] = {}

        def watch(name: str, answer: int | None = None) -> Callable[..., int | None]:
            def note(request: object) -> int | None:
                if getattr(request, "method", "POST") != "GET":
                    arrived.setdefault(name, time.perf_counter())
                return answer

            return note

        hook.answer, notion.fault = watch("webhook", 200), watch("notion")
        s3.before, google.before, slack.before = watch("s3"), watch("google-docs"), watch("slack")

        def delays(word: str) -> dict[str, float]:
            time.sleep(0.2)
            arrived.clear()
            began = time.perf_counter()
            user.write(note_path(0), note_text(0) + word)
            eventually(lambda: len(arrived) == len(fakes))
            return {name: (at - began) * 1000 for name, at in arrived.items()}

        pairs = []
        for number in range(ROUNDS):  # In turns, so that a change in the machine's load touches both alike.
            before = delays(f"usual{number}")
            other.awake.clear()
            delays(f"stuck{number}")
            pairs.append((before, delays(f"hanging{number}")))
            assert f"stuck{number}" not in other.all_text() and f"hanging{number}" not in other.all_text()
            other.awake.set()
            user.sync()
    usual, hanging = (
        {name: statistics.median(found[name] for found in side) for name in fakes}
        for side in zip(*pairs, strict=True)
    )
    for name in fakes:
        show(
            f"write to {name}, median of {ROUNDS}",
            f"{usual[name]:.0f} ms; with another sink hanging {hanging[name]:.0f} ms",
            "within 10% or 5 ms",
            hanging[name] <= usual[name] + max(5, usual[name] / 10),
        )


def run(scratch: Path) -> None:
    _requests(scratch, 100)
    _requests(scratch, 1000)
    _fresh_workspace(scratch)
    _one_hanging(scratch)
