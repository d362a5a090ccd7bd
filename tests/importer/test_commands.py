import json
import signal
from pathlib import Path

from hub.importer.importer import BATCH_NOTES
from tests.harness import PRIVATE, eventually
from tests.sources.stores import counts, line, run_import, write_store


def test_import_reports_every_record_and_a_bad_one_sets_the_status(user):
    lines = line("a", "Good."), "{", line("b", "Gone.", deletedAt="2026-08-01")
    file = write_store(Path.home() / ".pathmark" / "memory", *lines)
    before = file.read_bytes(), sorted(file.parent.iterdir())
    result = user.json("import", "pathmark", "--dry-run", status=1)
    assert (result["records"], result["created"], result["left_out"], result["bad"]) == (3, 1, 1, 1)
    assert result["left_out_records"] == [{"where": "line 3", "why": "deleted", "id": "b", "path": ""}]
    assert user.memory.notes() == []

    output = user.run("import", "pathmark", status=1).stdout
    assert "line 2  It is not valid JSON." in output
    assert "3 records: 1 created, 0 updated, 0 unchanged, 0 deleted, 1 left out, 1 bad." in output
    assert (file.read_bytes(), sorted(file.parent.iterdir())) == before
    assert (
        "Cannot read" in user.run("import", "pathmark", file.with_name("typo"), "--follow", status=1).stderr
    )


def test_names_are_utf8_in_any_locale(user, tmp_path):
    user.extra_environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    user.run("import", "pathmark", write_store(tmp_path / "store", line("a", "Café")))
    assert [file.name[:5] for file in user.home.clone.glob("pathmark/*/*.md")] == ["café-"]


def test_follow_runs_until_it_is_interrupted(user, tmp_path):
    file = write_store(tmp_path / "store", line("a", "One."))
    process = user.start("import", "pathmark", file, "--follow", "--json")
    assert json.loads(process.stdout.readline())["created"] == 1
    write_store(file.parent, line("a", "Two."))
    assert json.loads(process.stdout.readline())["updated"] == 1
    assert [source.state for source in user.status().sources] == ["following"]
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    assert user.status().sources == []


def test_a_folder_export_keeps_bytes_holds_back_private_notes_and_overwrites_nothing(user, tmp_path):
    user.write("a/windows.md", "\ufeffOne.\r\n")
    user.write("diary.md", PRIVATE)
    result = user.json("export", "markdown", tmp_path / "out")
    assert (result["notes"], result["private_left_out"]) == (1, 1)
    assert [file.read_bytes() for file in (tmp_path / "out").rglob("*.md")] == ["\ufeffOne.\r\n".encode()]
    assert "already exists" in user.run("export", "markdown", tmp_path / "out", status=1).stderr


def test_a_pathmark_export_gives_back_what_came_in_and_reads_as_a_store(user, make_user, tmp_path):
    original = line(
        "a", "One\u2028line.", kind="conclusion", tags=["project:shop"], expiresAt="2099-01-01T08:00:00.000Z"
    )
    run_import(user.memory, "pathmark", path=write_store(tmp_path / "store", original))
    user.write(
        "b.md", "---\ntopic: Database\ntype: decision\nproject: example.org/me/My Shop\n---\nUse SQLite.\n"
    )
    user.write("old.md", "---\nsuperseded_by: b.md\n---\nUse files.\n")
    user.write("diary.md", f"{PRIVATE}Dear diary.\n")
    user.write("empty.md", "")
    user.run("export", "pathmark", tmp_path / "out.jsonl", "--private")
    rows = {row["source"]: row for row in map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())}
    assert rows["mcp"] == json.loads(original)
    decision = rows["memstream:b.md"]
    assert (decision["kind"], decision["text"]) == ("conclusion", "Database\n\nUse SQLite.")
    assert decision["tags"] == ["decision", "project:my-shop"]
    assert rows["memstream:old.md"]["supersededBy"] == decision["id"]

    other = make_user("other").memory
    assert counts(run_import(other, "pathmark", path=tmp_path / "out.jsonl")) == {"created": 4, "left_out": 1}
    assert [note.body for note in other.notes() if note.private] == ["Dear diary.\n"]


def test_a_large_import_that_is_killed_resumes_and_ends_sound_and_searchable(user, tmp_path):
    count = 2 * BATCH_NOTES + 7
    file = write_store(tmp_path / "store", *(line(f"id{n}", f"Fact zq{n}x é.") for n in range(count)))
    process = user.start("import", "pathmark", file)
    eventually(lambda: any(user.home.clone.glob("pathmark/*/*.md")))
    process.kill()
    process.wait()
    result = user.json("import", "pathmark", file)
    assert result["created"] + result["unchanged"] == count
    assert user.git("status", "--porcelain") == ""
    user.git("fsck", "--strict")
    assert user.memory.index.catch_up() == count
    assert f"zq{count - 1}x é" in user.memory.search(f"zq{count - 1}x").hits[0].snippet


def test_the_example_source_works_once_it_is_installed(user, tmp_path):
    (package := tmp_path / "todos-1.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: todos\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[memstream.sources]\ntodos = todo_source:Todos\n")
    user.extra_environment = {"PYTHONPATH": f"{tmp_path}:{Path(__file__).parents[2] / 'docs/examples'}"}
    (tmp_path / "todo.txt").write_text("Renew the domain\nx Pay the invoice\n")
    user.configure(sources={"mine": {"type": "todos", "path": str(tmp_path / "todo.txt")}})
    assert user.json("import", "source", "mine")["left_out"] == 1
    assert [(note.topic, note.field("type")) for note in user.memory.notes()] == [
        ("Renew the domain", "todo")
    ]


def test_notes_that_are_committed_but_not_yet_staged_are_not_taken_for_hand_edits(user, tmp_path):
    before = user.memory.store.head()
    file = write_store(tmp_path / "store", line("one", "A fact."), line("two", "Another."))
    user.run("import", "pathmark", file)
    user.git("read-tree", str(before))  # As a writer leaves it that is killed right after its commit.
    user.memory.store.staging.mark_behind(before)
    result = user.json("import", "pathmark", file)
    assert (result["unchanged"], result["left_out"]) == (2, 0)
    assert user.git("status", "--porcelain") == ""
