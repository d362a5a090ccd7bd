import json

import pytest
from click.testing import CliRunner

from hub.cli.main import cli
from tests.harness import PRIVATE


def run(*arguments, input=None, status=0):
    result = CliRunner().invoke(cli, arguments, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_notes_go_through_pipes_unchanged(user):
    text = "\ufeff---\r\ntags: [é]\r\n---\r\n東京\r\n"
    run("update", "a.md", "--message", "Why", input=text.encode())
    assert run("get", "a.md").stdout_bytes == text.encode()
    assert run("get", "a.md", "--no-frontmatter").stdout_bytes == "東京\r\n".encode()
    assert user.json("get", "a.md")["frontmatter"] == {"tags": ["é"]}
    assert user.json("get", "none.md", status=1)["error"].startswith("File not found")
    run("update", "a.md", "--sha", "stale", input="other", status=2)
    assert "is empty" in run("update", "a.md", input="", status=1).stderr
    assert "not UTF-8" in run("update", "a.md", input="é".encode("latin-1"), status=1).stderr
    assert user.git("log", "-1", "--format=%s") == "Why"


def test_restore_looks_past_a_move(user):
    for text in ("one", "two"):
        user.write("a.md", text)
    run("mv", "a.md", "b.md")
    run("restore", "b.md")
    assert user.synced() == {"b.md": "one"}


def test_mistakes_are_named(user):
    assert "--bogus" in user.json("list", "--bogus", status=2)["error"]
    assert "Did you mean `decision`?" in run("list", "--type", "decisions").stdout
    user.configure(search={"hybird": False}, ask={"provider": "opnai"})
    assert [problem["fix"] for problem in user.status().problems] == [
        "Did you mean `hybrid`?",
        "Did you mean `openai`?",
    ]


def test_log_diff_mv_rm_and_restore(user):
    first = user.write("a.md", "one\n", message="With \x1b[31m in it").commit
    user.write("a.md", "two\n")
    assert "-one\n+two" in run("diff", "a.md").stdout
    assert "+one" in run("diff", first[:8]).stdout
    run("mv", "a.md", "folder/")
    run("rm", "folder/a.md")
    run("restore", "folder/a.md")
    assert user.synced() == {"folder/a.md": "two\n"}
    run("restore", "folder/a.md", first)
    assert user.synced() == {"folder/a.md": "one\n"}
    changes = json.loads(run("log", "folder/a.md", "--json").stdout)
    assert [change["origin"] for change in changes] == ["cli"] * 4 + ["agent"] * 2
    assert "With \ufffd[31m" in run("log").stdout


def test_prune_asks_first(user):
    user.write("old.md", "---\nupdated: 2020-01-01\nttl: 90d\n---\n")
    user.write("dated.md", "---\nttl: 2020-06-30\n---\n")
    user.write("fresh.md", "---\ntopic: t\nttl: 90d\n---\n")
    run("prune", input="n\n", status=1)
    run("prune", "--dry-run")
    assert len(user.synced()) == 3
    run("prune", input="y\n")
    assert list(user.synced()) == ["fresh.md"]


@pytest.mark.parametrize("prefix", ["", PRIVATE])
def test_migrate_splits_at_headings_and_keeps_the_original(user, prefix):
    text = f"{prefix}# Memory\nIntro\n\n## Atlas: phase 2\nOne\n```\n## not a heading\n```\n"
    text += "## Atlas: phase 2\nTwo\n## 東京\n"
    user.write("MEMORY.md", text)
    user.write("context/general.md", "already here")
    planned = json.loads(run("migrate", "--dry-run", "--json").stdout)["created"]
    assert user.memory.get("MEMORY.md")
    run("migrate")
    notes = [user.memory.get(path) for path in planned]
    assert [(note.path, note.topic, note.body) for note in notes] == [
        ("context/general-2.md", "general", "# Memory\nIntro\n"),
        ("context/atlas-phase-2.md", "Atlas: phase 2", "One\n```\n## not a heading\n```\n"),
        ("context/atlas-phase-2-2.md", "Atlas: phase 2", "Two\n"),
        ("context/東京.md", "東京", "\n"),
    ]
    assert {note.private for note in notes} == {bool(prefix)}
    assert (user.home.clone / "legacy" / "MEMORY.md").read_text() == text
    assert "no MEMORY.md" in run("migrate", status=1).stderr


def test_migrated_notes_keep_their_project_and_expiry(user):
    user.write("MEMORY.md", "---\nproject: shop\nttl: 90d\n---\n## Plans\nText\n")
    run("migrate")
    assert [(note.field("project"), note.field("ttl")) for note in user.memory.notes()] == [("shop", "90d")]


def test_validate_reports_errors_and_warnings(user):
    user.write("good.md", "---\ntopic: t\ncreated: 2020-01-01\nttl: 2020-01-02\n---\n")
    assert "0 errors, 1 warning" in run("validate").stdout
    user.write("bad.md", "---\ntopic: t\ntags: one\nsync: maybe\n---\n")
    findings = json.loads(run("validate", "--json", status=1).stdout)["findings"]
    fields = [finding["message"].split("`")[1] for finding in findings if finding["path"] == "bad.md"]
    assert fields == ["created", "tags", "sync"]


def test_the_shell_completes_commands_and_paths(user):
    user.write("projects/atlas.md", "text")
    assert "_MEMSTREAM_COMPLETE" in run("completion", "bash").stdout
    for words, expected in [("memstream val", "validate"), ("memstream get pro", "projects/atlas.md")]:
        position = str(words.count(" "))
        user.extra_environment = {
            "_MEMSTREAM_COMPLETE": "bash_complete",
            "COMP_WORDS": words,
            "COMP_CWORD": position,
        }
        assert user.run().stdout == f"plain,{expected}\n"


def test_every_command_has_help():
    for name in cli.list_commands(None):
        assert run(name, "--help").stdout.startswith("Usage:")
