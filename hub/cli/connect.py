"""What to paste into an MCP client."""

import json
import os
import sysconfig
from pathlib import Path

from hub.home import Home


def server_entry(home: Home) -> dict[str, object]:
    """An absolute path, because desktop clients do not share the shell's PATH."""
    program = Path(sysconfig.get_path("scripts"), "memstream")
    entry: dict[str, object] = {
        "command": str(program) if program.exists() else "memstream",
        "args": ["serve"],
    }
    if os.environ.get("MEMSTREAM_HOME"):
        entry["env"] = {"MEMSTREAM_HOME": str(home.root)}
    return entry


def instructions(home: Home) -> str:
    snippet = json.dumps({"mcpServers": {"memstream": server_entry(home)}}, indent=2, ensure_ascii=False)
    return f"Paste this into your MCP client's configuration:\n\n{snippet}\n"
