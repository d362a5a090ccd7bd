"""Each hook as the whole process that a client waits for."""

import json
import subprocess
from pathlib import Path

from benchmarks.kit import fill, marker, median_ms, note_path, prose, show
from hub.memory.remember import remember
from hub.recall.listing import Filter
from tests.harness import AGENT, MEMSTREAM, User

NOTES = 10_000
RUNS = 21
TARGET_MS = 250


def run(scratch: Path) -> None:
    user, project = User(scratch / "home"), scratch / "app"
    subprocess.run(["git", "init", "--quiet", project], check=True)
    fill(user.home, NOTES)
    for number in range(60):
        type = ("constraint", "preference", "decision")[number % 3]
        remember(user.memory, prose(-number, 120), type=type, project=str(project), author=AGENT)
    user.memory.settle()
    user.memory.index.catch_up()

    def fire(command: str, expect: str = "", **fields: object) -> None:
        done = subprocess.run(
            [MEMSTREAM, "hook", *command.split()],
            input=json.dumps({"session_id": "benchmark", "cwd": str(project), **fields}),
            env=user.environment,
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
        assert expect in done.stdout, done.stdout  # A hook that fails says nothing, and says it quickly.

    def prompt(command: str, number: int) -> None:
        words = f"Why does {marker(number)} fail after {prose(number, 90)}?"
        fire(command, note_path(number), prompt=words)

    def tool(command: str) -> None:
        fire("tool", tool_name="Bash", tool_input={"command": command}, tool_response={"stdout": ""})

    hooks = {
        "start": lambda _: fire("start", "[constraint]", source="startup"),
        "prompt": lambda number: prompt("prompt", number),
        "prompt, with capture": lambda number: prompt("prompt --capture", number),
        "tool, nothing to save": lambda _: tool("ls"),
        "tool, saving a command": lambda number: tool(f"make target{number}"),
        "stop, saving a summary": lambda number: fire("stop", last_assistant_message=prose(number, 300)),
    }
    for name, action in hooks.items():
        median = median_ms(action, range(0, NOTES, NOTES // RUNS)[:RUNS])
        show(f"hook {name}, {NOTES:,} notes", f"{median:.0f} ms", f"{TARGET_MS} ms", median <= TARGET_MS)
    for type in ("verified_command", "task_summary"):
        assert user.memory.list(Filter(type=type)).total == RUNS
    user.close()
