"""Killing the stream's leader, and then the active replica of a sink, while notes are written."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count
from subprocess import DEVNULL
from threading import Event

from hub.daemon.report import open_stream
from tests.cluster.nodes import Cluster
from tests.fakes.receiver import Receiver
from tests.harness import User, eventually

FILES = 20


async def _streams(user):
    async with open_stream(user.home) as stream:
        return [
            await stream.js.stream_info(name) for name in (stream.layout.stream, stream.layout.bucket_stream)
        ]


def fail_over(folder, *, writes, pause):
    """Fails unless every write succeeds and arrives in order. Writing goes on until both kills are survived.

    Returns the number of writes and of repeats, and for each kill the seconds until a later write arrived.
    """
    with ExitStack() as stack:
        cluster, receiver = stack.enter_context(Cluster(folder / "nats")), stack.enter_context(Receiver())

        def home(name, nats_user):
            return cluster.sign_in(stack.enter_context(closing(User(folder / name))), nats_user)

        user = home("hub", "hub")
        user.up()
        user.sync()
        replicas = {
            name: home(name, "webhook").start(
                "sink",
                "run",
                "webhook",
                "--url",
                receiver.url,
                "--headers",
                f"replica={name}",
                output=DEVNULL,
            )
            for name in ("first", "second")
        }
        eventually(lambda: [sink.state for sink in user.status().sinks] == ["idle"])
        streams = user.wait(_streams(user))
        assert [len(info.cluster.replicas) + 1 for info in streams] == [3, 3]

        written, may_stop = [], Event()

        def write():
            for number in count():
                if number >= writes and may_stop.is_set():
                    return
                user.write(f"{number % FILES}.md", str(number))
                written.append(number)
                time.sleep(pause)

        def arrival(number):
            assert not writer.done() or not writer.exception(), writer.exception()
            return next(
                (r for r in reversed(receiver.requests[-200:]) if int(r.json["content"]) >= number), None
            )

        def kill(process):
            process.kill()
            process.wait()
            killed_at = time.perf_counter()
            time.sleep(0.3)  # What was under way may still arrive, and says nothing of a recovery.
            later = len(written) + 1
            eventually(lambda: arrival(later), timeout=90)
            return min(r.at for r in list(receiver.requests) if int(r.json["content"]) >= later) - killed_at

        writer = stack.enter_context(ThreadPoolExecutor(1)).submit(write)
        try:
            eventually(lambda: arrival(writes // 10), timeout=90)
            seconds = [kill(cluster.nodes[user.wait(_streams(user))[0].cluster.leader])]
            active = eventually(lambda: arrival(writes // 2), timeout=90).headers["replica"]
            seconds.append(kill(replicas[active]))
        finally:
            may_stop.set()
        writer.result()
        eventually(lambda: arrival(written[-1]), timeout=90)

        assert receiver.requests[-1].headers["replica"] != active
        ids = {}
        for payload in receiver.accepted:
            assert ids.setdefault(int(payload["content"]), payload["id"]) == payload["id"]
        assert list(ids) == written, f"Of {len(written)} writes, these arrived first: {list(ids)}"
        assert {payload["path"]: payload["content"] for payload in receiver.accepted} == user.synced()
        assert [int(event.content) for event in user.events()] == written
        return len(written), len(receiver.accepted) - len(written), seconds
