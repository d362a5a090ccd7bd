"""The JSON object that a client hands to a hook."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EDITING_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit", "apply_patch")
_SMALL_TALK = frozenset(
    """again ahead continue do fine go good great hello hi it no now ok okay on please proceed right sounds
    stop sure thank thanks that try y yeah yep yes you""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Payload:
    """What the client sent. A field that is missing, null or of another type reads as empty."""

    fields: dict[str, Any]

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value.replace("\0", " ").encode(errors="replace").decode() if isinstance(value, str) else ""

    def table(self, name: str) -> "Payload":
        value = self.fields.get(name)
        return Payload(value if isinstance(value, dict) else {})

    @property
    def folder(self) -> str:
        """The project's folder. In Claude Code `cwd` follows the agent into subfolders."""
        folder, top = os.path.abspath(self.text("cwd")), os.environ.get("CLAUDE_PROJECT_DIR")
        return top if top and Path(folder).is_relative_to(top) else folder

    @property
    def request(self) -> str:
        """The prompt, if it is the user's and asks for something new."""
        prompt = self.text("prompt").strip()
        if self.text("source") not in ("", "user", "sdk") or prompt.startswith("<task-notification>"):
            return ""
        words = {word.strip(".,!?") for word in prompt[:200].lower().split()}
        return "" if words <= _SMALL_TALK else prompt
