"""Everyone who changes the memory during a soak.

Each version carries a token of its own, `pub0NOTE0N` or `sec0NOTE0N` for a private one, so that the checker can
tell from any text where it came from. A path starts with its note's name, which survives moves.
"""

import json
import os
import random
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

from tests.harness import MEMSTREAM
from tests.sources.stores import line

NOTES_EACH = 12
SHARED = ("shared/sharedA.md", "shared/sharedB.md")


def text(name, token, sync=None):
    return f"---\ntopic: {name}\n{f'sync: {sync}' + chr(10) if sync else ''}---\nSaid {token} today.\n"


class Writer(threading.Thread):
    pause = 0.0

    def __init__(self, world, name):
        super().__init__(name=name, daemon=True)
        self.world, self.chance, self._numbers = world, random.Random(f"{world.seed} {name}"), count()
        self.acknowledged = []
        """Tokens that must be in git's history."""
        self.expected = {}
        """Path to the token that it must hold in the end, or to None if it must be gone."""
        self.crash = None

    def token(self, note, private=False):
        return f"{'sec' if private else 'pub'}0{note}0{self.name}{next(self._numbers)}"

    def run(self):
        try:
            while not self.world.finished.wait(self.pause):
                self.step()
        except Exception as error:
            self.crash = error
        finally:
            self.close()

    def close(self):
        pass


class InDoubt(Exception):
    """The write may or may not have happened."""


class Agent(Writer):
    """Speaks MCP to a `memstream serve` of its own, and starts another when that is killed."""

    pause = 0.02

    def __init__(self, world, name):
        super().__init__(world, name)
        self.process, self.errors, self.changes = None, [], 0
        self._notes = {}

    def _request(self, method, params):
        request = {"jsonrpc": "2.0", "id": next(self._numbers), "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        while (reply := json.loads(self.process.stdout.readline())).get("id") != request["id"]:
            pass
        return reply["result"]

    def call(self, tool, **arguments):
        try:
            if not self.process:
                self.process = subprocess.Popen(
                    [MEMSTREAM, "serve"],
                    env=self.world.user.environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
                client = {"name": self.name, "version": "1"}
                self._request(
                    "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
                )
                self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
            began = time.monotonic()
            result = self._request("tools/call", {"name": tool, "arguments": arguments})
        except (OSError, ValueError):
            self.close()
            raise InDoubt from None
        answer = json.loads(result["content"][0]["text"])
        if result.get("isError"):
            if self.world.disk_full_until < began:
                self.errors.append(f"{tool} {arguments.get('path')}: {answer['error']}")
            time.sleep(0.3)
            raise InDoubt
        self.changes += 1
        return answer

    def step(self):
        if self.chance.random() < 0.03:
            path = self.chance.choice(SHARED)
            with suppress(InDoubt):
                self.call("memory_edit", path=path, op="append", text=(token := self.token(path[7:-3])))
                self.acknowledged.append(token)
            return
        is_new = len(self._notes) < NOTES_EACH
        name = f"{self.name}n{next(self._numbers)}" if is_new else self.chance.choice(sorted(self._notes))
        note = self._notes.pop(name, {"path": f"{self.name}/{name}.md", "sha": None, "private": False})
        token = self.expected.pop(note["path"], None)
        with suppress(InDoubt):  # Then the note is left alone for good.
            if self._change(name, note, token):
                self._notes[name] = note

    def _change(self, name, note, token):
        roll, path = self.chance.random(), note["path"]
        if token and roll < 0.03:
            self.call("memory_delete", path=path)
            self.expected[path] = None
            return False
        if token and roll < 0.06:
            note["path"] = f"moved/{name}-{next(self._numbers)}.md"
            self.call("memory_edit", path=path, op="move", to=note["path"])
            self.expected |= {path: None, note["path"]: token}
            return True
        sync = None  # Left out, it keeps a private note private.
        if roll > (0.8 if note["private"] else 0.97):
            note["private"] = not note["private"]
            sync = "false" if note["private"] else "true"
        token = self.token(name, note["private"])
        note["sha"] = self.call("memory_update", path=path, content=text(name, token, sync), sha=note["sha"])[
            "sha"
        ]
        self.acknowledged.append(token)
        self.expected[path] = token
        return True

    def close(self):
        if process := self.process:
            self.process = None
            with suppress(OSError):
                process.communicate(timeout=60)


class Editor(Writer):
    """Saves files in the clone, as a text editor does."""

    pause = 0.7

    def step(self):
        name = f"hand{self.chance.randrange(6)}"
        private, folder = name == "hand0", self.world.user.home.clone / "hand"
        token = self.token(name, private)
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            draft = self.world.user.home.root / "editor.swp"
            draft.write_text(text(name, token, "false" if private else None))
            draft.replace(folder / f"{name}.md")
            self.expected[f"hand/{name}.md"] = token


class OtherClone(Writer):
    """Plain git on another machine. It also edits the notes that the agents share, which makes conflicts."""

    pause = 1.5

    def _git(self, *arguments):
        return not subprocess.run(["git", "-C", self.world.other, *arguments], capture_output=True).returncode

    def step(self):
        if not (self._git("fetch") and self._git("reset", "--hard", "@{upstream}")):
            return
        name = f"far{self.chance.randrange(4)}"
        shared = self.chance.choice(SHARED)
        own, added = self.token(name), self.token(shared[7:-3])
        (self.world.other / f"{name}.md").write_text(text(name, own))
        with open(self.world.other / shared, "a") as file:
            file.write(f"\n{added}\n")
        if self._git("add", "-A") and self._git("commit", "-m", "Edit elsewhere") and self._git("push"):
            self.acknowledged += [own, added]
            self.expected[f"{name}.md"] = own


class Pathmark(Writer):
    """Adds records to a store that the hub follows."""

    pause = 2.0

    def step(self):
        name = f"record{next(self._numbers)}"
        token = self.token(name)
        with open(self.world.pathmark, "a") as file:
            file.write(
                line(
                    name, f"Imported fact {name}, one of many that the other tool has kept for us.\n\n{token}"
                )
                + os.linesep
            )
        self.acknowledged.append(token)
