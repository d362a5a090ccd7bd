"""Hybrid search: its quality, its speed beside two peers, and what the model costs."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from benchmarks.kit import CACHE, StdioClient, Text, fill, marker, median_ms, note_path, server_memory, show
from hub.recall.encoder import Encoder, Vector
from tests import conda, model
from tests.harness import AGENT, MEMSTREAM, User

CALLS = 100
RUNS = 9
TUNED_ON = ("conv-26", "conv-41", "conv-43")
BASIC_MEMORY = "basic-memory==0.24.1"
_NOWHERE = "http://127.0.0.1:9"
_BASIC_MEMORY_SETTINGS = {
    "BASIC_MEMORY_NO_PROMOS": "1",
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_CLOUD_PROMO_OPT_OUT": "true",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
    "BASIC_MEMORY_LOGFIRE_SEND_TO_LOGFIRE": "false",
    "BASIC_MEMORY_EXPLICIT_ROUTING": "true",
    "BASIC_MEMORY_CLOUD_HOST": _NOWHERE,
    "BASIC_MEMORY_CLOUD_DOMAIN": _NOWHERE,
    "BASIC_MEMORY_UMAMI_HOST": _NOWHERE,
    "BASIC_MEMORY_DEFAULT_SEARCH_TYPE": "text",
    "BASIC_MEMORY_SEMANTIC_SEARCH_ENABLED": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "ORT_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}
HYBRID = '"search":"hybrid"'
_encode = Encoder.encode
_vectors: dict[str, Vector] = {}


def _user(root: Path) -> User:
    user = User(root)
    user.configure(search={"model": model.folder()})
    return user


def quality(scratch: Path, notes: dict[str, str], questions: list[dict]) -> None:
    user = _user(scratch / "quality")
    with user.memory.transaction() as transaction:
        for path, content in notes.items():
            transaction.put(path, content)
        transaction.commit("Fill", AGENT)
    began = time.perf_counter()
    user.run("reindex")
    kilobytes = sum(map(len, notes.values())) / 1000
    show(f"`reindex` with vectors, {kilobytes:.0f} KB of text", f"{time.perf_counter() - began:.1f} s")
    for kind in ("hybrid", "keyword"):
        with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
            scores = [_score(client, kind, question) for question in questions]
        unseen = [
            score
            for score, question in zip(scores, questions, strict=True)
            if not question["gold"][0].startswith(TUNED_ON)
        ]
        for label, some in (
            (f"{len(scores):,} questions", scores),
            (f"the {len(unseen)} not tuned on", unseen),
        ):
            recall, reciprocal = map(statistics.mean, zip(*some, strict=True))
            target = ("0.89, 0.82", recall >= 0.89 and reciprocal >= 0.82) if kind == "hybrid" else ()
            show(f"LoCoMo, {kind}, {label}", f"Recall@5 {recall:.3f}, MRR {reciprocal:.3f}", *target)
        user.configure(search={"hybrid": False})
    user.close()


def _score(client: StdioClient, kind: str, question: dict) -> tuple[float, float]:
    reply = client.call("memory_search", f'"search":"{kind}"', query=question["question"])
    return model.score([result["path"] for result in json.loads(reply)["results"]], question["gold"])


def english(notes: dict[str, str]) -> Text:
    """Notes of about 1 KB, each of four paragraphs drawn from real text."""
    words, paragraphs = " ".join(notes.values()).split(), [""]
    for word in words:
        if len(paragraphs[-1]) + len(word) > 250:
            paragraphs.append("")
        paragraphs[-1] += f"{word} "

    def text(number: int) -> str:
        body = "\n".join(random.Random(number).sample(paragraphs[:-1], 4))
        topic = json.dumps(" ".join(body.split()[:4]), ensure_ascii=False)
        return f"---\ntopic: {topic}\nid: {marker(number)}\n---\n{body}\n"

    return text


def _encode_once(encoder: Encoder, text: str) -> Vector:
    if text not in _vectors:
        _vectors[text] = _encode(encoder, text)
    return _vectors[text]


def embedded(root: Path, count: int, text: Text) -> User:
    """Paragraphs recur, and here each is encoded only once. The index still holds a vector for every use."""
    user = _user(root)
    fill(user.home, count, text=text)
    with mock.patch.object(Encoder, "encode", _encode_once):
        while user.memory.meaning.work():
            pass
    return user


def _searches(
    client: StdioClient, tool: str, count: int, questions: list[str], expect: str = ""
) -> dict[str, float]:
    client.call(tool, expect, query="warm words")
    numbers = random.Random(count).sample(range(count), CALLS)
    return {
        "one match": median_ms(lambda n: client.call(tool, f"note-{n:06d}", query=marker(n)), numbers),
        "a question": median_ms(lambda question: client.call(tool, expect, query=question), questions),
    }


def _compare(count: int, ours: dict[str, float], name: str, theirs: dict[str, float], goal: int) -> None:
    for kind, took in ours.items():
        ratio = theirs[kind] / took
        figure = f"{took:.2f} ms; {name} {theirs[kind]:.2f} ms; {ratio:.1f}x"
        show(f"hybrid search, {kind}, {count:,} notes", figure, f"{goal}x", ratio >= goal)


def basic_memory(folder: Path, count: int, text: Text) -> StdioClient:
    """The peer, holding the same texts, once it has indexed them. Keyword search only."""
    programs = CACHE / "peers" / "basic-memory" / "bin"
    if not (programs / "basic-memory").exists():
        uv, python = (
            Path(sys.executable).with_name("uv"),
            conda.programs("python", "python 3.12.*") / "python",
        )
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", python, programs.parent], check=True)
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--prerelease", "allow"]
        subprocess.run([*install, "--python", programs / "python", BASIC_MEMORY], check=True)
    for number in range(count):
        file = folder / "notes" / note_path(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text(number)}{marker(number)}\n")  # It does not search frontmatter.
    places = {"PATH": os.environ["PATH"], "HOME": str(folder), "BASIC_MEMORY_HOME": str(folder / "notes")}
    client = StdioClient([programs / "basic-memory", "mcp"], _BASIC_MEMORY_SETTINGS | places)
    deadline = time.monotonic() + 600
    for number in range(count - 1, -1, -10):
        while f"note-{number:06d}" not in client.call("search_notes", query=marker(number)):
            if time.monotonic() > deadline:
                client.process.kill()
                raise TimeoutError("Basic Memory did not finish indexing")
            time.sleep(2)
    time.sleep(5)
    return client


def _start_ms(user: User) -> float:
    with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
        client.call("memory_get", marker(1), path=note_path(1))
        return (time.perf_counter() - client.began) * 1000


def costs(user: User, count: int, questions: list[str]) -> None:
    def command(
        label: str, expect: str, arguments: Callable[[int], list[str]], goal: int | None = 300
    ) -> None:
        def once(number: int) -> None:
            assert expect in user.run(*arguments(number)).stdout

        took = median_ms(once, range(RUNS))
        target = (f"{goal} ms", took <= goal) if goal else ()
        show(f"`memstream {label}`, {count:,} notes", f"{took:.0f} ms", *target)

    command("get", "topic", lambda n: ["get", note_path(n)])
    command("list", note_path(count - 1), lambda _: ["list"])
    command("search", ".md", lambda n: ["search", marker(n)])
    command("search --meaning", ".md", lambda n: ["search", "--meaning", questions[n]], None)
    pairs = []
    for _ in range(RUNS):
        user.configure(search={"hybrid": False})
        without = _start_ms(user)
        user.configure(search={"model": model.folder()})
        pairs.append((_start_ms(user), without))
    ours, without = map(statistics.median, zip(*pairs, strict=True))
    figure = f"{ours:.0f} ms; with hybrid off {without:.0f} ms; {ours / without:.2f}x"
    show("`serve` start to first result", figure, "1x, within 5%", ours / without <= 1.05)


def run(scratch: Path) -> None:
    if not (samples := os.environ.get("MEMSTREAM_TEST_DATA")):
        sys.exit("Set MEMSTREAM_TEST_DATA to a folder that holds locomo/half.json.")
    data = json.loads(Path(samples, "locomo", "half.json").read_text())
    quality(scratch, data["notes"], data["questions"])
    text = english(data["notes"])
    questions = [item["question"] for item in random.Random(0).sample(data["questions"], CALLS)]

    user = embedded(scratch / "large", 10_000, text)
    with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
        time.sleep(2)
        first = median_ms(lambda query: client.call("memory_search", HYBRID, query=query), questions[:1])
        ours, resident = _searches(client, "memory_search", 10_000, questions, HYBRID), client.resident_mb
    with server_memory(scratch, 10_000, text) as client:
        _compare(10_000, ours, "server-memory", _searches(client, "search_nodes", 10_000, questions), 5)
    show("the first search, which loads the model", f"{first:.0f} ms")
    show("`serve` with the model, 10,000 notes", f"{resident:.0f} MB", "250 MB", resident <= 250)
    answered = [item["question"] for item in data["questions"] if user.memory.search(item["question"]).hits]
    show("questions that find nothing, 10,000 notes", f"{1 - len(answered) / len(data['questions']):.1%}")
    costs(user, 10_000, answered)
    user.close()

    user = embedded(scratch / "small", 1000, text)
    with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
        time.sleep(2)
        ours = _searches(client, "memory_search", 1000, questions, HYBRID)
    with basic_memory(scratch / "basic-memory", 1000, text) as client:
        _compare(
            1000, ours, "Basic Memory, by keyword,", _searches(client, "search_notes", 1000, questions), 2
        )
    user.close()
