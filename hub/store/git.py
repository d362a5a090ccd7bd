"""Running the `git` program, for the network and for work on the whole repository."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hub.errors import StoreError

# Set when memstream runs inside someone's git hook; they would point git at that repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE",
)  # fmt: skip

_running: set[subprocess.Popen[str]] = set()


def run(
    directory: Path,
    *arguments: str,
    environment: Mapping[str, str] | None = None,
    timeout: float = 120,
    input: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run git with no terminal to ask questions on. A time-out is a failed result."""
    try:
        process = subprocess.Popen(
            ["git", "-C", str(directory), *arguments],
            env={**_inherited(), "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **(environment or {})},
            stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise StoreError("The `git` program is not on PATH.", "Install git.") from error
    with process:
        try:
            _running.add(process)
            output, errors = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            _interrupt(process)
            return subprocess.CompletedProcess(arguments, 1, "", f"timed out after {timeout:.0f} s")
        except KeyboardInterrupt:
            _interrupt(process)
            raise
        finally:
            _running.discard(process)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def run_detached(directory: Path, script: str) -> None:
    """Start git commands at the lowest priority. They outlive this process."""
    process = subprocess.Popen(
        ["nice", "-n", "19", "sh", "-c", script],
        cwd=directory,
        env=_inherited(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()


def _inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def interrupt_all() -> None:
    """For a process that is about to end."""
    for process in list(_running):
        _interrupt(process)


def _interrupt(process: subprocess.Popen[str]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)  # Its ssh or HTTP helper must go too.
