import asyncio
import json
import random
import shutil

import psutil
import pytest

from hub.daemon.report import open_stream
from hub.delivery.records import Records
from hub.errors import BrokerError
from hub.stream.broker import Broker
from hub.stream.event import Checkpoint, Order, decode
from hub.stream.reader import Stream
from hub.stream.relay import Relay
from tests.fakes.receiver import Receiver
from tests.harness import AGENT, PRIVATE, eventually


def move(user, path, to):
    user.memory.write(lambda transaction: transaction.move(path, to), None, AGENT)


def rebuild(user):
    user.down()
    shutil.rmtree(user.home.nats)
    user.sync()


def everything(user):
    return "".join(message.model_dump_json() for message in user.messages())


def test_events_describe_each_change_and_keep_their_ids_in_a_rebuild(user):
    first = user.write("a.md", "---\ntopic: Bug #1\ntags: [x]\n---\none", message="Why")
    user.memory.delete("a.md", author=AGENT)
    user.write("a.md", "two")
    move(user, "a.md", "b.md")
    user.sync()
    events = user.events()
    assert [(event.op, event.path, event.previous_path) for event in events] == [
        ("create", "a.md", None),
        ("delete", "a.md", None),
        ("create", "a.md", None),
        ("create", "b.md", "a.md"),
        ("delete", "a.md", None),
    ]
    created = events[0]
    assert (created.sha, created.commit, created.topic, created.tags) == (
        first.sha,
        first.commit,
        "Bug #1",
        ["x"],
    )
    assert (created.message, created.author, created.origin) == ("Why", "test agent", "agent")
    assert (events[1].content, events[1].previous_sha) == (None, first.sha)
    assert len({event.id for event in events}) == 5
    rebuild(user)
    assert user.events() == events


def test_events_carry_cloudevents_headers(user):
    user.write("a.md", "one")
    user.sync()

    async def read():
        async with open_stream(user.home) as stream:
            return await stream.js.get_last_msg(stream.layout.stream, stream.layout.file("a.md"))

    raw = asyncio.run(read())
    payload = json.loads(raw.data)
    assert (payload["event"], payload["version"]) == ("memory_update", 2)
    assert raw.headers["ce-id"] == raw.headers["Nats-Msg-Id"] == payload["id"]
    assert (raw.headers["ce-specversion"], raw.headers["ce-type"]) == ("1.0", "memory_update")


def test_a_note_turned_private_leaves_the_stream_under_every_name_it_had(user):
    user.write("first.md", "the surprise party")
    user.sync()
    move(user, "first.md", "second.md")
    user.write("first.md", "an unrelated successor")
    user.write("second.md", "the surprise party, with cake")
    user.sync()
    user.write("second.md", PRIVATE + "the surprise party, with cake")
    for step in (lambda user: user.sync(), rebuild):
        step(user)
        assert "surprise" not in everything(user)
        assert user.folded() == {"first.md": "an unrelated successor"}
        assert [event.withdrawn for event in user.events() if event.path == "second.md"] == [True]
        user.down()
        assert not any(
            b"surprise" in file.read_bytes() for file in user.home.nats.rglob("*") if file.is_file()
        )


def test_a_private_path_appears_nowhere(user):
    user.write("plans/secret name.md", PRIVATE + "text")
    user.write("a.md", "one", message="Split off from plans/secret name.md")
    index = user.home.clone / "index.md"
    index.write_text("---\nversion: 2\nfile_count: 2\nsync_order:\n  - plans/secret name.md\n  - a.md\n---\n")
    (user.home.clone / "a.md").write_text("two")
    (user.home.clone / "plans/secret name.md").write_text(PRIVATE + "more")
    user.git("commit", "-am", "Work on the secret name")
    move(user, "plans/secret name.md", "plans/secret too.md")
    user.sync()
    assert "secret" not in everything(user)
    assert [message.paths for message in user.messages() if isinstance(message, Order)] == [["a.md"]]


def change_at_random(user, chance, number, *, delete_below, move_below, private_below):
    path, other = chance.sample([f"{name}.md" for name in "abcdef"], 2)
    exists, action = user.memory.get(path), chance.random()
    if exists and action < delete_below:
        user.memory.delete(path, author=AGENT)
    elif exists and action < move_below and not user.memory.get(other):
        move(user, path, other)
    else:
        user.write(path, f"---\nsync: {chance.random() > private_below}\n---\nversion {number}")


def test_folding_the_stream_gives_the_synced_notes_through_random_changes(user):
    chance = random.Random(3)
    for number in range(250):
        change_at_random(user, chance, number, delete_below=0.2, move_below=0.45, private_below=0.25)
        if chance.random() < 0.15:
            user.sync()
            assert user.folded() == user.synced()
            assert "sync: False" not in everything(user)
    rebuild(user)
    assert user.folded() == user.synced()


@pytest.mark.parametrize("seed", range(3))
def test_a_rebuilt_stream_withdraws_in_the_same_commits_as_one_that_grew(user, seed):
    """Otherwise a sink that comes with a place from the old stream may find a withdrawal behind it."""
    chance = random.Random(seed)
    user.sync()
    for number in range(60):
        change_at_random(user, chance, number, delete_below=0.15, move_below=0.6, private_below=0.2)
        user.sync()
    grown = {(event.path, event.commit, event.id) for event in user.events()}
    rebuild(user)
    assert {(event.path, event.commit, event.id) for event in user.events()} == grown


def test_a_sink_between_a_move_and_its_notes_turning_private_hears_of_both_names_after_a_rebuild(
    user, receiver
):
    user.configure(sinks={"hook": receiver.table(deletes=True)})
    receiver.answer = lambda request: 200 if request.json["content"] else 400
    user.write("old.md", "the surprise party")
    move(user, "old.md", "new.md")
    user.write("other.md", "text")
    assert user.sync().sinks[0].dead_letters == 1
    user.run("sink", "pause", "hook")
    receiver.answer = lambda _: 200
    user.write("new.md", PRIVATE + "the surprise party")
    user.down()
    shutil.rmtree(user.home.nats)
    user.run("sink", "resume", "hook")
    user.sync()
    assert {payload["path"]: payload["content"] for payload in receiver.accepted} == {
        "old.md": None,
        "new.md": None,
        "other.md": "text",
    }


def test_a_loss_in_the_middle_of_a_withdrawal_is_not_taken_for_part_of_it(user, monkeypatch):
    for path in ("kept.md", "secret.md"):
        user.write(path, "text")
    user.sync()

    async def withdraw():
        async with open_stream(user.home) as stream:
            erase, relay = stream.js.delete_msg, Relay(user.memory.store, stream, mask=True, fetch=None)

            async def erase_and_lose(*arguments):
                await stream.js.purge_stream(stream.layout.stream, subject=stream.layout.file("kept.md"))
                await erase(*arguments)

            monkeypatch.setattr(stream.js, "delete_msg", erase_and_lose)
            await relay.open(0)
            user.write("secret.md", PRIVATE + "text")
            await relay.catch_up()
            return await stream.tally(), await stream.last_checkpoint()

    hub = psutil.Process(user.home.load("hub")["pid"])
    hub.suspend()
    try:
        tally, (_, checkpoint) = user.wait(withdraw())
    finally:
        hub.resume()
    assert (tally.missing, checkpoint.erased) == (2, 1)
    user.sync()
    assert user.folded() == {"kept.md": "text"}


def test_a_commit_that_comes_back_withdraws_its_note_again(user):
    public = user.write("a.md", "the surprise party").commit
    user.sync()
    private = user.write("a.md", PRIVATE + "the surprise party").commit
    for commit in (private, public, private):
        user.git("reset", "--hard", commit)
        user.sync()
        assert ("surprise" in everything(user)) == (commit == public)


@pytest.mark.parametrize("loss", ["everything", "one note", "the stream itself"])
def test_what_an_outside_broker_loses_is_rebuilt_and_no_sink_passes_over_it(
    user, nats_server, receiver, loss
):
    with Receiver() as mirror:
        user.home.env.write_text(f"MEMSTREAM_NATS_URL={nats_server.url}\n")
        user.configure(sinks={"hook": receiver.table(), "whole": mirror.table(version=1)})
        user.write("first.md", "first")
        user.sync()
        user.run("sink", "pause", "hook")
        for text in ("second", "third"):
            user.write(f"{text}.md", text)
        eventually(lambda: "third" in mirror.contents()[-1])
        user.down()

        async def lose():
            async with Broker(nats_server.url).connect() as client:
                stream = await Stream.find(client, None)
                await (await Records.open(stream, "hook")).put("control", None)
                if loss == "the stream itself":
                    await stream.js.delete_stream(stream.layout.stream)
                elif loss == "everything":
                    await stream.js.purge_stream(stream.layout.stream)
                else:
                    await stream.js.purge_stream(
                        stream.layout.stream, subject=stream.layout.file("second.md")
                    )
                    with pytest.raises(BrokerError, match="lost messages"):
                        [stored async for stored in stream.scan()]

        user.wait(lose())
        seen = len(mirror.contents())
        user.write("fourth.md", "fourth")
        user.sync()
        assert receiver.contents() == ["first", "second", "third", "fourth"]
        assert all("second" in content for content in mirror.contents()[seen:])
        assert user.folded() == user.synced()


def test_rewritten_history_is_published_as_one_difference(user):
    base = user.write("a.md", "one").commit
    user.write("a.md", "two")
    tip = user.write("b.md", "new").commit
    user.sync()
    user.git("reset", "--hard", base)
    user.sync()
    assert [(event.op, event.path) for event in user.events()[3:]] == [("update", "a.md"), ("delete", "b.md")]
    user.git("reset", "--hard", tip)
    user.sync()
    assert user.folded() == {"a.md": "two", "b.md": "new"}


def test_the_largest_least_compressible_notes_pass_a_stock_server(user, nats_server, receiver):
    chance = random.Random(1)
    alphabet = [chr(code) for code in range(1, 128)] * 40 + [chr(code) for code in range(0x80, 0xD000, 23)]
    noise = "".join(chance.choices(alphabet, k=2**20)).encode()[: 2**20].decode(errors="ignore")
    notes = {"noise.md": noise, "quotes.md": '"' * 2**20}
    user.home.env.write_text(f"MEMSTREAM_NATS_URL={nats_server.url}\n")
    user.configure(sinks={"hook": receiver.table()})
    for path, content in notes.items():
        user.write(path, content)
    assert nats_server.url in user.sync().stream.broker
    assert receiver.contents() == list(notes.values())
    assert not user.home.nats.exists()


def test_an_absent_broker_fails_no_write_and_is_reported(user, nats_server, receiver):
    user.home.env.write_text(f"MEMSTREAM_NATS_URL={nats_server.url}\n")
    user.configure(sinks={"hook": receiver.table()})
    user.sync()
    nats_server.__exit__()
    user.write("a.md", "while it was away")
    eventually(
        lambda: any("Cannot connect to NATS" in problem["cause"] for problem in user.status().problems)
    )
    assert "stream" in user.json("sync", "--timeout", 0.2, status=1)["behind"]
    nats_server.__enter__()
    user.sync()
    assert receiver.contents() == ["while it was away"]


def test_an_odd_file_stops_no_other(user):
    user.write("good.md", "fine")
    clone = user.home.clone
    (clone / "latin.md").write_bytes(b"caf\xe9")
    (clone / "huge.md").write_text("x" * (2**20 + 1))
    (clone / "link.md").symlink_to("/etc/hostname")
    (clone / "Good.md").write_text("differs by case")
    (clone / "bad\udcffname.md").write_text("its name is not UTF-8")
    user.git("add", "-A")
    user.git("commit", "-m", "Odd files")
    user.write("good.md", "still fine")
    status = user.sync()
    assert user.folded() == {"good.md": "still fine", "Good.md": "differs by case"}
    assert {problem["where"] for problem in status.problems} == {"latin.md", "huge.md", "link.md"}
    assert [hit.note.path for hit in user.memory.search("fine").hits] == ["good.md"]
    assert user.git("status", "--porcelain") == ""


def test_a_reader_ignores_new_fields_and_stops_at_a_new_version():
    message = {"version": 2, "id": "1", "store": "s", "commit": "c", "timestamp": 0, "head": True, "new": 1}
    assert isinstance(decode("memstream.s.checkpoint", json.dumps(message).encode()), Checkpoint)
    with pytest.raises(BrokerError, match=r"version 3.*Upgrade"):
        decode("memstream.s.checkpoint", json.dumps(message | {"version": 3}).encode())


def test_tail_shows_recent_events_and_follows(user):
    for number in range(5):
        user.write(f"old/{number}.md", "text")
    user.sync()
    shown = user.run("tail", "--no-follow", "-n", 2).stdout.splitlines()
    assert [line.split()[4] for line in shown] == ["old/3.md", "old/4.md"]
    tail = user.start("tail", "--json", "-n", 1, "--op", "create")
    assert json.loads(tail.stdout.readline())["path"] == "old/4.md"
    user.write("old/4.md", "an update")
    user.write("new.md", "live")
    assert json.loads(tail.stdout.readline())["content"] == "live"


def test_turning_private_withdraws_a_deleted_namesake_and_an_edited_rename(user):
    user.write("again.md", "deleted secret")
    user.write("old.md", "renamed secret\nsecond line\n")
    user.sync()
    user.memory.delete("again.md", author=AGENT)
    (user.home.clone / "old.md").unlink()
    (user.home.clone / "new.md").write_text("renamed secret\nsecond line\nthird line\n")
    user.sync()
    assert [event.previous_path for event in user.events() if event.path == "new.md"] == ["old.md"]
    for path in ("again.md", "new.md", "never-public.md", "again.md"):
        user.write(path, PRIVATE + f"text {len(user.events())}")
        user.sync()
    assert [(event.path, event.withdrawn) for event in user.events()] == [
        (path, True) for path in ("again.md", "old.md", "new.md")
    ]
    assert "secret" not in everything(user)
    assert "never-public" not in everything(user)
