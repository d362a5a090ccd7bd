import asyncio
import random
import signal
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from hub.daemon.report import open_stream
from hub.delivery import control
from hub.delivery.fate import fate_of
from hub.delivery.jobs import run_job
from hub.delivery.records import Records
from hub.delivery.registry import build_sink, remake
from hub.delivery.replays import Replays, plan
from hub.errors import InvalidInput, MemstreamError, NotFound
from tests.fakes.notion import Fault
from tests.fakes.receiver import Receiver
from tests.fakes.s3 import S3
from tests.harness import AGENT, PRIVATE, eventually


def job(user, name, kind="replay", **options):
    """`replay` or `verify`, without the cost of starting a process."""

    async def work():
        async with open_stream(user.home) as stream:
            return await run_job(await Records.open(stream, name), await plan(stream, kind=kind, **options))

    return user.wait(work())


def write_notes(user, count):
    for number in range(count):
        user.write(f"n/{number}.md", f"---\ntopic: Note {number}\n---\nBody {number}.\n")


def note_pages(notion, top=None):
    return Counter(page.title for page in notion.under(top) if page.title.startswith("Note "))


def test_a_replay_killed_at_random_points_ends_with_one_page_per_file(user, notion):
    chance, fresh, injected = random.Random(4), notion.add_page("Fresh workspace"), Counter()
    write_notes(user, 40)
    user.write("hidden.md", PRIVATE + "confidential")
    user.configure(sinks={"phone": notion.table(mode="multi")})
    hub = user.up()
    user.sync()
    configured = {page.id: page.text for page in notion.under()}
    victim, creates_left = None, 0

    def fault(request):
        nonlocal victim, creates_left
        creates_left -= request.is_create
        if victim and request.is_create and creates_left <= 0:
            victim.kill()  # The page is made, and nobody hears of it.
            victim = None
            return Fault(None, saved=True)
        roll = chance.random()
        if roll < 0.08:
            injected[429] += 1
            return Fault(429)
        if request.is_create and roll < 0.25:
            injected["saved"] += 1
            return Fault(chance.choice([503, 504, None]), saved=True, tells_id=chance.random() < 0.3)
        return None

    notion.fault = fault
    for kills_hub in (True, True, False):
        creates_left = chance.randint(3, 8)
        command = user.start("replay", "phone", "--to", fresh.url)
        victim = hub if kills_hub else command
        assert command.wait(90) == (1 if kills_hub else -signal.SIGKILL), command.stdout.read()
        assert 0 < len(note_pages(notion, fresh)) < 40
        if kills_hub:
            hub.wait()
            hub = user.up()
    assert user.json("replay", "phone", "--to", fresh.url)["total"] == 40
    assert injected[429]
    assert injected["saved"]
    notion.fault = lambda request: None
    assert note_pages(notion, fresh) == {f"Note {number}": 1 for number in range(40)}
    assert user.json("verify", "phone", "--to", fresh.url)[0]["result"] == "clean"
    assert {page.id: page.text for page in notion.under()} == configured
    assert "confidential" not in notion.all_text()

    before = len(notion.requests)
    user.configure(sinks={"phone": notion.table(mode="multi", page=fresh.url)})
    user.sync()
    assert not [request for request in notion.requests[before:] if request.method != "GET"]


def test_notion_is_migrated_verified_repaired_rebuilt_and_moved(user, notion):
    write_notes(user, 4)
    user.configure(sinks={"phone": notion.table(overwrite=True)})
    user.sync()
    before = len(notion.requests)
    assert user.json("migrate-notion", "--dry-run")["requests"] > 4
    assert len(notion.requests) == before
    user.run("migrate-notion")
    assert len(note_pages(notion)) == 4

    notion.titled("Note 1").trashed = True
    notion.titled("Note 2").blocks.clear()
    (found,) = user.json("verify", status=1)
    assert (found["missing"], found["stale"]) == (["n/1.md"], ["n/2.md"])
    assert "2 differences, repaired" in user.run("verify", "--repair").stdout
    assert "Body 2." in notion.titled("Note 2").text

    notion.purge(notion.titled("Note 3"))
    job(user, "phone")
    assert note_pages(notion) == {f"Note {number}": 1 for number in range(4)}

    # Leave to overwrite the configured page is not leave to overwrite any other.
    diary = notion.add_page("Diary", "My own words.")
    with pytest.raises(MemstreamError, match=r"did not write.*--set"):
        job(user, "phone", to=diary.id)
    assert diary.text == "My own words."

    other = notion.add_page("Other")
    estimate, before = job(user, "phone", to=other.id, dry_run=True).requests, len(notion.requests)
    user.configure(sinks={"phone": notion.table(mode="multi", page=other.id)})
    user.sync()
    assert len(note_pages(notion, other)) == 4
    assert abs(len(notion.requests) - before - estimate) <= 2

    # Back at the first page, nothing that was known of it is taken on trust.
    page = notion.titled("Note 0")
    page.blocks = [block for block in page.blocks if block.text != "Body 0."]
    user.write("n/1.md", PRIVATE)
    user.configure(sinks={"phone": notion.table(mode="multi")})
    user.sync()
    assert note_pages(notion) == {f"Note {number}": 1 for number in (0, 2, 3)}
    assert "Body 0." in notion.titled("Note 0").text


def test_a_feed_is_replayed_as_of_a_point_since_one_or_version_by_version(user, receiver):
    user.write("a.md", "a1")
    user.write("gone.md", "g1")
    user.write("hidden.md", "confidential")
    middle = user.git("rev-parse", "--short", "HEAD")
    user.write("a.md", "a2")
    user.memory.delete("gone.md", author=AGENT)
    user.write("hidden.md", PRIVATE + "confidential")
    user.write("b.md", "b1")
    user.configure(sinks={"hook": receiver.table(deletes=True)})
    user.sync()

    def sent(**options):
        receiver.requests.clear()
        job(user, "hook", **options)
        return [payload["content"] or f"-{payload['path']}" for payload in receiver.accepted]

    assert sent() == ["a2", "b1"]
    assert sent(history=True) == ["a1", "g1", "a2", "-gone.md", "b1"]
    assert sent(at=middle) == ["a1", "g1"]
    assert sent(since=middle) == ["a2", "-gone.md", "-hidden.md", "b1"]
    assert sent(at=(datetime.now(UTC) + timedelta(days=2)).date().isoformat()) == ["a2", "b1"]
    assert sent(since="2999-01-01") == sent(dry_run=True) == []
    assert "about 5 requests" in user.run("replay", "hook", "--history", "--dry-run").stdout
    for kind, words, options in [
        (NotFound, "no commit as early", {"at": "2001-01-01"}),
        (NotFound, "No published commit", {"since": "0000000"}),
        (InvalidInput, "neither a commit nor a time", {"at": "2026-13-45"}),
        (InvalidInput, "--to", {"settings": {"timeout": "1"}}),
        (MemstreamError, "`url`", {"to": "not an address"}),
    ]:
        with pytest.raises(kind, match=words):
            job(user, "hook", **options)


def test_a_replay_resumes_delays_no_delivery_and_sends_nothing_that_turned_private(user, receiver):
    for number in range(6):
        user.write(f"{number}.md", f"text {number}")
    user.configure(sinks={"hook": receiver.table()})
    user.sync()
    with Receiver() as other:
        other.answer = lambda request: 401 if request.json["path"] == "2.md" else 200
        with pytest.raises(MemstreamError, match="401"):
            job(user, "hook", to=other.url)
        reached, release = threading.Event(), threading.Event()
        other.answer = lambda _: reached.set() or (release.wait(60) and 200)
        command = user.start("replay", "hook", "--to", other.url)
        assert reached.wait(60)
        user.write("4.md", PRIVATE + "text 4")
        user.write("live.md", "live")
        eventually(lambda: receiver.contents() == ["live"])
        release.set()
        assert "going on from an earlier run" in command.communicate(timeout=60)[0]
    assert other.contents() == [f"text {number}" for number in (0, 1, 2, 3, 5)]


def test_a_mirror_is_turned_back_only_while_paused_and_comes_forward_again(user, receiver):
    user.write("a.md", "one")
    first = user.git("rev-parse", "HEAD")
    user.write("a.md", "two")
    user.configure(sinks={"whole": receiver.table(version=1)})
    user.sync()
    with pytest.raises(MemstreamError, match="sink pause whole"):
        job(user, "whole", at=first)
    with Receiver() as other:
        job(user, "whole", to=other.url, history=True)
    assert other.contents() == ["# A\n\none", "# A\n\ntwo"]
    user.run("sink", "pause", "whole")
    job(user, "whole", at=first)
    user.run("sink", "resume", "whole")
    eventually(lambda: [text[-3:] for text in receiver.contents()] == ["two", "one", "two"])


def test_a_note_that_turns_private_during_a_mirrors_replay_is_taken_out(user, notion):
    write_notes(user, 12)
    user.configure(sinks={"phone": notion.table(mode="multi")})
    user.sync()
    fresh, reached, release = notion.add_page("Fresh"), threading.Event(), threading.Event()

    def hold(request):
        if len(note_pages(notion, fresh)) >= 3 and not release.is_set():
            reached.set()
            return Fault(503)
        return None

    notion.fault = hold
    command = user.start("replay", "phone", "--to", fresh.id)
    assert reached.wait(60)
    made = note_pages(notion, fresh)
    early, late = next(iter(made)), next(f"Note {n}" for n in range(12) if f"Note {n}" not in made)
    for title in (early, late):
        user.write(f"n/{title[5:]}.md", PRIVATE + "now private")
    eventually(lambda: len(user.folded()) == 10)
    release.set()
    assert command.wait(90) == 0
    user.sync()
    assert len(note_pages(notion, fresh)) == 10
    assert not [title for title in (early, late) if f"Body {title[5:]}." in notion.all_text()]


def test_an_archive_is_verified_repaired_and_copied(user):
    def keys(prefix):
        listing = s3.client.list_objects_v2(Bucket=s3.bucket, Prefix=prefix)
        return [item["Key"].removeprefix(prefix) for item in listing["Contents"]]

    for text in ("one", "two", "three"):
        user.write("a.md", text)
    with S3() as s3:
        user.configure(sinks={"archive": s3.table(prefix="first")})
        user.sync()
        whole = keys("first/")
        assert len(whole) == 3
        s3.client.delete_object(Bucket=s3.bucket, Key=f"first/{whole[1]}")
        found = job(user, "archive", "verify", repair=True)
        assert (found.drift.missing, found.left_count, keys("first/")) == (["a.md"], 0, whole)
        job(user, "archive", to=f"s3://{s3.bucket}/second")
        assert keys("second/") == whole


def test_credentials_do_not_follow_to_another_host():
    sink = build_sink({"type": "webhook", "url": "http://127.0.0.1/a", "headers": {"key": "s3cret"}}, {})
    assert remake(sink, {"url": "http://127.0.0.1/b"}).headers == sink.headers
    assert remake(sink, {"url": "http://localhost/a"}).headers == {}


@pytest.mark.anyio
async def test_the_fate_of_an_event_and_a_replay_in_the_background(user, receiver):
    user.write("earlier.md", "x")
    user.configure(sinks={"hook": receiver.table(exclude=["filtered.md"])})
    answers = {"parked.md": 422, "dropped.md": 422, "stuck.md": 503}
    receiver.answer = lambda request: answers.get(request.json["path"], 200)
    states = ["delivered", "filtered", "parked", "dropped", "stuck", "waiting"]
    for state in states:
        user.write(f"{state}.md", "x")
    eventually(lambda: user.sink("hook").state == "retrying")
    async with open_stream(user.home) as stream, asyncio.timeout(60):
        records = await control.find_sink(stream, [], "hook")
        await control.drop_letters((await control.find_letters([records], []))[1:])
        stored = [item async for item in stream.scan(subject=stream.layout.files)]
        assert [(await fate_of(records, *item)).state for item in stored] == ["earlier", *states]

        answers.clear()
        user.sync()
        replays = Replays()
        await replays.start(records, await plan(stream, kind="replay"))
        with pytest.raises(InvalidInput, match="under way"):
            await replays.start(records, await plan(stream, kind="replay", history=True))
        while (progress := replays.progress("hook")).state == "running":
            await asyncio.sleep(0.02)
        assert (progress.state, progress.done, progress.total) == ("finished", 6, 6)
        assert [(await fate_of(records, *item)).state for item in stored[3:]] == ["delivered"] * 4
