import asyncio

import pytest

from hub.delivery.runner import Runner
from hub.sink import Feed, Refused
from hub.stream.broker import Broker


async def until(check):
    async with asyncio.timeout(45):
        while not check():
            await asyncio.sleep(0.02)


def start(user, name, feed):
    runner = Runner(name, feed, kind="test")
    return asyncio.create_task(runner.run_forever(lambda: Broker.of(user.home), None))


@pytest.mark.anyio
async def test_one_runner_delivers_at_a_time_and_its_successor_keeps_the_order(user):
    got = []

    class Recording(Feed):
        archive = True
        label: str

        async def deliver(self, event):
            if self.label == "first" and event.content == "5":
                await asyncio.Event().wait()
            got.append((self.label, int(event.content)))

    for number in range(10):
        user.write("a.md", str(number))
    user.sync()
    first = start(user, "shared", Recording(label="first"))
    await until(lambda: len(got) == 5)
    second = start(user, "shared", Recording(label="second"))
    await asyncio.sleep(1.5)
    assert len(got) == 5
    first.cancel()
    await until(lambda: len(got) == 10)
    second.cancel()
    await asyncio.gather(first, second, return_exceptions=True)
    assert got == [("first" if number < 5 else "second", number) for number in range(10)]


@pytest.mark.anyio
async def test_a_refused_batch_costs_only_its_culprit(user):
    batches = []

    class Batching(Feed):
        archive = True
        batch_size = 4

        async def deliver_batch(self, events):
            if any(event.content == "5" for event in events):
                raise Refused("It does not like five.")
            batches.append([int(event.content) for event in events])

    for number in range(10):
        user.write(f"{number}.md", str(number))
    user.sync()
    task = start(user, "batches", Batching())
    await until(lambda: batches and batches[-1][-1] == 9)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert [number for batch in batches for number in batch] == [0, 1, 2, 3, 4, 6, 7, 8, 9]
    assert max(map(len, batches)) > 1
    assert user.sink("batches").dead_letters == 1
