"""What the benchmarks share: generated notes, a bare MCP client, and the peers."""

import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import psutil

from hub.home import Home
from hub.memory.service import Memory
from hub.store.repository import Author

os.environ["HF_HUB_OFFLINE"] = "1"  # No model, so search is by keyword. `recall` fetches its own.

CACHE = Path(__file__).parent.parent / ".cache"
SERVER_MEMORY = "@modelcontextprotocol/server-memory"

Text = Callable[[int], str]
"""The content of the note with this number."""


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    chance = random.Random(0)
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(20_000)]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


def prose(seed: int, size: int = 1000) -> str:
    """About `size` bytes of invented words, as unevenly frequent as real ones."""
    words, weights = _vocabulary()
    return " ".join(random.Random(seed).choices(words, cum_weights=weights, k=size // 6))


def marker(number: int) -> str:
    """A word that only this note holds."""
    return f"zq{number:06d}x"


def note_path(number: int, per_folder: int = 100) -> str:
    return f"area{number // per_folder:04d}/note-{number:06d}.md"


def note_text(number: int, size: int = 1000) -> str:
    return f"---\ntopic: Note {number}\ntags: [t{number % 20}]\n---\n{prose(number, size)} {marker(number)}\n"


def fill(
    home: Home, count: int, *, per_folder: int = 100, size: int = 1000, text: Text | None = None
) -> None:
    with Memory(home) as memory:
        for start in range(0, count, 5000):
            with memory.transaction() as transaction:
                for number in range(start, min(count, start + 5000)):
                    transaction.put(
                        note_path(number, per_folder), text(number) if text else note_text(number, size)
                    )
                transaction.commit("Fill", Author("benchmark", "import"))
        memory.index.catch_up()


def median_ms(action: Callable[[Any], object], inputs: Iterable[Any], pause: float = 0) -> float:
    times = []
    for item in inputs:
        time.sleep(pause)
        began = time.perf_counter()
        action(item)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def show(label: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {label} | {figure} | {target} | {verdict} |", flush=True)


class StdioClient:
    """Raw JSON-RPC, so that the client's own cost is next to nothing and the same for every server."""

    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._id = 0
        client = {"name": "benchmark", "version": "1"}
        self.request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        )
        self._send({"method": "notifications/initialized"})

    def _send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        assert self.process.stdout
        self._id += 1
        self._send({"id": self._id, "method": method, "params": params})
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self._id:
            pass
        return reply["result"]

    def call(self, tool: str, expect: str = "", /, **arguments: object) -> str:
        """The result's text, which must hold `expect`: a fast wrong answer does not count."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text: str = result["content"][0]["text"]
        assert not result.get("isError") and expect in text, text[:500]
        return text

    @property
    def resident_mb(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    def __enter__(self) -> "StdioClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=60)


def server_memory(folder: Path, count: int, text: Text = note_text) -> StdioClient:
    """The peer, holding the same texts as `fill` writes."""
    script = CACHE / "peers" / "node_modules" / SERVER_MEMORY / "dist" / "index.js"
    if not script.exists():
        install = ["npm", "install", "--silent", "--prefix", CACHE / "peers", f"{SERVER_MEMORY}@2026.8.31"]
        subprocess.run(install, check=True)
    file = folder / f"peer-{count}.jsonl"
    file.write_text(
        "\n".join(json.dumps({"type": "entity", **entity(number, text)}) for number in range(count))
    )
    return StdioClient(["node", script], {"PATH": os.environ["PATH"], "MEMORY_FILE_PATH": str(file)})


def entity(number: int, text: Text = note_text) -> dict[str, object]:
    return {"name": note_path(number), "entityType": "note", "observations": [text(number)]}
