"""What to paste into an MCP client."""

import json

from hub.clients.catalog import SERVER, server_entry
from hub.home import Home

__all__ = ["instructions", "server_entry"]


def instructions(home: Home) -> str:
    snippet = json.dumps({"mcpServers": {SERVER: server_entry(home)}}, indent=2, ensure_ascii=False)
    return (
        "Connect a client with `memstream setup CLIENT --write`, or paste this into its configuration:"
        f"\n\n{snippet}\n"
    )
