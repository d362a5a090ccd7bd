import threading
from pathlib import Path

import pytest

from hub.delivery.failures import Blocked, Refused, Retry, http_failure
from hub.sink import Sink
from tests.fakes.receiver import Receiver
from tests.harness import AGENT, PRIVATE, eventually


@pytest.fixture
def hooked(user, receiver):
    user.configure(sinks={"hook": receiver.table(deletes=True)})
    return user


def refuse(*words):
    return lambda request: 422 if request.json["content"] in words else 200


def test_a_new_feed_starts_now_even_if_no_hub_runs_until_later(user, receiver):
    user.write("old.md", "history")
    user.configure(sinks={"hook": receiver.table()})
    user.write("new.md", "news")
    user.sync()
    assert receiver.contents() == ["news"]


def test_a_running_hub_follows_the_configuration(user, receiver):
    user.write("old.md", "history")
    user.sync()
    user.configure(sinks={"hook": receiver.table(urll="x")})
    status = user.json("sync", status=1)
    assert status["sinks"][0]["state"] == "misconfigured"
    assert "Did you mean `url`?" in status["problems"][0]["fix"]
    user.write("new.md", "news")
    user.configure(sinks={"hook": {"type": "webhook", "url": "${HOOK}"}})
    user.home.env.write_text(f"HOOK={receiver.url}\n")
    user.sync()
    assert receiver.contents() == ["news"]


def test_a_refused_event_is_parked_and_can_be_shown_retried_and_dropped(hooked, receiver):
    receiver.answer = refuse("bad", "worse")
    for text in ("bad", "good", "worse"):
        hooked.write(f"{text}.md", text)
    assert hooked.sync().sinks[0].dead_letters == 2
    bad, worse = hooked.json("dlq", "list")
    assert "422" in bad["cause"]
    assert hooked.json("dlq", "show", bad["id"][:8])["event"]["content"] == "bad"
    assert hooked.json("dlq", "retry", bad["id"], status=1)["cleared"] == 0
    receiver.answer = refuse()
    hooked.run("dlq", "drop", worse["id"])
    hooked.run("dlq", "retry", "--all")
    assert receiver.contents() == ["good", "bad"]
    assert hooked.status().ok


def test_retrying_a_dead_letter_never_puts_old_content_over_new(hooked, receiver):
    receiver.answer = refuse("old")
    hooked.write("a.md", "old")
    hooked.write("a.md", "new")
    hooked.sync()
    receiver.answer = refuse()
    assert hooked.json("dlq", "retry", "--all")["cleared"] == 1
    assert receiver.contents() == ["new"]


def test_a_blocked_sink_holds_its_place_and_says_how_to_go_on(hooked, receiver):
    receiver.answer = lambda _: 401
    hooked.write("a.md", "one")
    hooked.write("a.md", "two")
    status = hooked.json("sync", status=1)
    (sink,) = status["sinks"]
    assert (sink["state"], sink["backlog"], sink["dead_letters"], status["behind"]) == (
        "blocked",
        2,
        0,
        ["sink hook"],
    )
    assert "401" in sink["cause"]
    assert "memstream sync" in sink["fix"]
    receiver.answer = refuse()
    hooked.sync()
    assert receiver.contents() == ["one", "two"]


def test_five_refusals_in_a_row_block_and_skip_parks_the_fifth(hooked, receiver):
    receiver.answer = refuse("no")
    for number in range(5):
        hooked.write(f"{number}.md", "no")
    hooked.write("last.md", "yes")
    eventually(lambda: hooked.sink("hook").state == "blocked")
    assert hooked.sink("hook").dead_letters == 4
    hooked.run("sink", "skip", "hook")
    assert hooked.sync().sinks[0].dead_letters == 5
    assert receiver.contents() == ["yes"]


def test_retry_after_is_obeyed_even_when_woken(hooked, receiver):
    receiver.answer = lambda _: 200 if receiver.requests else (429, {"Retry-After": "2"})
    hooked.write("a.md", "one")
    eventually(lambda: receiver.requests)
    hooked.sync()
    refused, accepted = receiver.requests
    assert accepted.at - refused.at >= 2


def test_a_paused_sink_waits(hooked, receiver):
    hooked.sync()
    hooked.run("sink", "pause", "hook")
    hooked.write("a.md", "one")
    assert hooked.json("sync", status=1)["sinks"][0]["state"] == "paused"
    assert not receiver.requests
    hooked.run("sink", "resume", "hook")
    eventually(lambda: receiver.contents() == ["one"])


def test_text_that_turns_private_while_waiting_or_parked_is_never_sent(hooked, receiver):
    receiver.answer = lambda request: (
        400 if request.json["path"] == "parked.md" and request.json["content"] else 503
    )
    for path in ("parked.md", "held.md", "queued.md"):
        hooked.write(path, "secret")
    eventually(lambda: hooked.sink("hook").state == "retrying")
    for path in ("parked.md", "held.md", "queued.md"):
        hooked.write(path, PRIVATE + "secret")
    eventually(lambda: receiver.requests[-1].json["event"] == "memory_delete")
    receiver.answer = refuse()
    assert hooked.sync().sinks[0].dead_letters == 0
    assert [(payload["event"], payload["content"]) for payload in receiver.accepted] == [
        ("memory_delete", None)
    ] * 3


def test_a_hanging_sink_delays_no_other(user, receiver):
    release = threading.Event()
    with Receiver() as hanging:
        hanging.answer = lambda _: release.wait(60) and 200
        user.configure(sinks={"hanging": hanging.table(), "hook": receiver.table()})
        for number in range(20):
            user.write("a.md", str(number))
        eventually(lambda: len(receiver.accepted) == 20)
        assert not hanging.requests
        release.set()
        user.sync()
    assert hanging.contents() == receiver.contents() == [str(number) for number in range(20)]


def test_filters_choose_what_a_sink_gets(user, receiver):
    user.configure(sinks={"hook": receiver.table(include=["projects/**"], exclude=["draft*"], tags=["work"])})
    for path, tag in [
        ("projects/a/b.md", "Work"),
        ("projects/draft.md", "work"),
        ("projects/c.md", "x"),
        ("d.md", "work"),
    ]:
        user.write(path, f"---\ntags: [{tag}]\n---\n")
    user.sync()
    assert [payload["path"] for payload in receiver.accepted] == ["projects/a/b.md"]


@pytest.mark.parametrize("pattern", ["a/,b/", "{a,b}/**", "!a/"])
def test_a_pattern_that_would_exclude_nothing_is_refused(user, receiver, pattern):
    result = user.run("sink", "add", "webhook", "--url", receiver.url, "--exclude", pattern, status=1)
    assert "each pattern by itself" in result.stderr


def test_a_relative_path_is_another_target_in_another_folder(tmp_path, monkeypatch):
    class Folder(Sink):
        target_setting = "folder"
        folder: Path

    monkeypatch.chdir(tmp_path)
    assert Folder(folder="copy").target() == str(tmp_path / "copy")


def test_a_mirror_starts_from_the_current_state_and_coalesces(user, receiver):
    user.write("projects/p.md", "old")
    user.write("projects/p.md", "current")
    user.write("context/c.md", "first by folder")
    user.write("hidden.md", PRIVATE + "secret")
    user.configure(sinks={"whole": receiver.table(version=1)})
    user.sync()
    assert receiver.contents() == ["# C\n\nfirst by folder\n\n---\n\n# P\n\ncurrent"]
    receiver.answer = lambda _: 503
    for number in range(30):
        user.write("projects/p.md", f"edit {number}")
    user.memory.delete("context/c.md", author=AGENT)
    eventually(lambda: any(request.json["content"] == "# P\n\nedit 29" for request in receiver.requests))
    receiver.answer = refuse()
    user.sync()
    assert receiver.contents()[1:] == ["# P\n\nedit 29"]


def test_a_mirror_is_left_alone_by_a_restart_and_a_rebuild(user, receiver):
    import shutil

    user.configure(sinks={"whole": receiver.table(version=1)})
    for number in range(40):
        user.write(f"{number % 5}.md", str(number))
    user.sync()
    sent = len(receiver.requests)
    user.down()
    shutil.rmtree(user.home.nats)
    user.sync()
    assert len(receiver.requests) == sent
    user.write("0.md", PRIVATE + "35")
    user.sync()
    assert "35" not in receiver.contents()[-1]


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("projects/**", "projects/a/b.md", True),
        ("projects/", "projects/a.md", True),
        ("projects/*.md", "projects/a/b.md", False),
        ("*.md", "deep/a.md", True),
        ("**/todo.md", "todo.md", True),
        ("projects", "projects-old/a.md", False),
        ("a[1].md", "a[1].md", True),
        ("[Dd]iary/", "Diary/a.md", True),
        ("202[0-4]/", "2025/a.md", False),
    ],
)
def test_patterns(pattern, path, matches):
    assert Sink(include=[pattern]).selects(path, []) is matches
    assert Sink(exclude=[pattern]).selects(path, []) is not matches


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [(Retry, (408, 429, 500, 503)), (Blocked, (301, 401, 403, 404, 410)), (Refused, (400, 413, 422))],
)
def test_http_statuses_have_their_kinds(kind, statuses):
    assert {type(http_failure(status, "cause")) for status in statuses} == {kind}
