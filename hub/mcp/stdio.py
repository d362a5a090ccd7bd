"""`memstream serve`: one client, on standard input and output."""

import asyncio

from mcp.server.stdio import stdio_server

from hub import launcher, locks
from hub.home import Home
from hub.mcp.server import build_server
from hub.memory.service import Memory
from hub.memory.upkeep import Upkeep


def serve(home: Home) -> None:
    with Memory(home) as memory, Upkeep(memory):
        locks.acquire(launcher.clients_path(home), shared=True, timeout=1)  # Held until this process ends.
        memory.committer.wake_hub()
        asyncio.run(_run(memory))


async def _run(memory: Memory) -> None:
    server = build_server(memory)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
