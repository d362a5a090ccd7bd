"""Write, read and search over MCP stdio, beside server-memory; and the cost of starting."""

import random
import statistics
import sys
import time
from pathlib import Path

from benchmarks.kit import (
    StdioClient,
    entity,
    fill,
    marker,
    median_ms,
    note_path,
    note_text,
    server_memory,
    show,
)
from tests.harness import MEMSTREAM, User

CALLS = 100
EMPTY_SERVER = """
from mcp.server import MCPServer
server = MCPServer("empty")
server.tool(name="nothing")(lambda: "")
server.run()
"""


def _ours(user: User, count: int, old: list[int], new: range) -> dict[str, float]:
    texts = {number: note_text(number) for number in new}
    with StdioClient([MEMSTREAM, "serve"], user.environment) as client:
        client.call("memory_search", query="warm")
        time.sleep(2)
        return {
            "read": median_ms(lambda n: client.call("memory_get", marker(n), path=note_path(n)), old),
            "search": median_ms(lambda n: client.call("memory_search", note_path(n), query=marker(n)), old),
            "write": median_ms(
                lambda n: client.call("memory_update", "sha", path=note_path(n), content=texts[n]), new
            ),
            "memory": client.resident_mb,
        }


def _peer(scratch: Path, count: int, old: list[int], new: range) -> dict[str, float]:
    entities = {number: entity(number) for number in new}
    with server_memory(scratch, count) as client:
        client.call("search_nodes", query="warm")
        return {
            "read": median_ms(lambda n: client.call("open_nodes", marker(n), names=[note_path(n)]), old),
            "search": median_ms(lambda n: client.call("search_nodes", note_path(n), query=marker(n)), old),
            "write": median_ms(
                lambda n: client.call("create_entities", marker(n), entities=[entities[n]]), new
            ),
        }


def _seconds_to_first_result(command: list[str], user: User, tool: str, **arguments: object) -> float:
    with StdioClient(command, user.environment) as client:
        client.call(tool, **arguments)
        return time.perf_counter() - client.began


def run(scratch: Path) -> None:
    writes = {}
    for count, goal in ((100, None), (1000, 2), (10_000, 20)):
        user = User(scratch / str(count))
        fill(user.home, count)
        old, new = random.Random(count).sample(range(count), CALLS), range(count, count + CALLS)
        ours, peer = _ours(user, count, old, new), _peer(scratch, count, old, new)
        writes[count] = ours["write"]
        for name, theirs in peer.items():
            ratio = theirs / ours[name]
            figure = f"{ours[name]:.2f} ms; server-memory {theirs:.2f} ms; {ratio:.1f}x"
            show(
                f"{name}, {count:,} notes",
                figure,
                f"{goal}x" if goal else "",
                ratio >= goal if goal else None,
            )
    growth = writes[10_000] / writes[100]
    show("write at 10,000 notes over write at 100", f"{growth:.2f}x", "1.5x", growth <= 1.5)
    show("`serve` resident memory, 10,000 notes", f"{ours['memory']:.0f} MB", "110 MB", ours["memory"] <= 110)
    pairs = [
        (
            _seconds_to_first_result([MEMSTREAM, "serve"], user, "memory_get", path=note_path(1)),
            _seconds_to_first_result([sys.executable, "-c", EMPTY_SERVER], user, "nothing"),
        )
        for _ in range(7)
    ]
    start, empty = map(statistics.median, zip(*pairs, strict=True))
    figure = f"{start:.2f} s; empty SDK server {empty:.2f} s; {start / empty:.2f}x"
    show("`serve` start to first result", figure, "1.25x", start / empty <= 1.25)
    user.close()
