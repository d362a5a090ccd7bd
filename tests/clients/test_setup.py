import json
import shlex
import tomllib
from pathlib import Path

import pytest

from hub.clients.check import problems
from hub.clients.jsonc import JsonDocument
from hub.home import Home
from tests.harness import MEMSTREAM

FILES = {
    "claude-code": (".claude.json", "mcpServers"),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "windsurf": (".codeium/windsurf/mcp_config.json", "mcpServers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.json", "mcp"),
    "vscode": (".config/Code/User/mcp.json", "servers"),
}
JSON = """\
// My settings
{
    "theme": "dunkel 🌙", /* keep */
    "%s": {
        // "old": {"command": "old"},
        "other": {"url": "http://127.0.0.1:1/a//b", "limit": 1.50} // the other one
    },
    "last": [1, 2,],
}
"""
TOML = """\
# My settings
model = "o3"  # keep

[%s.other]
command = 'other'  # the other one

# About profiles
[profiles.fast]
model = "mini"
"""


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def parse(path):
    text = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else JsonDocument(text).data


def expected_entry(client):
    variables = {"MEMSTREAM_HOME": str(Home().root)}
    if client == "opencode":
        return {"type": "local", "command": [MEMSTREAM, "serve"], "environment": variables}
    typed = {"type": "stdio"} if client == "vscode" else {}
    return {**typed, "command": MEMSTREAM, "args": ["serve"], "env": variables}


@pytest.mark.parametrize("client", FILES)
def test_what_is_printed_is_what_is_written_and_removing_leaves_no_file(client, person, run):
    path, section = person / FILES[client][0], FILES[client][1]
    printed = run("setup", client)
    assert str(path) in printed.stderr and not path.exists()
    settings = (tomllib if client == "codex" else json).loads(printed.stdout)
    assert settings == {section: {"memstream": expected_entry(client)}}

    run("setup", client, "--write")
    assert (tomllib if client == "codex" else json).loads(path.read_text()) == settings
    assert {"name": client, "connected": True} in run("setup", "--json")["clients"]
    assert problems(Home()) == []

    run("setup", client, "--remove")
    assert not path.exists()
    assert "Nothing to change" in run("setup", client, "--remove").stdout


@pytest.mark.parametrize("saved_on_windows", [False, True])
@pytest.mark.parametrize("client", FILES)
def test_other_servers_and_comments_stay_and_removing_restores_every_byte(
    client, saved_on_windows, person, run
):
    name, section = FILES[client]
    original = (TOML if client == "codex" else JSON) % section
    if saved_on_windows:
        original = "\ufeff" + original.replace("\n", "\r\n")
    path = put(person / name, original)
    path.chmod(0o640)
    wanted = parse(path)
    wanted[section]["memstream"] = expected_entry(client)

    (saved,) = run("setup", client, "--write", "--json")["files"]
    written = path.read_bytes()
    assert parse(path) == wanted and path.stat().st_mode & 0o777 == 0o640
    assert Path(saved["backup"]).read_bytes() == original.encode()
    for comment in (b"My settings", b"keep", b"the other one"):
        assert comment in written
    assert written.count(b"\r\n") == written.count(b"\n") * saved_on_windows

    assert run("setup", client, "--write", "--json")["files"] == [{**saved, "changed": False, "backup": None}]
    assert path.read_bytes() == written
    run("setup", client, "--remove")
    assert path.read_bytes() == original.encode()


@pytest.mark.parametrize(
    ("client", "original"),
    [
        ("cursor", "{}"),
        ("cursor", '{"mcpServers": {}}\n'),
        ("cursor", '{"a":1}'),
        ("codex", 'model = "o3"'),
        ("codex", "# Only a comment\n"),
        ("codex", '\nmodel = "o3"  \n'),
        ("codex", 'mcp_servers = {other = {command = "x"}}\n'),
        ("codex", 'mcp_servers.other.command = "x"\nmodel = "o3"\n'),
        ("codex", '[mcp_servers]\nother = {command = "x"}\n\n[tui]\na = 1\n'),
        ("codex", '[mcp_servers.a]\ncommand = "x"\n\n[tui]\na = 1\n\n[mcp_servers.b]\ncommand = "y"\n'),
    ],
)
def test_every_way_to_lay_a_file_out(client, original, person, run):
    path, section = put(person / FILES[client][0], original), FILES[client][1]
    before = parse(path)
    run("setup", client, "--write")
    assert parse(path) == {
        **before,
        section: {**before.get(section, {}), "memstream": expected_entry(client)},
    }
    run("setup", client, "--remove")
    assert parse(path) == before and path.read_text().split() == original.split()
    assert path.read_text().endswith(original[-3:])


def test_an_old_entry_is_corrected_and_keeps_what_the_user_added(person, run, monkeypatch):
    monkeypatch.delenv("MEMSTREAM_HOME")
    path = put(
        person / ".codex/config.toml",
        '[mcp_servers.memstream]\ncommand = "/gone/memstream"\ntool_timeout_sec = 90  # slow disk\n\n'
        '[mcp_servers.memstream.env]\nA = "b"\nMEMSTREAM_HOME = "/old"\n\n# About the screen\n[tui]\na = 1\n',
    )
    (problem,) = problems(Home())
    assert "/gone/memstream" in problem["cause"] and "memstream setup codex --write" in problem["fix"]
    run("setup", "codex", "--write")
    entry = {"command": MEMSTREAM, "args": ["serve"], "tool_timeout_sec": 90, "env": {"A": "b"}}
    assert parse(path)["mcp_servers"]["memstream"] == entry and "# slow disk" in path.read_text()
    assert problems(Home()) == []
    assert "uses the home" in problems(Home(person / "another"))[0]["cause"]

    run("setup", "codex", "--write", "--url", "http://127.0.0.1:3005/mcp")
    assert parse(path)["mcp_servers"]["memstream"] == {
        "url": "http://127.0.0.1:3005/mcp",
        "bearer_token_env_var": "MEMSTREAM_TOKEN",
        "tool_timeout_sec": 90,
    }
    run("setup", "codex", "--remove")
    assert path.read_text().strip() == "# About the screen\n[tui]\na = 1"


@pytest.mark.parametrize(
    ("client", "fields", "variable"),
    [
        ("claude-code", {"type": "http", "url": ...}, "${MEMSTREAM_TOKEN}"),
        ("cursor", {"url": ...}, "${env:MEMSTREAM_TOKEN}"),
        ("windsurf", {"serverUrl": ...}, "${env:MEMSTREAM_TOKEN}"),
        ("gemini", {"httpUrl": ...}, "$MEMSTREAM_TOKEN"),
        ("opencode", {"type": "remote", "url": ...}, "{env:MEMSTREAM_TOKEN}"),
        ("vscode", {"type": "http", "url": ...}, "${env:MEMSTREAM_TOKEN}"),
    ],
)
def test_switching_between_a_remote_and_a_local_entry(client, fields, variable, person, run):
    path, section, url = person / FILES[client][0], FILES[client][1], "http://127.0.0.1:3005/mcp"
    run("setup", client, "--write")
    run("setup", client, "--write", "--url", url)
    wanted = {key: url if value is ... else value for key, value in fields.items()}
    assert parse(path)[section]["memstream"] == {**wanted, "headers": {"Authorization": f"Bearer {variable}"}}
    run("setup", client, "--write")
    assert parse(path)[section]["memstream"] == expected_entry(client)


@pytest.mark.parametrize(
    ("client", "name"), [("claude-code", ".claude/settings.json"), ("codex", ".codex/hooks.json")]
)
def test_hooks_are_added_once_beside_the_users_own(client, name, person, run, monkeypatch):
    monkeypatch.setenv("MEMSTREAM_HOME", home := str(person / "it's my $HOME"))
    theirs = {"hooks": [{"type": "command", "command": "echo memstream hook"}]}
    path = put(person / name, original := json.dumps({"hooks": {"SessionStart": [theirs]}}, indent=2))

    def commands():
        return {
            event: [shlex.split(handler["command"]) for group in groups for handler in group["hooks"]]
            for event, groups in json.loads(path.read_text())["hooks"].items()
        }

    for _ in range(2):
        run("setup", client, "--hooks", "--write")
    context = {
        "SessionStart": [["echo", "memstream", "hook"], [MEMSTREAM, "hook", "start", "--home", home]],
        "UserPromptSubmit": [[MEMSTREAM, "hook", "prompt", "--home", home]],
    }
    assert commands() == context
    run("setup", client, "--capture", "--write")
    run("setup", client, "--write")
    assert {event: len(words) for event, words in commands().items()} == {
        "SessionStart": 2,
        "UserPromptSubmit": 1,
        "PostToolUse": 1,
        "Stop": 1,
    }
    path.write_text(path.read_text().replace(MEMSTREAM, "/gone/memstream"))
    assert [problem["fix"] for problem in problems(Home())] == [
        f"Run `memstream setup {client} --write --capture`."
    ]
    run("setup", client, "--capture", "--remove")
    assert commands() == context and (person / FILES[client][0]).exists()
    run("setup", client, "--remove")
    assert path.read_text() == original


@pytest.mark.parametrize(
    "broken", ['{"hooks": ', "[]", "null", '{"hooks": []}', '{"hooks": {"SessionStart": 1}}', "[" * 9999]
)
def test_one_broken_file_stops_every_write(broken, person, run):
    path = put(person / ".claude/settings.json", broken)
    assert str(path) in run("setup", "claude-code", "--hooks", "--write", status=1).stderr
    assert path.read_text() == broken and not (person / ".claude.json").exists()


def test_project_settings_links_and_other_files(person, run):
    put(Path(".mcp.json"), '{"mcpServers": {"other": {"env": {"KEY": "secret"}}}}')
    server, hooks = run("setup", "Claude Code", "--project", "--hooks", "--write", "--json")["files"]
    assert Path(server["backup"]).is_relative_to(Home().root) and not (person / ".claude.json").exists()
    assert hooks["path"] == str(Path.cwd() / ".claude/settings.local.json")

    real = put(person / "dotfiles/mcp.json", "")
    (link := person / "link.json").symlink_to(real)
    run("setup", "generic", "--file", link, "--write")
    assert link.is_symlink() and parse(real) == {"mcpServers": {"memstream": expected_entry("generic")}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cursr"], "Did you mean `cursor`?"),
        (["cursor", "--hooks"], "claude-code and codex"),
        (["generic", "--write"], "--file"),
        (["open-webui", "--write"], "no settings file"),
        (["claude-desktop", "--project"], "--project"),
        (["claude-desktop", "--url", "http://127.0.0.1:1"], "only local"),
        (["cursor", "--url", "localhost:3005"], "not an HTTP address"),
    ],
)
def test_what_cannot_be_done_says_what_can(arguments, message, run):
    assert message in run("setup", *arguments, status=1).stderr


def test_open_webui_gets_the_fields_of_its_form(run):
    assert "http://127.0.0.1:3005/mcp" in run("setup", "open-webui").stdout
