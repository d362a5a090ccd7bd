"""Input far past each stated limit, given to a process that may use little memory and little time."""

import json
import resource
import subprocess

import httpx
import pytest

from hub.config import access_token
from tests.harness import MEMSTREAM
from tests.sources.stores import line

HUGE = 2**29
MEMORY_CAP, CPU_CAP = 400 * 2**20, 30


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))


@pytest.fixture
def capped(user):
    def run(*arguments, stdin=subprocess.DEVNULL, status=1):
        done = subprocess.run(
            [MEMSTREAM, *map(str, arguments)],
            stdin=stdin,
            env=user.environment,
            capture_output=True,
            text=True,
            preexec_fn=cap,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr[-1000:]
        assert len(done.stderr) < 1000
        return done.stdout + done.stderr

    return run


def huge(path, before=b"", after=b""):
    """Half a gigabyte that takes no disk."""
    path.parent.mkdir(exist_ok=True)
    with open(path, "wb") as file:
        file.write(before)
        file.truncate(HUGE)
        file.seek(HUGE)
        file.write(after)
    return path


def test_a_huge_note_is_refused_by_every_door(user, capped, tmp_path):
    user.write("small.md", "fine")
    file = huge(tmp_path / "vault" / "big.md")
    assert "limit of 1 MiB" in capped("update", "a.md", "--file", file)
    with open(file) as stdin:
        assert "limit of 1 MiB" in capped("remember", "-", stdin=stdin)
    assert "1 MiB" in capped("import", "markdown", file.parent)
    huge(user.home.clone / "by-hand.md")
    assert "limit of 1 MiB" in capped("status", status=0)
    assert user.synced() == {"small.md": "fine"}


def test_a_long_path_or_query_is_refused(capped):
    assert "longer than 800 bytes" in capped("get", "a/" * 50_000 + "x.md")
    assert "more than 50 parts" in capped("get", "a/" * 300 + "x.md")
    assert "query" in capped("search", "word " * 20_000)


@pytest.mark.parametrize("fields", ["tags: " + "[" * 500_000, "".join(" " * n + "a:\n" for n in range(1400))])
def test_frontmatter_of_any_depth_is_only_text(user, capped, tmp_path, fields):
    (file := tmp_path / "deep.md").write_text(f"---\n{fields}\nsync: false\n---\nneedle")
    capped("update", "deep.md", "--file", file, status=0)
    assert "deep.md" in capped("search", "needle", status=0)
    assert user.synced() == {}


def test_a_huge_import_line_is_reported_and_the_rest_is_imported(user, capped, tmp_path):
    first, last = (f"{line(name, f'The {name} record.')}\n".encode() for name in ("first", "last"))
    assert "line 2" in capped("import", "pathmark", huge(tmp_path / "memory.jsonl", first, b"\n" + last))
    assert len(user.synced()) == 2


def test_a_huge_request_on_stdio_gets_an_answer_and_the_next_one_works(user, tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    start = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    start += '\n{"method":"tools/call","params":{"name":"memory_update","arguments":{"content":"'
    end = '"}},"jsonrpc":"2.0","id":2}\n{"jsonrpc":"2.0","id":3,"method":"ping"}\n'
    file = huge(tmp_path / "requests", start.encode(), end.encode())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([MEMSTREAM, "serve"], env=user.environment, preexec_fn=cap, **pipes) as server:
        subprocess.run(["cat", file], stdout=server.stdin, check=True)
        replies = {reply["id"]: reply for reply in (json.loads(server.stdout.readline()) for _ in range(3))}
    assert "limit of 8 MiB" in replies[2]["error"]["message"]
    assert replies[3]["result"] == {}


def test_a_huge_request_over_http_is_refused(user):
    user.up()
    headers = {"authorization": f"Bearer {access_token(user.home)}", "content-type": "application/json"}
    headers["accept"] = "application/json, text/event-stream"
    body = (b" " * 2**20 for _ in range(64))
    assert httpx.post(user.home.load("hub")["url"] + "/mcp", content=body, headers=headers).status_code == 413
