"""`memstream serve`: one client, on standard input and output."""

import asyncio
import json
import os
import re
from typing import BinaryIO

from anyio import AsyncFile
from mcp import types
from mcp.server.stdio import stdio_server

from hub import launcher, locks
from hub.home import Home
from hub.mcp.server import MAX_REQUEST_BYTES, build_server
from hub.memory.service import Memory
from hub.memory.upkeep import Upkeep

_ID = rb'"id"\s*+:\s*+(\d{1,18}|"[\w.:-]{0,100}")'
_ID_BEFORE_ARGUMENTS = re.compile(rb"\{[^{]*?" + _ID)
_ID_AFTER_ARGUMENTS = re.compile(_ID + rb"[^{}]*+\}\s*+\Z")
_EDGE = 500


class _Wire(AsyncFile[str]):
    """The SDK's own reads a line of any length into memory, and changes threads twice for a reply."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    async def readline(self) -> str:
        return await asyncio.to_thread(self._read)

    async def write(self, line: str) -> int:
        return await asyncio.to_thread(self._send, line)

    async def flush(self) -> None:
        """Each line is flushed as it is sent."""

    def _read(self) -> str:
        while len(line := self._incoming.readline(MAX_REQUEST_BYTES + 1)) > MAX_REQUEST_BYTES:
            self._refuse(line)
        return line.decode(errors="replace")

    def _send(self, line: str) -> int:
        written = self._outgoing.write(line.encode())
        self._outgoing.flush()
        return written

    def _refuse(self, start: bytes) -> None:
        end = start[-_EDGE:]
        while not end.endswith(b"\n") and (more := self._incoming.readline(1 << 20)):
            end = (end + more)[-_EDGE:]
        found = _ID_BEFORE_ARGUMENTS.match(start[:_EDGE]) or _ID_AFTER_ARGUMENTS.search(end)
        message = (
            f"The request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB. A note holds at most 1 MiB."
        )
        error = {"code": types.INVALID_REQUEST, "message": message}
        self._send(
            json.dumps({"jsonrpc": "2.0", "id": found and json.loads(found[1]), "error": error}) + "\n"
        )


def serve(home: Home) -> None:
    with Memory(home) as memory, Upkeep(memory):
        locks.acquire(launcher.clients_path(home), shared=True, timeout=1)  # Held until this process ends.
        memory.committer.wake_hub()
        asyncio.run(_run(memory))


async def _run(memory: Memory) -> None:
    server = build_server(memory)
    wire = _Wire(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # Whatever a library prints must not reach the client.
    async with stdio_server(wire, wire) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
