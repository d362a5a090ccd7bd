"""Sources in config.toml, as the hub runs them."""

from hub.cli.status_view import render
from tests.harness import eventually, free_port
from tests.sources.stores import line, write_store


def test_the_hub_follows_a_source_to_a_webhook_and_status_shows_it(user, receiver, tmp_path):
    store = write_store(tmp_path / "pathmark", line("a", "Ships on Monday."))
    user.configure(
        sinks={"hook": receiver.table()}, sources={"old": {"type": "pathmark", "path": str(store.parent)}}
    )
    assert "source old" in user.status().behind
    status = user.sync()
    assert "up to date, 1 note (pathmark)" in render(status)
    assert [(event["author"], event["origin"]) for event in receiver.accepted] == [("old", "import")]

    write_store(store.parent, line("a", "Ships on Friday."), "not json")
    status = user.sync()
    assert receiver.contents()[-1].endswith("Ships on Friday.\n")
    assert [(problem["where"], problem["cause"]) for problem in status.problems] == [
        ("source old", "line 2: It is not valid JSON.")
    ]

    store.unlink()
    assert user.status().sources[0].state == "failing"
    write_store(store.parent, line("a", "Ships on Friday."))
    assert user.sync().ok
    assert len(receiver.accepted) == 2

    user.down()
    assert user.status().sources[0].caught_up
    write_store(store.parent, line("a", "Ships today."))
    assert "source old" in user.status().behind


def test_sources_run_without_a_broker_and_follow_the_settings(user, tmp_path):
    (tmp_path / "vault").mkdir()
    (tmp_path / "vault" / "idea.md").write_text("An idea.\n")
    user.home.env.write_text(f"MEMSTREAM_NATS_URL=nats://127.0.0.1:{free_port()}\n")
    user.configure(sources={"vault": {"type": "markdown", "path": "${VAULT}"}, "typo": {"type": "pathmrak"}})
    user.start("up", "--port", 0)
    eventually(lambda: {source.state for source in user.status().sources} == {"misconfigured"})
    vault, typo = user.status().sources
    assert (vault.cause, typo.fix) == ("${VAULT} is not set.", "Did you mean `pathmark`?")

    user.home.env.write_text(f"{user.home.env.read_text()}VAULT={tmp_path / 'vault'}\n")
    assert eventually(lambda: user.memory.get("idea.md")).content == "An idea.\n"
