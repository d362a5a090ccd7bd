"""Saving commands that succeeded and a short summary of each task, as private notes.

A task runs from a prompt to the end of the turn. What is known of it meanwhile is in a small state file.
"""

import hashlib
import json
import os
import re
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hub import locks
from hub.clients import shell
from hub.clients.payload import EDITING_TOOLS, Payload
from hub.home import Home

TAG = "captured"
_REQUEST_CHARACTERS = 120
_OUTCOME_CHARACTERS = 400
_FEWEST_CHARACTERS = 25
_MOST_FILES = 20
_MOST_COMMANDS = 50
_TRANSCRIPT_TAIL = 16 * 1024 * 1024
_ABANDONED_SECONDS = 7 * 86400
_STATUS_HEADER = re.compile(
    r"(?:Exit code:|(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?Process exited with code) (-?\d+)\n"
)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)", re.MULTILINE)


def begin(home: Home, payload: Payload) -> None:
    if payload.request:
        with _task(home, payload) as task:
            task["request"] = _opening(payload.request, _REQUEST_CHARACTERS)


def observe(home: Home, payload: Payload) -> None:
    given = payload.table("tool_input")
    command = given.text("command").strip()
    if payload.text("tool_name") in EDITING_TOOLS:
        named = [given.text("file_path"), given.text("notebook_path"), *_PATCHED_FILE.findall(command)]
        with _task(home, payload) as task:
            files = [*task.get("files", []), *_in_project(payload, named)]
            task["files"] = list(dict.fromkeys(files))[:_MOST_FILES]
    elif payload.text("tool_name") == "Bash" and shell.is_worth_keeping(command):
        succeeded = _succeeded(payload)
        if succeeded:
            _save(home, payload, [("verified_command", shell.mask(command), [])])
        elif succeeded is None and (call := payload.text("tool_use_id")):
            with _task(home, payload) as task:
                if len(task.setdefault("unproven", {})) < _MOST_COMMANDS:
                    task["unproven"][call] = shell.mask(command)


def finish(home: Home, payload: Payload) -> None:
    with _task(home, payload) as task:
        # The request stays: "go on" continues the same task, and a client may report one stop twice.
        request, files, unproven = task.get("request"), task.pop("files", []), task.pop("unproven", {})
    facts: list[tuple[str, str, list[str]]] = [
        ("verified_command", unproven[call], [])
        for call in _proven(payload.text("transcript_path"), unproven)
    ]
    outcome = _opening(payload.text("last_assistant_message"), _OUTCOME_CHARACTERS)
    if outcome and (files or len(outcome.encode()) >= _FEWEST_CHARACTERS):
        facts.append(("task_summary", f"{outcome}\n\nTask: {request}" if request else outcome, files))
    if facts:
        _save(home, payload, facts)
    for file in (home.state / "tasks").glob("*.json"):
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                file.unlink()


@contextmanager
def _task(home: Home, payload: Payload) -> Iterator[dict[str, Any]]:
    name = "tasks/" + hashlib.sha256(payload.text("session_id").encode()).hexdigest()[:32]
    home.create()
    lock = locks.acquire(
        home.state / "tasks.lock", timeout=2
    )  # Tools run side by side, and so do their hooks.
    try:
        yield (task := home.load(name))
        if task:
            home.save(name, task)
        else:
            (home.state / f"{name}.json").unlink(missing_ok=True)
    finally:
        if lock is not None:
            os.close(lock)


def _save(home: Home, payload: Payload, facts: Sequence[tuple[str, str, list[str]]]) -> None:
    from hub.memory.remember import remember
    from hub.memory.service import Memory
    from hub.store.repository import Author

    with Memory(home) as memory:
        for type, text, files in facts:
            remember(
                memory,
                text,
                author=Author("capture", "agent"),
                type=type,
                tags=[TAG],
                project=payload.folder,
                files=files,
                private=True,
                revive=False,
            )


def _succeeded(payload: Payload) -> bool | None:
    """None when the payload does not say."""
    if payload.table("tool_input").fields.get("run_in_background"):
        return False
    if header := _STATUS_HEADER.match(payload.text("tool_response")[:500]):
        return header[1] == "0"
    response = payload.table("tool_response").fields
    if any(map(response.get, ("interrupted", "backgroundTaskId", "returnCodeInterpretation", "is_error"))):
        return False
    for name in ("exit_code", "exitCode"):
        if name in response:
            return bool(response[name] == 0)
    # Claude Code reports a failed command through another event. Codex sends only the output, either way.
    return True if "stdout" in response else None


def _proven(transcript: str, calls: dict[str, str]) -> list[str]:
    """The calls whose exit status in Codex's log is 0. Its format may change; then nothing is proven."""
    if not calls or not os.path.isfile(transcript):
        return []
    found = []
    with open(transcript, "rb") as file:
        file.seek(max(0, os.path.getsize(transcript) - _TRANSCRIPT_TAIL))
        for line in file:
            if b'"exit_code"' in line:
                with suppress(ValueError, LookupError, TypeError):
                    item = json.loads(line)["payload"]["item"]
                    if item["id"] in calls and item["exit_code"] == 0:
                        found.append(item["id"])
    return found


def _in_project(payload: Payload, files: list[str]) -> Iterator[str]:
    for file in filter(None, map(str.strip, files)):
        path = Path(os.path.abspath(os.path.join(payload.text("cwd"), file)))
        if path.is_relative_to(payload.folder):
            yield str(path.relative_to(payload.folder))


def _opening(text: str, size: int) -> str:
    """A text's first paragraph and its list. Code blocks, quotations and tables are where output gets pasted."""
    prose, in_code, is_complete = "", False, False
    for line in shell.mask(text[:20_000]).splitlines():
        is_fence = line.lstrip().startswith(("```", "~~~"))
        in_code ^= is_fence
        if in_code or is_fence or not line.strip() or line.startswith(("    ", "\t", ">", "|", "#", "$ ")):
            is_complete = len(prose) >= _FEWEST_CHARACTERS
        elif is_complete and not line.startswith(("- ", "* ")):
            break
        else:
            prose = " ".join([*prose.split(), *line.split("```")[0].split()])
            if len(prose) > size:
                break
    return prose if len(prose) <= size else textwrap.wrap(prose[: size + 1], size - 1)[0] + "…"
