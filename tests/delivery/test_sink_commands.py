import os
import pty
import subprocess
import tomllib
from pathlib import Path

import pytest

from hub.config import read_env_file, save_variable
from hub.delivery.registry import load_file
from hub.errors import InvalidInput
from tests.harness import MEMSTREAM, PRIVATE, eventually

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def tables(user):
    return tomllib.loads(user.home.config.read_text()).get("sinks", {})


def files(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*.md")}


def test_a_sink_is_added_with_its_secrets_apart_and_removed_without_a_trace(user, receiver):
    user.write("old.md", "history")
    user.home.config.write_bytes(b"\xef\xbb\xbf# Mine.\r\nidle_seconds = 200\r\n")
    add = ("sink", "add", "webhook", "--name", "n8n")
    assert "--url" in user.run(*add, status=2).stderr
    user.run(
        *add, "--headers", r"Authorization=Bearer it's\me", "--exclude", "x/**", input=f"{receiver.url}\r\n"
    )
    assert tables(user)["n8n"] == {
        "type": "webhook",
        "url": "${SINK_N8N_URL}",
        "headers": {"Authorization": "${SINK_N8N_HEADERS_AUTHORIZATION}"},
        "exclude": ["x/**"],
    }
    assert "# Mine." in user.home.config.read_text()
    assert user.home.env.stat().st_mode & 0o777 == 0o600
    user.write("new.md", "news")
    user.sync()
    assert receiver.contents() == ["news"]
    assert receiver.requests[0].headers["authorization"] == r"Bearer it's\me"
    assert "--replace" in user.run(*add, "--url", receiver.url, status=1).stderr

    user.run("sink", "remove", "n8n")
    assert not tables(user)
    assert not read_env_file(user.home.env)
    assert not user.status().sinks
    user.write("between.md", "for nobody")
    user.extra_environment["FROM_SHELL"] = receiver.url
    user.run(*add, "--url", "${FROM_SHELL}")
    user.write("last.md", "last")
    user.sync()
    assert receiver.contents() == ["news", "last"]


def test_add_asks_a_person_without_showing_the_secret_and_checks_the_target(user, notion):
    add = ("sink", "add", "notion", "--base-url", notion.url, "--requests-per-minute", "60000")
    refused = user.run(*add, "--token", "ntn_wrong", "--page", notion.root.url, status=1).stderr
    assert "401" in refused
    assert "ntn_wrong" not in refused
    assert not user.home.config.exists()

    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(
        [MEMSTREAM, *add], env=user.environment, start_new_session=True, **streams
    ) as process:
        shown = ""
        for question, answer in (
            ("token:", notion.token),
            ("page:", notion.root.url),
            ("[single]:", "multi"),
        ):
            while question not in shown:
                shown += os.read(screen, 4096).decode()
            os.write(screen, f"{answer}\n".encode())
    os.close(screen)
    os.close(terminal)
    assert process.returncode == 0
    assert notion.token not in shown + user.home.config.read_text()
    assert tables(user)["notion"]["mode"] == "multi"
    assert user.json("sink", "test", "notion")["checked"]
    notion.root.trashed = True
    assert "trash" in user.run("sink", "test", "notion", status=1).stderr


def test_the_tutorials_sinks_run_on_a_machine_with_only_the_brokers_address(nats_server, make_user, tmp_path):
    user, elsewhere, copy = make_user(), make_user("elsewhere"), tmp_path / "copy"
    save_variable(user.home, "MEMSTREAM_NATS_URL", nats_server.url)
    elsewhere.extra_environment["MEMSTREAM_NATS_URL"] = nats_server.url
    user.write("a.md", "one")
    user.write("b/c.md", "confidential")
    first = user.git("rev-parse", "HEAD")
    user.sync()
    mirror = elsewhere.start("sink", "run", EXAMPLES / "folder_sink.py", "--folder", copy)
    elsewhere.start("sink", "run", EXAMPLES / "log_sink.py", "--file", tmp_path / "log", "--longest", 5)
    eventually(lambda: [sink.caught_up for sink in user.status().sinks] == [True, True])
    assert files(copy) == user.synced()

    user.write("a.md", "two")
    user.write("b/c.md", PRIVATE + "confidential")
    user.write("long.md", "too long")
    user.sync()
    assert files(copy) == {"a.md": "two", "long.md": "too long"}
    assert [(letter["sink"], letter["path"]) for letter in user.json("dlq", "list")] == [
        ("log_sink", "long.md")
    ]
    assert "update a.md" in (tmp_path / "log").read_text()
    assert "full path" in user.run("replay", "folder_sink", "--to", "then", status=1).stderr
    user.run("replay", "folder_sink", "--to", tmp_path / "then", "--at", first)
    assert files(tmp_path / "then") == {"a.md": "one"}
    assert [sink["type"] for sink in elsewhere.json("sink", "list")] == ["Folder", "Log"]

    taken = elsewhere.run("sink", "run", EXAMPLES / "folder_sink.py", "--folder", tmp_path, status=1)
    assert "another target" in taken.stderr
    assert "still runs" in user.run("sink", "remove", "folder_sink", status=1).stderr
    mirror.terminate()
    assert mirror.wait(30) == 0
    assert user.sink("folder_sink").state == "stopped"
    user.run("sink", "remove", "folder_sink")
    assert [sink.name for sink in user.status().sinks] == ["log_sink"]
    assert not user.home.config.exists()
    assert not elsewhere.home.clone.exists()


def test_a_configured_sink_moves_to_its_own_process_and_back(user, receiver):
    user.configure(sinks={"hook": receiver.table()})
    user.sync()
    process = user.start("sink", "run", "hook")
    eventually(lambda: user.sink("hook").dedicated)
    user.write("a.md", "one")
    user.sync()
    process.terminate()
    assert "delivered an event" in process.communicate(timeout=30)[0]
    user.write("a.md", "two")
    assert not user.sync().sinks[0].dedicated
    assert receiver.contents() == ["one", "two"]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("x = 1\n1 / 0\n", "at line 2"),
        ("def broken(:\n", "SyntaxError"),
        ("from hub.sink import Feed\nclass Idle(Feed): pass\n", "has no sink"),
        (
            "from hub.sink import Feed\nclass A(Feed):\n def deliver(s, e): pass\nclass B(A): pass\n",
            "mine.py:A",
        ),
    ],
)
def test_a_file_that_is_no_sink_is_explained(tmp_path, monkeypatch, source, complaint):
    monkeypatch.syspath_prepend(tmp_path)  # So that sys.path is put back.
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InvalidInput, match=complaint):
        load_file(tmp_path / "mine.py", None)


def test_the_tutorial_shows_the_files_that_are_tested():
    tutorial = (EXAMPLES.parent / "writing-a-sink.md").read_text()
    for name in ("folder_sink.py", "log_sink.py", "test_folder_sink.py"):
        source = (EXAMPLES / name).read_text()
        assert source in tutorial
        assert len(source.splitlines()) <= 20
