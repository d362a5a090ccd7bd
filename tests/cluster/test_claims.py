"""Machines with the same sinks and a broker each."""

import re
import shutil
import time
from collections import Counter

import pytest

from hub.daemon import claims, remote
from hub.daemon.backup import Progress
from hub.daemon.claim_ref import REF
from hub.daemon.claims import Offer, Seat
from hub.daemon.remote import RemoteSync
from hub.delivery.records import Place
from hub.memory.committer import Committer
from tests.fakes.notion import FakeNotion
from tests.fakes.slack import Slack
from tests.harness import AGENT, PRIVATE, eventually, git


def states(user):
    return {sink.name: sink.state for sink in user.status().sinks}


def test_two_homes_post_each_change_once_and_take_over_from_each_other(machine, server):
    with Slack() as slack, FakeNotion() as notion:
        sinks = {"chat": slack.table(), "wiki": notion.table(mode="multi")}

        def write(user, name, word):
            user.write(f"{name}.md", f"---\ntopic: {name}\n---\n{word}\n")

        def pages():
            titles = Counter(page.title for page in notion.under())
            return {title: count for title, count in titles.items() if "(read-only)" not in title}

        desk = machine("desk", sinks=sinks, fetch_seconds=0.5)
        desk.up()
        write(desk, "plans", "first")
        write(desk, "diary", "confidential")
        write(desk, "scrap", "second")
        desk.sync()
        laptop = machine("laptop", sinks=sinks, fetch_seconds=0.5)
        laptop_hub = laptop.up()
        write(laptop, "trip", "third")
        eventually(lambda: set(states(laptop).values()) == {"standby"})
        laptop.run("sync", "--timeout", 0.5, status=None)
        desk.sync()
        assert laptop.sync().ok
        assert laptop.run("status").stdout.count("standby") == 2
        assert "memstream claim wiki" in laptop.run("verify", "wiki", status=1).stdout
        assert pages() == dict.fromkeys(["plans", "diary", "scrap", "trip"], 1)

        pushes = server.pushes
        desk.down()
        laptop.configure(sinks=sinks, fetch_seconds=0.5, takeover_seconds=1)
        time.sleep(2)  # Nothing waits, so nothing is taken.
        assert (server.pushes, set(states(laptop).values())) == (pushes, {"standby"})

        write(laptop, "plans", "fourth")
        laptop.write("diary.md", PRIVATE + "confidential")
        laptop.memory.delete("scrap.md", author=AGENT)
        laptop.sync()
        assert "standby" not in states(laptop).values()
        assert pages() == {"plans": 1, "trip": 1}
        assert "fourth" in notion.all_text()
        assert "confidential" not in notion.all_text()

        # The first machine comes back with a backlog that is no longer its own, and stale ideas of the pages.
        write(laptop, "later", "fifth")
        laptop.sync()
        desk.up()
        desk.sync()
        assert set(states(desk).values()) == {"standby"}
        laptop_hub.kill()
        for name in sinks:
            assert desk.json("claim", name) == {"sink": name, "claimed": True}
        write(desk, "later", "sixth")
        desk.sync()
        assert pages() == {"plans": 1, "trip": 1, "later": 1}
        assert "sixth" in notion.all_text()
        posted = re.findall(r"(\w+ \w+)\.md", "\n".join(slack.shown()))
        assert posted == [
            *("created plans", "created diary", "created scrap", "created trip"),
            *("updated plans", "deleted scrap", "created later", "updated later"),
        ]

    assert git(server.repository, "rev-list", "--count", REF) == "1"
    stored = git(server.repository, "show", REF)
    for word in ("diary", "confidential", "plans", "chat", "wiki", "s3cr3t", notion.root.id):
        assert word not in stored


def test_a_remote_that_refuses_claims_or_is_down_does_not_stop_delivery(machine, server, receiver):
    server.refuse("only branches here", when=f'[ "$ref" = {REF} ]')
    user = machine("home", sinks={"hook": receiver.table()})
    user.write("a.md", "one")
    (problem,) = user.sync().problems
    assert receiver.contents() == ["one"]
    assert "only branches here" in problem["cause"]
    assert "claims = false" in problem["fix"]
    server.refuse("", when="false")
    assert user.sync().ok

    receiver.answer = lambda _: 503
    user.write("a.md", "two")
    user.run("sync", "--timeout", 0.5, status=1)
    eventually(lambda: receiver.requests[-1].status == 503)
    user.down()
    server.down, receiver.answer = True, lambda _: 200
    user.up()
    eventually(lambda: receiver.contents() == ["one", "two"])


def test_a_copy_of_a_home_is_another_machine(machine, make_user, receiver):
    original = machine("original", sinks={"hook": receiver.table()})
    original.sync()
    original.down()
    copy = make_user("copy")
    shutil.copytree(
        original.home.root,
        copy.home.root,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("hub.bell", "nats"),
    )
    shutil.rmtree(original.home.nats)  # Losing the broker does not make it another.
    for user in (original, copy):
        user.sync()
    eventually(lambda: (states(original), states(copy)) == ({"hook": "idle"}, {"hook": "standby"}))


class Clock:
    def __init__(self):
        self.now = 1000.0

    def monotonic(self):
        return self.now

    time = monotonic


class Simulated:
    """A hub's remote thread, stepped by hand with real git. Its one sink delivers when told to."""

    def __init__(self, user, progress):
        self.user, self._progress = user, progress
        user.memory.committer = Committer(user.memory.store, starts_hub=False)
        self.sync, self.name = RemoteSync(user.home), user.home.root.name
        self.set(place=Place(commit=str(user.memory.store.final())))
        self.sync.claims.offer = Offer(self.name, self.name, (Seat("hook", "key", "", None),))

    def set(self, **values):
        self._progress[self.name] = self._progress.get(self.name, Progress())._replace(**values)

    def deliver(self):
        self.set(place=Place(commit=str(self.user.memory.store.final())))

    @property
    def runs(self):
        return self.sync.claims.standing(self.name, "key").runs


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (claims, remote):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr("hub.memory.replica.time", clock)
    return clock


@pytest.fixture
def simulated(machine, clock, monkeypatch, receiver):
    progress = {}
    monkeypatch.setattr(claims, "progress_of", lambda _home, store, _sink: progress[store])
    return lambda name: Simulated(machine(name, sinks={"hook": receiver.table()}), progress)


def step(clock, seconds, *machines):
    clock.now += seconds
    for each in machines:
        each.sync._round()


def test_claims_and_commits_share_six_pushes_a_minute_and_an_idle_home_makes_none(simulated, clock, server):
    home, times, recorded = simulated("home"), [], set()
    for number in range(30):
        home.user.write("a.md", str(number))
        before = server.pushes
        step(clock, 5, home)
        home.deliver()
        times += [clock.now] * (server.pushes - before)
        recorded.add(claims.recorded_places(home.user.home)["hook"])
    assert max(sum(0 <= later - first < 60 for later in times) for first in times) == 6
    assert len(recorded) >= 3  # The place is recorded while writes go on.
    for _ in range(3):
        step(clock, 20, home)
        home.deliver()
    assert claims.recorded_places(home.user.home) == {"hook": git(server.repository, "rev-parse", "main")}
    before = server.pushes
    for _ in range(3):
        step(clock, 3600, home)
    assert server.pushes == before


def test_a_claim_is_taken_only_from_a_holder_that_gets_nowhere(simulated, clock):
    holder, other = simulated("holder"), simulated("other")
    step(clock, 1, holder, other)
    other.user.write("a.md", "waits")
    for number in range(4):  # A long job.
        holder.set(fingerprint=number)
        step(clock, 100, holder, other)
    holder.set(paused=True)
    for _ in range(4):
        step(clock, 100, holder, other)
    holder.set(paused=False)
    for _ in range(2):
        step(clock, 100, holder, other)
    assert (holder.runs, other.runs) == (True, False)

    # The holder wakes from a sleep just as the other's patience ends. Only one of them may go on.
    holder.sync.claims.doubt()
    clock.now += 200
    holder.sync.claims.look()
    step(clock, 0, other)
    holder.sync.claims.push()
    assert (holder.runs, other.runs) == (False, True)

    # Removing the sink hands it over at once.
    other.sync.claims.offer = Offer("other", "other", ())
    step(clock, 30, other, holder, holder)
    assert holder.runs
