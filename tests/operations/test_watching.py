"""What an operator sees: status, tail, the log and the published schemas."""

import hashlib
import json
import logging
import signal
from pathlib import Path

import jsonschema
import pytest
from pydantic import ValidationError

from hub.daemon import logs
from hub.daemon.alarm import needs_attention
from hub.daemon.report import open_stream
from hub.errors import describe
from hub.home import Home
from hub.stream import schema
from hub.stream.event import Event
from tests.harness import PRIVATE, free_port

DOCS = Path(__file__).parents[2] / "docs"


def test_a_stuck_sink_shows_in_check_watch_and_the_log_until_it_is_mended(user, receiver):
    user.configure(
        sinks={"hook": receiver.table(url=f"{receiver.url}/in-the-url", headers={"X-Key": "in-a-header"})}
    )
    user.sync()
    assert user.run("status", "--check").stdout == ""
    watching = user.start("status", "--watch", "--json")
    reports = map(json.loads, watching.stdout)
    assert next(reports)["ok"]

    receiver.answer = lambda request: 401
    user.write("a.md", "Words of a note.\n")
    assert next(report for report in reports if report["problems"])["sinks"][0]["state"] == "blocked"
    assert "answered 401" in user.run("status", "--check", status=1).stdout

    receiver.answer = lambda request: 200
    user.sync()
    assert next(report for report in reports if report["ok"])
    watching.send_signal(signal.SIGINT)
    assert watching.wait() == 0

    log = user.home.log.read_text()
    about = [
        line
        for line in map(json.loads, log.splitlines())
        if line.get("event_id") == receiver.accepted[0]["id"]
    ]
    assert [(line["level"], line["sink"]) for line in about] == [("warning", "hook"), ("info", "hook")]
    assert not any(text in log for text in ("Words of", "in-the-url", "in-a-header"))

    under_way = user.status()
    under_way.behind, under_way.sinks[0].lag_seconds = ["sink hook"], 30
    assert (needs_attention(under_way, 60), needs_attention(under_way, 20)) == (False, True)
    under_way.stream = None  # No hub works on it.
    assert needs_attention(under_way, 60)


def test_status_makes_no_store_on_a_machine_that_only_runs_sinks(user):
    user.home.env.write_text(f"MEMSTREAM_NATS_URL=nats://127.0.0.1:{free_port()}\n")
    assert "memstream sink list" in user.run("status", status=1).stderr
    assert not user.home.clone.exists()


def test_tail_filters_and_misses_nothing_while_its_hub_is_down(user):
    user.write("work/a.md", "---\ntags: [x]\n---\nOne.\n")
    user.write("play/b.md", "Two.\n", message="Clear \x1b[2J")
    user.write("work/diary.md", PRIVATE)
    tail = user.start("tail", "--path", "work/**", "--origin", "agent", "--json")
    assert json.loads(tail.stdout.readline())["path"] == "work/a.md"

    user.down()
    assert "Waiting to connect again" in tail.stdout.readline()
    for path in ("work/c.md", "play/d.md", "work/e.md"):
        user.write(path, "Three.\n")
    user.sync()
    assert [json.loads(tail.stdout.readline())["path"] for _ in "ce"] == ["work/c.md", "work/e.md"]

    text = user.run("tail", "--no-follow", "-n", 2, "--path", "play", "--author", "Test Agent").stdout
    assert [line.split()[4] for line in text.splitlines()] == ["play/b.md", "play/d.md"]
    assert "\x1b" not in text
    assert user.run("tail", "--no-follow", "--tag", "x", "--op", "delete").stdout == ""


def test_the_documents_are_current_and_describe_what_is_published(user):
    for name, made in (("event.schema.json", schema.event_schema()), ("asyncapi.json", schema.asyncapi())):
        assert json.loads((DOCS / name).read_text()) == made, "run `make docs`"
    user.write("é.md", "One.\n")
    user.write("é.md", PRIVATE)
    user.write("b.md", "---\ntopic: B\ntags: [x]\n---\nTwo.\n")
    user.sync()

    async def read():
        async with open_stream(user.home) as stream:
            numbers = [number async for number, _ in stream.scan()]
            return stream.layout.store, [await stream.js.get_msg(stream.layout.stream, n) for n in numbers]

    store, messages = user.wait(read())
    channels = schema.asyncapi()["channels"]
    for message in messages:
        payload, channel = json.loads(message.data), channels[message.subject.split(".")[2]]
        (described,) = channel["messages"].values()
        file = hashlib.sha256(payload.get("path", "").encode()).hexdigest()[:24]
        assert message.subject == channel["address"].format(store=store, file=file)
        jsonschema.validate(payload, described["payload"])
        jsonschema.validate(dict(message.headers), described["headers"])
        assert payload.keys() == described["payload"]["properties"].keys()
    assert {"file", "checkpoint"} <= {message.subject.split(".")[2] for message in messages}


@pytest.fixture
def logger(monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 2000)
    logger = logging.getLogger("hub")
    for changed in (logger, logging.getLogger()):
        monkeypatch.setattr(changed, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    Home().create()
    logs.start_logging(Home(), to_terminal=False)
    yield logger
    logger.handlers[0].close()
    logger.setLevel(logging.NOTSET)


def test_the_log_rotates_and_hides_what_an_error_quotes(logger):
    home = Home()
    home.env.write_text("N8N_SECRET=plain-words-here\n")
    for _ in range(200):
        logger.info("Filler")
    with pytest.raises(ValidationError) as invalid:
        Event.model_validate({"content": "Dear diary"})
    logger.warning("plain-words-here\nnats://letmein@host ghp_%s %s", "a1B2" * 9, describe(invalid.value))
    files = sorted(home.root.glob("hub.log*"))
    assert [file.name for file in files] == ["hub.log", "hub.log.1", "hub.log.2", "hub.log.3"]
    assert all(file.stat().st_size <= 2000 for file in files)
    message = json.loads(home.log.read_text().splitlines()[-1])["message"]
    assert message.startswith("***\nnats://***@host [REDACTED:GitHub-token] ValidationError")
    assert "diary" not in message
