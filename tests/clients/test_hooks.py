import io
import json
import os
import subprocess
from pathlib import Path

import pytest

from hub.clients import shell
from hub.clients.check import problems
from hub.clients.hooks import EVENTS, respond
from hub.memory.remember import promote, remember
from hub.recall.listing import Filter
from tests.harness import AGENT, MEMSTREAM, eventually

TOKEN = "ghp_" + "a1B2" * 9
CLAUDE_SUCCESS = {"stdout": "RAW-OUTPUT", "stderr": "", "interrupted": False, "isImage": False}


def payload(event, **fields):
    common = {"session_id": "s/1", "transcript_path": None, "cwd": os.getcwd(), "permission_mode": "default"}
    return json.dumps({**common, "hook_event_name": EVENTS[event], **fields})


def context_of(output, event):
    """Codex fails a hook whose output has any other key."""
    if not output:
        return ""
    text = json.loads(output)["hookSpecificOutput"]["additionalContext"]
    assert json.loads(output) == {
        "hookSpecificOutput": {"hookEventName": EVENTS[event], "additionalContext": text}
    }
    return text


def hook(event, *flags, **fields):
    return context_of(respond([event, *flags], io.BytesIO(payload(event, **fields).encode())), event)


def bash(command, response=CLAUDE_SUCCESS, **fields):
    assert (
        hook("tool", tool_name="Bash", tool_input={"command": command}, tool_response=response, **fields)
        == ""
    )


def captured(user, type):
    notes = [user.memory.get(note.path) for note in user.memory.list(Filter(type=type)).notes]
    assert all(note.private and note.tags == ["captured"] for note in notes)
    return sorted(notes, key=lambda note: note.body)


def test_the_installed_commands_give_context_and_capture(user, run, person, monkeypatch):
    rule = remember(user.memory, "Never edit 生成 files.", type="constraint", project=".", author=AGENT)
    run("setup", "claude-code", "--capture", "--write")
    installed = json.loads((person / ".claude/settings.json").read_text())["hooks"]
    monkeypatch.delenv("MEMSTREAM_HOME")

    def fire(event, **fields):
        command = installed[EVENTS[event]][0]["hooks"][0]["command"]
        done = subprocess.run(
            command, shell=True, input=payload(event, **fields).encode(), capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return context_of(done.stdout, event)

    assert f"Never edit 生成 files. ({rule.path})" in eventually(lambda: fire("start", source="compact"))
    fire("prompt", prompt="Repair the login form")
    fire("tool", tool_name="Bash", tool_input={"command": "make check"}, tool_response=CLAUDE_SUCCESS)
    fire("stop", stop_hook_active=False, last_assistant_message="The login form now validates addresses.")
    eventually(lambda: captured(user, "task_summary") and captured(user, "verified_command"))
    assert not (person / ".memstream").exists()


def test_context_is_this_projects_and_a_prompt_gets_only_what_bears_on_it(user, tmp_path, monkeypatch):
    assert hook("start", source="startup") == ""
    for text, type, project in (
        ("Use tabs.", "preference", None),
        ("Invoices are rounded half to even.", "decision", "."),
        ("Invoices are ELSEWHERE, ok.", "constraint", str(tmp_path / "other/app")),
        ("The logo is ok in green.", "note", "."),
    ):
        remember(user.memory, text, type=type, project=project, author=AGENT)

    for source in ("startup", "resume", "clear", "compact"):
        text = hook("start", source=source)
        assert text.index("Use tabs") < text.index("half to even") and "ELSEWHERE" not in text
    text = hook("prompt", prompt="Why are invoices off by a cent? \ud83d\0" + " log" * 9000)
    assert "half to even" in text and not any(word in text for word in ("tabs", "logo", "ELSEWHERE"))
    assert (
        hook("prompt", prompt="OK!") == hook("prompt", prompt="zebras") == hook("prompt", prompt=None) == ""
    )
    assert hook("prompt", prompt="invoices", source="system") == ""

    monkeypatch.setenv("CLAUDE_PROJECT_DIR", os.getcwd())
    assert "half to even" in hook("prompt", prompt="invoices", cwd=f"{os.getcwd()}/src")
    monkeypatch.setenv("MEMSTREAM_HOOKS", "off")
    assert hook("start") == ""
    assert problems(user.home) == [] and not (user.home.state / "tasks").exists()


def test_context_fits_what_the_clients_accept(user):
    with user.memory.transaction() as transaction:
        for number in range(40):
            transaction.put(f"n{number}.md", "---\npinned: true\n---\n" + "规则 " * 900)
        transaction.commit("Fill", AGENT)
    assert 4000 < len(hook("start").encode()) < 8000


def test_a_task_in_claude_code_leaves_its_commands_and_one_summary(user):
    reply = (
        f"## Done\n\nFixed the rounding with {TOKEN}:\n```\nRAW-OUTPUT\n```\n- Added a test\n\nLATER-DETAIL"
    )
    for _ in range(2):
        hook("prompt", "--capture", prompt="Fix the rounding of invoices\n\n```\nRAW-OUTPUT\n```")
        for file in (f"{os.getcwd()}/src/bill.py", "/tmp/scratch.py"):
            hook("tool", tool_name="Edit", tool_input={"file_path": file, "new_string": "RAW-OUTPUT"})
        bash("DB_PASSWORD=hunter2 make test")
        bash("ls -la")
        bash("make slow", {**CLAUDE_SUCCESS, "interrupted": True})
        bash("make watch", {**CLAUDE_SUCCESS, "backgroundTaskId": "b1"})
        hook(
            "tool", hook_event_name="PostToolUseFailure", tool_name="Bash", tool_input={"command": "make bad"}
        )
        for again in (False, True):
            assert hook("stop", stop_hook_active=again, last_assistant_message=reply) == ""
    hook("stop", last_assistant_message="You're welcome!")
    hook("stop", last_assistant_message=None)

    (command,), (summary,) = captured(user, "verified_command"), captured(user, "task_summary")
    assert command.body == "DB_PASSWORD=[REDACTED:secret] make test\n"
    assert summary.body == (
        "Fixed the rounding with [REDACTED:GitHub-token]: - Added a test\n\nTask: Fix the rounding of invoices\n"
    )
    assert summary.fields["files"] == ["src/bill.py"]
    assert user.git("rev-list", "--count", "HEAD") == "3" and user.synced() == {}
    assert "make test" in hook("start")

    promote(user.memory, command.path, author=AGENT)
    bash("DB_PASSWORD=hunter2 make test")
    assert list(user.synced()) == [command.path] and problems(user.home) == []


def test_codex_does_not_say_whether_a_command_worked_so_its_log_must(user, tmp_path):
    log = tmp_path / "rollout.jsonl"
    items = [
        {"type": "CommandExecution", "id": call, "exit_code": code} for call, code in (("a", 0), ("b", 3))
    ]
    log.write_text("".join(json.dumps({"payload": {"item": item}}) + "\n" for item in items) + '{"exit_code"')
    for call, command in (("a", "cargo test"), ("b", "cargo bench"), ("c", "cargo doc")):
        bash(command, "RAW-OUTPUT\n", tool_use_id=call)
    bash("cargo build", "Exit code: 0\nWall time: 1 seconds\nOutput:\n")
    bash(
        "cargo run", "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 7\nOutput:\nExit code: 0\n"
    )
    hook(
        "tool", tool_name="apply_patch", tool_input={"command": "*** Begin Patch\n*** Update File: a.rs\n+x"}
    )
    hook("stop", transcript_path=str(log), last_assistant_message="Done.")
    assert [note.body for note in captured(user, "verified_command")] == ["cargo build\n", "cargo test\n"]
    assert captured(user, "task_summary")[0].fields["files"] == ["a.rs"]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("cd web && CI=1 npm test -- -t 'a|b' 2>&1", True),
        ("./test", True),
        ("cd web && git status", False),
        ("pytest | tail -5", False),
        ("make || true", False),
        ("make; ls", False),
        ("(make test); echo done", False),
        ("curl -f http://localhost/#/x | tail", False),
        ("python -c 'print(1)'", False),
        ("python <<EOF\nprint(1)\nEOF", False),
        ("make 'unclosed", False),
    ],
)
def test_only_a_command_whose_success_proves_something_is_kept(command, kept):
    assert shell.is_worth_keeping(command) == kept


@pytest.mark.parametrize(
    "command",
    [
        "API_KEY=% make",
        "PGPASSWORD='a %' psql",
        "SECRET_KEY_BASE=% rails s",
        "deploy --token %",
        "deploy --api-key=%",
        "curl -u me:% localhost",
        "curl -H 'X-Api-Key: %' localhost",
        "curl -H 'Authorization: Token %' localhost",
        "mysql -u root -p% shop",
        "docker login -u me -p %",
        "redis-cli -a % ping",
        "gh secret set API_KEY --body %",
        "sqlcmd -S db -P %",
        "DB_PW=% make",
        "openssl pkcs12 -in a.p12 -passin pass:%",
        "npm config set //registry.example.invalid/:_authToken %",
        "psql postgres://me:%@localhost/shop",
    ],
)
def test_a_secret_is_known_by_its_place_in_a_command(command):
    masked = shell.mask(command.replace("%", "hunter2"))
    assert "hunter2" not in masked and "[REDACTED:" in masked


@pytest.mark.parametrize(
    "command", ["TOKEN=$TOKEN make", "pytest -p no:xdist -k auth", "docker run -p 80:80 app"]
)
def test_what_is_no_secret_stays(command):
    assert shell.mask(command) == command


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        (["hook"], b""),
        (["hook", "prompt", "--stale=1", "-x", "--home"], b"\xff not JSON"),
        (["--stale", "hook", "unknown"], b"[1]"),
        (["hook", "tool"], b'{"tool_name": "Bash", "tool_input": 3, "cwd": []}'),
        (["hook", "start", "--home", "/dev/null/home"], b"{}"),
    ],
)
def test_nothing_makes_a_hook_fail(arguments, sent):
    done = subprocess.run([MEMSTREAM, *arguments], input=sent, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_locked_store_does_not_hold_the_client_and_the_work_is_done_later(user):
    sent = payload("tool", tool_name="Bash", tool_input={"command": "make"}, tool_response=CLAUDE_SUCCESS)
    with user.memory.store.lock():
        assert user.run("hook", "tool", input=sent).stdout == ""
        assert captured(user, "verified_command") == []
    assert eventually(lambda: captured(user, "verified_command"))


def test_a_failure_is_kept_for_the_doctor_until_the_hook_works_again(user):
    user.write("a.md", "Alpha")
    (head := Path(user.home.clone, ".git/HEAD")).rename(aside := head.with_name("aside"))
    assert hook("start") == ""
    (problem,) = problems(user.home)
    assert "`start` hook failed" in problem["cause"] and str(user.home.clone) in problem["cause"]
    aside.rename(head)
    assert "Alpha" in hook("start") and problems(user.home) == []
