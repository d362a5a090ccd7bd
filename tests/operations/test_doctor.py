import json
from pathlib import Path

import pytest

from tests.fakes.git_server import GitServer
from tests.harness import free_port


@pytest.fixture(autouse=True)
def no_real_client(isolated, monkeypatch, tmp_path):
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def examine(user, status):
    return {check["part"]: check for check in user.json("doctor", status=status)["checks"]}


def faults(checks):
    return {part for part, check in checks.items() if check["state"] == "fault"}


def test_each_part_passes_and_then_each_fault_is_named_with_its_fix(user, receiver, tmp_path):
    vault, cursor = tmp_path / "vault", Path.home() / ".cursor" / "mcp.json"
    vault.mkdir()
    (Path.home() / ".claude.json").write_text('{"projects": {"/src/memstream": {}}}')
    with GitServer(tmp_path / "git") as server:
        user.home.env.touch(0o600)
        user.home.env.write_text(f"MEMSTREAM_GIT_TOKEN={server.token}\n")
        user.run("init", "--remote", server.url)
        user.run("setup", "cursor", "--write")
        sources = {"vault": {"type": "markdown", "path": str(vault)}}
        user.configure(
            sinks={"hook": receiver.table()}, sources=sources, ask={"provider": "command", "command": "cat"}
        )
        checks = examine(user, 0)
        passed = {part for part, check in checks.items() if check["state"] == "ok"}
        assert passed == {"config", "store", "remote", "broker", "sink hook", "source vault", "ask", "cursor"}
        assert receiver.requests == []
        assert (checks["model"]["state"], "not downloaded" in checks["model"]["detail"]) == ("note", True)

        vault.rmdir()
        user.home.env.write_text("MEMSTREAM_GIT_TOKEN=an-expired-token\n")
        user.home.env.chmod(0o644)
        cursor.write_text(json.dumps({"mcpServers": {"memstream": {"command": "/gone/memstream"}}}))
        sinks = {
            "hook": receiver.table(url=f"http://127.0.0.1:{free_port()}/in-the-url"),
            "bare": {"type": "slack"},
        }
        user.configure(sinks=sinks, sources=sources, ask={"provider": "command", "command": "/gone/model"})
        checks = examine(user, 1)
    assert faults(checks) == {"config", "remote", "sink hook", "sink bare", "source vault", "ask", "cursor"}
    assert all(checks[part]["fix"] for part in faults(checks))
    assert "refused the credentials" in checks["remote"]["detail"]
    assert not any(secret in str(checks) for secret in ("an-expired-token", "in-the-url"))


def test_a_damaged_store_a_missing_model_and_an_absent_broker(user):
    blob = user.write("a.md", "One.\n").sha
    user.memory.index.catch_up()
    user.configure(search={"model": "/gone/model"})
    (user.home.clone / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    user.extra_environment = {"MEMSTREAM_NATS_URL": f"nats://letmein@127.0.0.1:{free_port()}"}
    checks = examine(user, 1)
    assert faults(checks) == {"store", "model", "broker"}
    assert "damaged" in checks["store"]["detail"]
    assert "letmein" not in str(checks)
