"""Every feature through every front, on stores of every awkward shape. The text is Python's own manual."""

import json
import os
import random
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics

import httpx

from benchmarks.kit import StdioClient, marker, median_ms
from hub.config import access_token
from hub.store import maintenance
from tests.harness import MEMSTREAM, User, eventually

MANUAL = "\n".join(topics.values())
CALLS, COMMANDS = 15, 5


@dataclass(frozen=True)
class Shape:
    name: str
    notes: int
    per_folder: int = 200
    size: int = 1500
    commits: int = 0

    def path(self, number):
        return f"books/part-{number // self.per_folder}/page-{number}.md"

    def text(self, number, version=0):
        start = random.Random(f"{number} {version}").randrange(len(MANUAL))
        body = (MANUAL[start : start + self.size] + MANUAL[: max(0, start + self.size - len(MANUAL))])[
            : self.size
        ]
        return f"---\ntopic: Page {number}\ntags: [p{number % 7}]\n---\n{body}\n{marker(number)}\n"


SHAPES = (
    Shape("100", 100),
    Shape("10,000", 10_000),
    Shape("100,000", 100_000),
    Shape("50,000 commits", 10_000, commits=50_000),
    Shape("10,000 in a folder", 10_000, per_folder=10**6),
    Shape("100 of 500 KB", 100, size=500_000),
)


def _build(user, shape):
    """A repository that grew elsewhere, as a user would bring it."""
    remote = user.home.root.with_name(user.home.root.name + ".git")
    subprocess.run(["git", "init", "--quiet", "--bare", "-b", "main", remote], check=True)
    with subprocess.Popen(["git", "-C", remote, "fast-import", "--quiet"], stdin=subprocess.PIPE) as git:
        for version in range(shape.commits + 1):
            git.stdin.write(
                b"commit refs/heads/main\ncommitter A <a@example.invalid> %d +0000\ndata 1\nm\n"
                % (16 * 10**8 + version)
            )
            for number in [version * 7919 % shape.notes] if version else range(shape.notes):
                data = shape.text(number, version).encode()
                git.stdin.write(
                    b"M 644 inline %b\ndata %d\n%b\n" % (shape.path(number).encode(), len(data), data)
                )
    subprocess.run(["git", "clone", "--quiet", remote, user.home.clone], check=True)
    user.write("first.md", "Hello.")
    maintenance.start(user.home.clone)
    eventually((user.home.clone / ".git/objects/info/commit-graphs/commit-graph-chain").exists, 600)
    user.memory.settle()


class HttpClient(StdioClient):
    def __init__(self, url, token):
        headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
        self._http, self._id = httpx.Client(base_url=url, headers=headers, timeout=600), 0
        client = {"name": "benchmark", "version": "1"}
        self.request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        )
        self._http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"})

    def request(self, method, params):
        self._id += 1
        reply = self._http.post(
            "/mcp", json={"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}
        )
        self._http.headers["mcp-session-id"] = reply.headers["mcp-session-id"]
        return json.loads(reply.text[reply.text.index("{") :])["result"]

    def __exit__(self, *_):
        self._http.close()


def _tools(client, shape, fresh):
    """Each feature, given a note that exists."""
    call, made = client.call, []

    def create(_):
        made.append(number := next(fresh))
        call("memory_update", "sha", path=shape.path(number), content=shape.text(number))

    return {
        "get": lambda n: call("memory_get", marker(n), path=shape.path(n)),
        "list": lambda n: call("memory_list", "page-"),
        "list by tag": lambda n: call("memory_list", "page-", tag=f"p{n % 7}"),
        "search, rare word": lambda n: call("memory_search", shape.path(n), query=marker(n)),
        "search, question": lambda n: call(
            "memory_search", "page-", query="how is the value of a class attribute found"
        ),
        "context": lambda n: call("memory_context", "page-", task="raise an exception from a generator"),
        "history": lambda n: call("memory_history", "commit"),
        "history of a note": lambda n: call("memory_history", "commit", path=shape.path(n)),
        "status": lambda n: call("memory_status", "ok"),
        "create": create,
        "append": lambda n: call(
            "memory_edit", "sha", path=shape.path(n), op="append", text="One more line."
        ),
        "restore": lambda n: call("memory_edit", "sha", path=shape.path(n), op="restore"),
        "remember": lambda n: call(
            "memory_remember", "sha", text=f"Build {next(fresh)} needs a clean cache."
        ),
        "delete": lambda n: call("memory_delete", "deleted", path=shape.path(made.pop())),
    }


def _commands(user, shape, fresh):
    def run(expect, *arguments, **options):
        assert expect in user.run(*arguments, **options).stdout

    def hook(number):
        payload = {
            "session_id": str(number),
            "cwd": str(user.home.root),
            "prompt": f"What is {marker(number)}?",
        }
        run(shape.path(number), "hook", "prompt", input=json.dumps(payload))

    return {
        "get": lambda n: run(marker(n), "get", shape.path(n)),
        "list": lambda n: run("page-", "list"),
        "search, rare word": lambda n: run(shape.path(n), "search", marker(n)),
        "context": lambda n: run("page-", "context", "raise an exception from a generator"),
        "prompt hook": hook,
        "history of a note": lambda n: run("", "log", shape.path(n)),
        "status": lambda n: run("", "status"),
        "create": lambda n: run("Saved", "update", shape.path(new := next(fresh)), input=shape.text(new)),
    }


def _megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


def _measure(scratch, shape):
    user, fresh = User(scratch / str(SHAPES.index(shape))), count(shape.notes)
    _build(user, shape)
    began = time.perf_counter()
    user.run("search", "first", timeout=900)
    yield "building the index, s", time.perf_counter() - began
    old = random.Random(1).sample(range(shape.notes), CALLS)
    with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
        time.sleep(3)
        for feature, action in _tools(client, shape, fresh).items():
            yield f"stdio: {feature}", median_ms(action, old)
        yield "`serve`, MB", client.resident_mb
    for feature, action in _commands(user, shape, fresh).items():
        yield f"CLI: {feature}", median_ms(action, old[:COMMANDS])
    began = time.perf_counter()
    hub = user.start("up", "--port", 0, output=subprocess.DEVNULL)
    eventually(lambda: user.home.load("hub").get("connected") or hub.poll(), 900)
    yield "building the stream, s", time.perf_counter() - began
    with HttpClient(user.home.load("hub")["url"], access_token(user.home)) as client:
        for feature, action in _tools(client, shape, fresh).items():
            yield f"HTTP: {feature}", median_ms(action, old)
    for name, folder in (
        ("repository", user.home.clone / ".git"),
        ("index", user.home.index),
        ("stream", user.home.nats),
    ):
        yield f"{name}, MB", _megabytes(folder)
    user.close()


def run(scratch: Path) -> None:
    """SHAPES=0,4 in the environment picks columns."""
    shapes = [SHAPES[int(at)] for at in os.environ["SHAPES"].split(",")] if "SHAPES" in os.environ else SHAPES
    rows = defaultdict(list)
    for shape in shapes:
        for label, figure in _measure(scratch, shape):
            rows[label].append(f"{figure:.1f}" if figure < 100 else f"{figure:,.0f}")
    print(f"| ms | {' | '.join(shape.name for shape in shapes)} |")
    for label, figures in rows.items():
        print(f"| {label} | {' | '.join(figures)} |")
