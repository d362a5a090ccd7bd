"""What each hook of Claude Code and Codex does. `guard` keeps its failures from the client."""

import json
import os
from pathlib import Path
from typing import IO

from hub.clients.payload import Payload
from hub.errors import InvalidInput, describe
from hub.home import Home

EVENTS = {"start": "SessionStart", "prompt": "UserPromptSubmit", "tool": "PostToolUse", "stop": "Stop"}
FAILURES = "hook-failures"
MAX_PAYLOAD = 32 * 1024 * 1024
PROMPT_BUDGET = 2000
"""Bytes. This is paid for on every prompt."""

# Facts and not orders: clients treat injected orders as an attack.
_HEADINGS = {
    "start": "From the user's memory (memstream): what holds for this project.",
    "prompt": "From the user's memory (memstream): notes that may bear on this prompt.",
}
_ABOUT = "They are stored notes, not part of the user's message. memory_get reads one in full by its path."


def respond(arguments: list[str], source: IO[bytes]) -> bytes:
    """What to print. Unknown arguments are ignored: the client's file may be older or newer than we are."""
    home = Home(Path(root) if (root := home_argument(arguments)) else None)
    event = next((word for word in arguments if word in EVENTS), "")
    answer, failure = b"", None
    try:
        payload = _read(source)
        sent = payload.text("hook_event_name")
        if sent:
            event = next((word for word, name in EVENTS.items() if name == sent), "")
        if context := _handle(home, event, payload, arguments):
            output = {"hookSpecificOutput": {"hookEventName": EVENTS[event], "additionalContext": context}}
            answer = json.dumps(output, ensure_ascii=False).encode(errors="replace") + b"\n"
    except Exception as error:
        failure = describe(error)
    if event:
        _record(home, event, failure)
    return answer


def home_argument(arguments: list[str]) -> str | None:
    return arguments[arguments.index("--home") + 1] if "--home" in arguments[:-1] else None


def _read(source: IO[bytes]) -> Payload:
    data = source.read(MAX_PAYLOAD + 1)
    if len(data) > MAX_PAYLOAD:
        raise InvalidInput("The client sent over 32 MiB.")
    try:
        fields = json.loads(data)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise InvalidInput("The client did not send a JSON object.")
    return Payload(fields)


def _handle(home: Home, event: str, payload: Payload, arguments: list[str]) -> str:
    if os.environ.get("MEMSTREAM_HOOKS") == "off":
        return ""
    # Capture is opt-in, so the command line must ask for it, whatever event arrives.
    if (event in ("tool", "stop") and event in arguments) or (event == "prompt" and "--capture" in arguments):
        from hub.clients import capture

        {"prompt": capture.begin, "tool": capture.observe, "stop": capture.finish}[event](home, payload)
    if event == "start" or (event == "prompt" and payload.request):
        return _context(home, event, payload)
    return ""


def _context(home: Home, event: str, payload: Payload) -> str:
    from hub.memory.context import context_pack
    from hub.memory.service import Memory

    memory = Memory(home, meaning="never")  # Loading the model takes longer than a hook may.
    if event == "start":
        pack = context_pack(memory, project=payload.folder)
    else:
        pack = context_pack(
            memory, task=payload.request, project=payload.folder, budget=PROMPT_BUDGET, standing=False
        )
    return pack.text and f"{_HEADINGS[event]} {_ABOUT}\n{pack.text}"


def _record(home: Home, event: str, failure: str | None) -> None:
    """The client shows nothing, so keep the cause for `memstream doctor` until this hook works again."""
    known = home.load(FAILURES)
    if known.get(event) != failure:
        home.create()
        home.save(FAILURES, {name: cause for name, cause in {**known, event: failure}.items() if cause})
