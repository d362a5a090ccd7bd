"""The server, through the official TypeScript SDK, which most clients are built on."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hub import locks
from hub.clients.catalog import server_entry
from hub.config import access_token
from tests import conda

SOURCE = Path(__file__).with_name("typescript")
PROJECT = conda.CACHE / "typescript"


def find_node():
    """The folder with node 20 or later and npm: the one on PATH, or else conda-forge's."""
    if (node := shutil.which("node")) and shutil.which("npm"):
        version = subprocess.run([node, "--version"], capture_output=True, text=True, check=True).stdout
        if int(version[1:].partition(".")[0]) >= 20:
            return Path(node).parent
    return conda.programs("node", "nodejs >=20")


@pytest.fixture(scope="session")
def session_command():
    """Of session scope, so that npm still sees the user's settings for its registry."""
    programs, installed = find_node(), PROJECT / "installed"
    wanted = (SOURCE / "package.json").read_text()
    PROJECT.mkdir(parents=True, exist_ok=True)
    lock = locks.acquire(PROJECT / "lock", timeout=170)
    try:
        shutil.copytree(SOURCE, PROJECT, dirs_exist_ok=True)
        if not installed.exists() or installed.read_text() != wanted:
            options = [
                "--no-package-lock",
                "--ignore-scripts",
                "--no-audit",
                "--no-fund",
                "--no-update-notifier",
            ]
            subprocess.run(
                ["npm", "install", *options, "--prefix", PROJECT, "--cache", PROJECT / "downloads"],
                env={**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
                check=True,
            )
            installed.write_text(wanted)
    finally:
        os.close(lock)
    return [programs / "node", PROJECT / "session.mjs"]


def test_both_generations_of_the_sdk_work_over_every_transport(session_command, user):
    user.configure(ask={"provider": "command", "command": "cat"})
    user.up()
    url, entry = user.home.load("hub")["url"], server_entry(user.home)
    stdio = [entry["command"], *entry["args"]]
    sessions = [("1", *stdio), ("1", f"{url}/mcp"), ("1", f"{url}/sse"), ("2", *stdio), ("2", f"{url}/mcp")]
    environment = {**user.environment, "MEMSTREAM_TOKEN": access_token(user.home)}
    for arguments in sessions:
        done = subprocess.run(
            [*session_command, *arguments], env=environment, capture_output=True, text=True, timeout=90
        )
        assert done.returncode == 0, (arguments, done.stderr)
        assert {"memory_list", "memory_remember", "memory_context"} <= set(json.loads(done.stdout))
    authors = user.git("log", "--format=%an", "--", "typescript").split()
    assert authors == ["typescript-2"] * 4 + ["typescript-1"] * 6
