"""Drives memstream as its users do: real processes, real git, a real broker and the SDK's client."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

import tomlkit

from hub import launcher
from hub.daemon.report import open_stream
from hub.home import Home, write_private
from hub.memory.service import Memory
from hub.store.repository import Author
from hub.stream.embedded import find_server
from hub.stream.event import Event

MEMSTREAM = str(Path(sys.executable).with_name("memstream"))
AGENT = Author("test agent", "agent")
PRIVATE = "---\nsync: false\n---\n"


def eventually(check, timeout=45):
    """The first true result of `check`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def git(directory, *arguments):
    result = subprocess.run(["git", "-C", directory, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr + result.stdout
    return result.stdout.strip()


class Agent:
    def __init__(self, client):
        self.client = client

    async def attempt(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (block,) = result.content
        return result.is_error, json.loads(block.text)

    async def call(self, tool, **arguments):
        failed, result = await self.attempt(tool, **arguments)
        assert not failed, result
        return result

    async def error(self, tool, **arguments):
        failed, result = await self.attempt(tool, **arguments)
        assert failed, result
        return result


class User:
    """One home."""

    def __init__(self, root):
        self.home = Home(root)
        self.home.create()
        self.extra_environment = {}
        self._processes = []

    @property
    def environment(self):
        return {**os.environ, "MEMSTREAM_HOME": str(self.home.root), **self.extra_environment}

    @cached_property
    def memory(self):
        """The service, in this process: the quick way to arrange notes. Writes start a hub as any do."""
        return Memory(self.home)

    def write(self, path, content, **options):
        return self.memory.update(path, content, author=AGENT, force=True, **options)

    def configure(self, **settings):
        write_private(self.home.config, tomlkit.dumps(settings))

    def run(self, *arguments, input=None, status=0, timeout=150):
        result = subprocess.run(
            [MEMSTREAM, *map(str, arguments)],
            env=self.environment,
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def sync(self):
        """`memstream sync` without the cost of starting a process. It must end with nothing behind."""
        from hub.daemon.catch_up import catch_up

        status = self.wait(catch_up(self.memory, 90))
        assert not status.behind, status.model_dump_json(indent=1)
        return status

    def status(self):
        from hub.daemon.report import report

        return self.wait(report(self.memory))

    def sink(self, name):
        return next(sink for sink in self.status().sinks if sink.name == name)

    def wait(self, job):
        """Run a coroutine to its end, even from inside an async test."""
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, job).result()

    def start(self, *arguments, output=subprocess.PIPE):
        """A process that logs much must not get a pipe that nobody reads: it would stop when that fills."""
        process = subprocess.Popen(
            [MEMSTREAM, *map(str, arguments)],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self._processes.append(process)
        return process

    def up(self, *arguments):
        with tempfile.TemporaryFile("a+") as output:
            process = self.start("up", "--port", 0, *arguments, output=output)
            eventually(lambda: process.poll() is not None or self.is_connected(process.pid))
            output.seek(0)
            assert process.poll() is None, output.read()
        return process

    def is_connected(self, pid):
        hub = self.home.load("hub")
        return hub.get("pid") == pid and hub["connected"]

    def down(self):
        launcher.stop(self.home)

    @asynccontextmanager
    async def agent(self, name="test-client"):
        from mcp import Client, StdioServerParameters, types

        server = StdioServerParameters(command=MEMSTREAM, args=["serve"], env=self.environment)
        async with Client(server, client_info=types.Implementation(name=name, version="1")) as client:
            yield Agent(client)

    def git(self, *arguments):
        return git(self.home.clone, *arguments)

    def messages(self):
        async def read():
            async with open_stream(self.home) as stream:
                return [message async for _, message in stream.scan()]

        return self.wait(read())

    def events(self):
        return [message for message in self.messages() if isinstance(message, Event)]

    def folded(self):
        """What a reader of the whole stream ends up with."""
        notes = {event.path: event.content for event in self.events()}
        return {path: content for path, content in notes.items() if content is not None}

    def synced(self):
        return {note.path: note.content for note in self.memory.notes() if not note.private}

    def close(self):
        for process in self._processes:
            process.terminate()
            process.communicate(timeout=30)
        self.down()
        # A hub that was still starting finds that it has no home, and leaves.
        if self.home.root.exists():
            self.home.root.rename(self.home.root.with_name(f"{self.home.root.name}-ended"))


class NatsServer:
    def __init__(self, folder, *arguments):
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self._command = [
            find_server(),
            "-js",
            "-sd",
            folder,
            "-a",
            "127.0.0.1",
            "-p",
            str(self.port),
            *arguments,
        ]

    def __enter__(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        eventually(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
