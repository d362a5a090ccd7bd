"""One home with a remote, a followed source and every sink; a run of writes and faults; and the verdict."""

import random
import threading
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial

from hub import launcher
from hub.daemon.report import open_stream, wait_for_hub
from tests.fakes.git_server import GitServer
from tests.fakes.google import Google
from tests.fakes.notion import FakeNotion
from tests.fakes.receiver import Receiver
from tests.fakes.s3 import S3
from tests.fakes.slack import Slack
from tests.harness import User
from tests.soak import writers
from tests.soak.checker import Checker
from tests.soak.faults import FAULTS
from tests.sources.stores import write_store

LAST = "last.md"


class World(ExitStack):
    def __init__(self, folder, seed, small_disk=None):
        super().__init__()
        self.seed, self.small_disk = seed, small_disk
        self.finished, self.disk_full_until, self.faults = threading.Event(), 0.0, Counter()
        fakes = (
            GitServer(folder / "remote"),
            Receiver(),
            Receiver(),
            FakeNotion(),
            FakeNotion(),
            Google(),
            Slack(),
            S3(),
        )
        self.remote, self.feed, self.whole, self.pages, self.page, self.google, self.slack, self.s3 = map(
            self.enter_context, fakes
        )
        self.user = User((small_disk or folder) / "soak-home")
        self.callback(self.user.close)
        self.user.extra_environment = {"MEMSTREAM_GIT_TOKEN": self.remote.token}
        self.user.run("init", "--remote", self.remote.url)
        self.pathmark = write_store(folder / "pathmark")
        sinks = {
            "feed": self.feed.table(deletes=True),
            "whole": self.whole.table(version=1),
            "pages": self.pages.table(mode="multi"),
            "page": self.page.table(mode="single"),
            "google": self.google.table(),
            "slack": self.slack.table(),
            "s3": self.s3.table(),
        }
        self.user.configure(sinks=sinks, sources={"other": {"type": "pathmark", "path": str(self.pathmark)}})
        self.other = folder / "other"
        self.agents = [writers.Agent(self, f"agent{letter}") for letter in "ABC"]
        self.writers = [
            *self.agents,
            writers.Editor(self, "editor"),
            writers.OtherClone(self, "clone"),
            writers.Pathmark(self, "import"),
        ]

    @property
    def writes(self):
        return sum(agent.changes for agent in self.agents)

    def run(self, writes, faults, say=lambda _: None):
        for path in writers.SHARED:
            self.user.write(path, "Shared.\n")
        self.user.sync()
        self.remote.clone(self.other)
        for writer in self.writers:
            writer.start()
        chance = random.Random(self.seed)
        kinds = [kind for _ in range(faults) for kind in chance.sample(FAULTS, len(FAULTS))][:faults]
        try:
            for number, kind in enumerate(kinds, 1):
                self._write_until(writes * number // (faults + 1))
                if chance.random() < 0.75:
                    self._wait_for_sinks()
                say(f"{self.writes} writes: {kind.__name__.replace('_', ' ')}")
                self.faults[kind.__name__] += 1
                with kind(self, chance):
                    self._pass(chance.uniform(0.3, 2))
            self._write_until(writes)
        finally:
            self.finished.set()
            for writer in self.writers:
                writer.join()

    def _pass(self, seconds):
        launcher.ring(
            self.user.home, launcher.SYNC_NOW
        )  # As `memstream sync` does: more pushes, so more races.
        time.sleep(seconds)

    def _wait_for_sinks(self):
        """Or, once the history is long, faults would strike only a stream being rebuilt. The writers go on."""
        self.user.wait(wait_for_hub(self.user.home, 600))

    def _write_until(self, writes):
        deadline = time.monotonic() + 600
        while self.writes < writes:
            assert time.monotonic() < deadline, [agent.crash or agent.errors[-1:] for agent in self.agents]
            self._pass(0.5)

    def settle(self, timeout):
        """What the operator does once the faults are over."""
        sync = partial(self.user.run, "sync", "--timeout", timeout, status=None, timeout=timeout + 60)
        sync()
        self.user.run("dlq", "retry", "--all", status=None)
        sync()
        self.user.write(LAST, writers.text("last", "pub0last0"))
        return sync()

    def verdict(self, timeout=120):
        """Everything that is wrong, as sentences."""
        settled = self.settle(timeout)
        check = Checker(self.remote.repository)
        check.expect_none("sync fails", [settled.stdout + settled.stderr] * bool(settled.returncode))
        for writer in self.writers:
            check.writer(writer)
            check.expect_none(
                f"{writer.name}: the soak itself failed", [repr(writer.crash)] * bool(writer.crash)
            )
        check.expect_none(
            "a write failed with room on the disk", (e for agent in self.agents for e in agent.errors)
        )
        check.expect_none("the clone is not clean", self.user.git("status", "--porcelain").splitlines())
        check.expect_none(
            "the clone is damaged", self.user.git("fsck", "--strict", "--no-dangling").splitlines()
        )
        check.feed("webhook", self.feed.requests)
        check.document("webhook, version 1", self.whole.contents()[-1])
        check.no_secrets("webhook, version 1", b"".join(request.body for request in self.whole.requests))
        check.document("Google Docs", self.google.document.text)
        check.chat("Slack", self.slack.shown(), LAST)
        self._check_notion(check)
        pages = self.s3.client.get_paginator("list_objects_v2").paginate(Bucket=self.s3.bucket)
        check.events("S3", [self.s3.get(item["Key"]) for page in pages for item in page["Contents"]])
        check.stream(self.user.wait(self._stream()))
        check.nothing_withdrawn("dead letters", self.user.run("dlq", "list", "--json").stdout)
        home = self.user.home
        for file in (*home.root.glob("hub.log*"), *home.state.rglob("*"), *home.nats.rglob("*")):
            if file.is_file():
                check.no_secrets(file.name, file.read_bytes())
        return check.findings

    def _check_notion(self, check):
        check.document(
            "Notion, single", "\n".join(page.text for page in [self.page.root, *self.page.under()])
        )
        export = self.pages.titled("PACK Full Export (read-only)")
        parts = [export, *self.pages.under(export)]
        check.document("Notion's export", "\n".join(page.text for page in parts))
        apart = {page.id for page in parts}
        check.pages("Notion, multi", [page.text for page in self.pages.under() if page.id not in apart])
        check.nothing_withdrawn("Notion, the trash included", self.pages.all_text() + self.page.all_text())

    async def _stream(self):
        async with open_stream(self.user.home) as stream:
            return [message.model_dump_json() async for _, message in stream.scan()]
