"""`memstream hook`: whatever goes wrong, the client gets exit status 0, soon, and valid JSON or nothing.

The work happens in a child process. A crash in native code cannot take the status with it, and work that
outlasts the deadline, such as building the index, finishes in the background for the next hook to use.
This module imports nothing heavy, so that the clock starts at once.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

DEADLINE = 3.0
"""Seconds that the client waits at most."""
LONGEST_WORK = 300


def run(arguments: list[str]) -> None:
    with suppress(OSError, KeyboardInterrupt):
        incoming, outgoing = os.pipe()
        if os.fork() == 0:
            try:
                os.close(incoming)
                _work(arguments, outgoing)
            finally:
                os._exit(0)
        os.close(outgoing)
        answer = memoryview(_wait(incoming))
        while answer:
            answer = answer[os.write(1, answer) :]


def _wait(pipe: int) -> bytes:
    """One whole line, or nothing."""
    answer, deadline = b"", time.monotonic() + DEADLINE
    while select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (piece := os.read(pipe, 65536)):
            break
        answer += piece
    return answer if answer.endswith(b"\n") else b""


def _work(arguments: list[str], pipe: int) -> None:
    os.setsid()
    signal.alarm(LONGEST_WORK)
    # A client waits until every holder of its pipes has let go.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    from hub.clients.hooks import respond

    answer = respond(arguments, sys.stdin.buffer)
    with open(pipe, "wb") as file:
        file.write(answer)
