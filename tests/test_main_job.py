"""A write becomes a commit, an event and a delivery, whatever fails on the way."""

import asyncio
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from hub import launcher
from hub.daemon.report import open_stream
from hub.delivery.records import WAKE, Records
from tests.fakes.receiver import Receiver
from tests.harness import eventually


def without_updated(text):
    return re.sub(r"(?m)^updated: .*\n", "", text)


@pytest.mark.anyio
async def test_real_notes_reach_a_receiver_that_was_down_and_then_failing(user, samples):
    notes = {str(path.relative_to(samples)): path for path in (samples / "vaults").rglob("*.md")}
    pack = samples / "pack-repo"
    notes |= {str(path.relative_to(pack)): path for path in pack.rglob("*.md") if path != pack / "index.md"}
    assert len(notes) == 199
    receiver = Receiver()
    user.configure(sinks={"hook": receiver.table()})
    stored = {}
    async with user.agent() as agent:
        for path, file in notes.items():
            text = file.read_bytes().decode()
            await agent.call("memory_update", path=path, content=text)
            stored[path] = (await agent.call("memory_get", path=path))["content"]
            assert without_updated(stored[path]) == without_updated(text)
        eventually(lambda: user.sink("hook").state == "retrying")
        receiver.answer = lambda _: 500 if len(receiver.requests) < 3 else 200
        with receiver:
            user.run("sync")
    del stored["context/private.md"]
    assert [request.status for request in receiver.requests[:4]] == [500, 500, 500, 200]
    assert [(payload["path"], payload["content"]) for payload in receiver.accepted] == list(stored.items())
    assert not any(b"context/private.md" in request.body for request in receiver.requests)


@pytest.mark.anyio
async def test_four_servers_share_a_home_and_lose_nothing(user):
    async def write_fifty(number):
        async with user.agent() as agent:
            for wave in range(10):
                await asyncio.gather(
                    *(
                        agent.call("memory_update", path=f"w{number}/{wave}-{n}.md", content=f"word{number}")
                        for n in range(5)
                    )
                )

    await asyncio.gather(*map(write_fifty, range(4)))
    assert user.git("rev-list", "--count", "HEAD") == "201"  # The first one made the store.
    assert len(user.git("ls-files").splitlines()) == 201
    assert user.git("fsck", "--strict") == ""
    assert user.git("status", "--porcelain") == ""
    assert "file_count: 200" in user.git("show", "HEAD:index.md")


WRITER = """
import sys
from hub.home import Home
from hub.memory.service import Memory
from hub.store.repository import Author

memory = Memory(Home())
for number in range(int(sys.argv[1]), 10**9):
    written = memory.update(f"notes/{number % 3}.md", str(number), author=Author("writer", "agent"), force=True)
    print(number, written.commit, flush=True)
"""


def broker_of(user):
    return psutil.Process(int((user.home.root / "nats.lock").read_text()))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_killing_any_process_loses_nothing_and_keeps_order(user, receiver):
    user.write("old.md", "from before the sink")
    user.configure(sinks={"hook": receiver.table()})
    chance, acknowledged = random.Random(7), {}
    hub = user.up()
    for turn, victim in enumerate(["writer", "hub", "broker", "writer", "broker", "hub", "writer", "writer"]):
        command = [sys.executable, "-c", WRITER, str(turn * 10**6)]
        writer = subprocess.Popen(command, env=user.environment, stdout=subprocess.PIPE, text=True)
        lines = [writer.stdout.readline()]
        time.sleep(chance.uniform(0.02, 0.25))
        if victim == "hub":
            hub.kill()
        elif victim == "broker":
            broker_of(user).kill()
        time.sleep(chance.uniform(0, 0.05))
        writer.kill()
        lines += writer.communicate()[0].splitlines(keepends=True)
        acknowledged |= dict(line.split() for line in lines if line.endswith("\n"))
        if victim == "hub":
            hub = user.up()
        user.sync()
    assert set(acknowledged.values()) <= set(user.git("rev-list", "HEAD").split())
    assert user.git("fsck", "--strict", "--no-dangling") == ""
    assert user.git("status", "--porcelain") == ""
    ids, firsts = {}, {}
    for payload in receiver.accepted:
        if payload["content"] not in ids:
            firsts.setdefault(payload["path"], []).append(int(payload["content"]))
        assert ids.setdefault(payload["content"], payload["id"]) == payload["id"]
    assert acknowledged.keys() <= ids.keys()
    assert all(numbers == sorted(numbers) for numbers in firsts.values())
    last = {payload["path"]: payload["content"] for payload in receiver.accepted}
    assert {**last, "old.md": "from before the sink"} == user.synced() == user.folded()


@pytest.mark.parametrize("hub_is", ["stopped", "killed", "running"])
def test_losing_the_broker_keeps_the_backlog_and_repeats_no_history(user, receiver, hub_is):
    user.configure(sinks={"hook": receiver.table()})
    hub = user.up()
    receiver.answer = lambda request: 400 if request.json["content"] == "refused" else 200
    for text in ("one", "refused", "two"):
        user.write(f"{text}.md", text)
    user.sync()
    receiver.answer = lambda _: 503
    for text in ("three", "four"):
        user.write("one.md", text)
    stuck = eventually(lambda: [request for request in receiver.requests if request.status == 503])
    if hub_is != "running":
        broker = broker_of(user)
        hub.send_signal(signal.SIGKILL if hub_is == "killed" else signal.SIGTERM)
        eventually(lambda: is_gone(broker))
    shutil.rmtree(user.home.nats)
    if hub_is == "running":
        eventually((user.home.nats / "in-use").exists)
    receiver.answer = lambda _: 200
    user.sync()
    assert receiver.contents() == ["one", "two", "three", "four"]
    assert receiver.accepted[2]["id"] == stuck[0].json["id"]
    assert [letter["path"] for letter in user.json("dlq", "list")] == ["refused.md"]


def test_a_backlog_is_not_passed_over_when_the_broker_loses_it_while_running(user, receiver):
    user.configure(sinks={"hook": receiver.table()})
    user.sync()
    receiver.answer = lambda _: 503
    for text in ("one", "two"):
        user.write(f"{text}.md", text)
    eventually(lambda: len(receiver.requests) > 1 and len(user.events()) == 2)

    async def lose():
        async with open_stream(user.home) as stream:
            await stream.js.purge_stream(stream.layout.stream, subject=stream.layout.files)
            await (await Records.open(stream, "hook")).ask_runner(WAKE)

    user.wait(lose())
    receiver.answer = lambda _: 200
    user.sync()
    assert receiver.contents() == ["one", "two"]


def test_records_that_the_broker_lost_come_back_and_deleted_ones_do_not(user, receiver):
    user.configure(sinks={"hook": receiver.table()})
    receiver.answer = lambda _: 400
    for path in ("lost.md", "dropped.md"):
        user.write(path, "text")
    user.sync()
    lost, dropped = user.json("dlq", "list")
    user.run("dlq", "drop", dropped["id"])

    async def lose():
        async with open_stream(user.home) as stream:
            subject = f"$KV.{stream.layout.bucket}.hook.dead.{lost['id']}"
            await stream.js.purge_stream(stream.layout.bucket_stream, subject=subject)

    user.wait(lose())
    assert user.json("dlq", "list") == []
    user.down()
    assert user.json("dlq", "list") == [lost]


def test_a_broker_that_could_not_write_a_record_is_restarted(user, receiver):
    user.configure(sinks={"hook": receiver.table()})
    user.sync()
    broker = broker_of(user)
    broker.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))  # The next heartbeat meets a full disk.
    eventually(lambda: is_gone(broker))
    user.write("a.md", "text")
    user.sync()
    assert receiver.contents() == ["text"]


def test_no_process_outlives_the_hub(user):
    hub = user.up()
    children = psutil.Process(hub.pid).children(recursive=True)
    assert any("nats-server" in child.name() for child in children)
    hub.kill()
    eventually(lambda: all(map(is_gone, children)))
    hub = user.start("up", "--port", 0)
    eventually(lambda: user.is_connected(hub.pid))
    children = psutil.Process(hub.pid).children(recursive=True)
    assert user.json("down") == {"stopped": True}
    assert hub.wait(10) == 0
    assert all(map(is_gone, children))
    assert '"mcpServers"' in hub.stdout.read()


def test_a_broker_left_behind_is_replaced(user):
    hub = user.up()
    broker = broker_of(user)
    for child in psutil.Process(hub.pid).children():
        if child != broker:
            child.kill()
    hub.kill()
    user.up()
    assert is_gone(broker)


@pytest.mark.anyio
async def test_a_client_starts_a_hub_that_ignores_its_environment_and_leaves_when_idle(user, receiver):
    user.configure(idle_seconds=0.5, sinks={"hook": receiver.table()})
    user.extra_environment = {"MEMSTREAM_NATS_URL": "nats://127.0.0.1:1"}
    async with user.agent() as agent:
        await agent.call("memory_update", path="a.md", content="first")
        eventually(lambda: receiver.contents() == ["first"])
        await asyncio.sleep(1.5)
        assert launcher.is_running(user.home)
    eventually(lambda: not launcher.is_running(user.home))
    user.write("a.md", "second")
    eventually(lambda: receiver.contents() == ["first", "second"])


def test_a_hub_that_starts_by_itself_uses_the_proxy_in_the_env_file(user, receiver):
    user.home.env.write_text(f"http_proxy={receiver.url.removesuffix('/hook')}\n")
    user.configure(sinks={"hook": receiver.table(url="http://127.0.0.1:1/behind")})
    user.write("a.md", "text")
    assert eventually(lambda: receiver.requests)[0].path == "http://127.0.0.1:1/behind"


def test_no_hub_starts_when_there_is_nowhere_to_send(user):
    user.write("a.md", "text")
    status = user.json("status")
    assert status["ok"]
    assert not status["hub"]["running"]
    assert not user.home.log.exists()
    assert os.stat(user.home.root).st_mode & 0o777 == 0o700


def test_a_second_hub_is_refused(user):
    user.up()
    assert "already runs" in user.run("up", status=1).stderr
