import threading

import psycopg
import pytest
import yaml

from hub.errors import ConfigError
from hub.importer.follow import follow
from hub.source import SourceError
from tests.sources.nessie_schemas import SCHEMAS, TYPES, filled
from tests.sources.stores import by_id, counts, importer, run_import


@pytest.mark.parametrize("spelling", SCHEMAS)
def test_each_spelling_gives_the_same_notes_to_a_role_that_can_only_read(memory, database, spelling):
    owner, url = database(filled(spelling))
    _, (_, memories, *_), delete, restore = SCHEMAS[spelling]
    with psycopg.connect(url) as reader, pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.execute(f"DELETE FROM {memories}")

    assert counts(run_import(memory, "notnessie", url=url)) == {"created": 13}
    notes = by_id(memory)
    assert [notes[f"m{number}"].field("type") for number in range(10)] == ["note", *TYPES[1:]]
    fields = yaml.load(notes["m1"].content.split("---\n")[1], yaml.BaseLoader)
    assert fields.items() >= {
        "topic": "A decision", "tags": ["db"], "project": "/srv/work/api", "files": ["src/a.py"],
        "created": "2026-03-01T10:00:00.000Z", "updated": "2026-03-02T10:00:00.000Z", "pinned": "true",
        "confidence": "0.8", "severity": "high", "reviewer": "ops", "provenance": [{"kind": "session"}],
    }.items()  # fmt: skip
    assert notes["m1"].body == "Text of decision.\n"
    assert not any("0.123" in note.content or "'text':1" in note.content for note in memory.notes())

    commands = {note.field("project"): note for note in memory.notes() if note.topic == "make test"}
    work, play = commands["/srv/work/api"], commands["/srv/play/api"]
    assert (work.field("exit_code"), play.field("exit_code")) == ("0", "2")
    assert (work.body, work.updated) == ("```sh\nmake test\n```\n", "2026-03-03T10:00:00.000Z")
    assert work.path.split("/")[1] != play.path.split("/")[1]
    assert play.body.endswith("Its last run failed, with exit code 2.\n")
    task = notes["t1"]
    assert (task.topic, task.field("type"), task.fields["files"]) == (
        "Add login",
        "task_summary",
        ["src/login.py"],
    )
    assert all(
        part in task.body for part in ("Added a form.", "Outcome: success", "make lint", "- Rate limits")
    )

    head = memory.store.head()
    assert counts(run_import(memory, "notnessie", url=url)) == {"unchanged": 13}
    assert memory.store.head() == head
    owner.execute(f"UPDATE {memories} SET {delete}")
    assert counts(run_import(memory, "notnessie", url=url)) == {"deleted": 10, "unchanged": 3}
    owner.execute(f"UPDATE {memories} SET {restore}")
    assert counts(run_import(memory, "notnessie", url=url)) == {"created": 10, "unchanged": 3}
    assert by_id(memory)["m1"] == notes["m1"]


def test_the_command_prints_its_mapping_and_takes_one_project(user, database):
    _, url = database(filled("snake"))
    user.extra_environment["DATABASE_URL"] = url
    output = user.run(
        "import", "notnessie", "--project", "/srv/play/api", "--map", "memories.severity="
    ).stdout
    assert "text=content" in output
    assert "kept in frontmatter: severity, reviewer; not read: embedding, search" in output
    assert "2 records: 2 created" in output
    with pytest.raises(SourceError, match=r"Several projects .* /srv/play/api, /srv/work/api"):
        run_import(user.memory, "notnessie", url=url, project="api")


def test_an_unclear_column_stops_the_import_until_it_is_mapped(memory, database):
    _, url = database(
        """CREATE TABLE memories (id int, type text, body text, content text, shelved boolean, "sync; x" text, ttl text);
        INSERT INTO memories VALUES (1, 'todo', 'right', 'other', false, 'a', '2001-01-01'),
            (2, 'todo', 'gone', '', true, '', ''), (3, 'todo', ' ', '', false, '', '')"""
    )
    with pytest.raises(SourceError, match=r"body \(text\), content \(text\).*--map memories.text=COLUMN"):
        run_import(memory, "notnessie", url=url)
    with pytest.raises(SourceError, match=r"shelved \(bool\).*--map memories.deleted=COLUMN"):
        run_import(memory, "notnessie", url=url, map={"memories.text": "body"})
    with pytest.raises(SourceError, match="There is no column bdy"):
        run_import(memory, "notnessie", url=url, map={"memories.text": "bdy"})
    with pytest.raises(ConfigError, match="`txt` is not one of the fields"):
        run_import(memory, "notnessie", url=url, map={"memories.txt": "body"})
    assert memory.notes() == []

    summary = run_import(
        memory, "notnessie", url=url, map={"memories": {"text": "body", "deleted": "shelved"}}
    )
    assert counts(summary) == {"created": 1, "left_out": 1, "bad": 1}
    (note,) = memory.notes()
    assert (note.body, note.field("content"), note.field("sync__x")) == ("right\n", "other", "a")
    assert (note.expires, note.field("origin_ttl")) == (None, "2001-01-01")


def test_a_status_column_and_json_in_text_are_understood(memory, database):
    _, url = database("""
        CREATE TABLE memories (id text, type text, content text, tags text, status text);
        INSERT INTO memories VALUES ('1', 'decision', 'Kept', '["db", "sql"]', 'Active'),
            ('2', 'decision', 'Gone', NULL, 'deleted'), ('3', 'decision', 'Odd', NULL, 'limbo');
    """)
    url += "&schema=public" if "?" in url else "?schema=public"
    summary = run_import(memory, "notnessie", url=url, map={"memories.deleted": "status"})
    assert counts(summary) == {"created": 1, "left_out": 1, "bad": 1}
    assert [note.tags for note in memory.notes()] == [["db", "sql"]]


def test_it_reads_through_a_server_side_cursor_in_a_read_only_transaction(memory, database):
    _, url = database(
        """CREATE VIEW memories AS SELECT 1 AS id, 'todo' AS type,
        current_setting('transaction_read_only') || ' ' || (SELECT max(name) FROM pg_cursors) AS content"""
    )
    run_import(memory, "notnessie", url=url)
    assert memory.notes()[0].body == "on memstream_memories\n"


def test_following_sees_an_update_and_outlives_its_connection(memory, database):
    owner, url = database(filled("snake"))
    passes = follow(importer(memory, "notnessie", url=url), threading.Event())
    assert next(passes).result.created == 13
    owner.execute(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE usename = 'reader' AND datname = current_database()"
    )
    assert isinstance(next(passes).result, SourceError)
    assert next(passes).result.unchanged == 13
    owner.execute("UPDATE memories SET content = 'Changed.' WHERE id = 'm1'")
    assert counts(next(passes).result) == {"updated": 1, "unchanged": 12}
    passes.close()


def test_errors_name_the_cause_and_never_the_password(memory, database):
    owner, url = database(filled("snake"))
    for wrong, cause in {
        url.replace("only-reads", "hunter2"): "password authentication failed",
        url.replace("only-reads", "a@hunter2"): "not a PostgreSQL URL",
        url.replace("only-reads", "hunter2%zz"): "not a PostgreSQL URL",
        "hunter2": "not a PostgreSQL URL",
        f"{url.rpartition('/')[0]}/postgres": "no table of memories",
    }.items():
        with pytest.raises(SourceError, match=cause) as caught:
            run_import(memory, "notnessie", url=wrong)
        assert "hunter2" not in str(caught.value)
    owner.execute("REVOKE SELECT ON task_summaries FROM reader")
    with pytest.raises(SourceError, match=r"may not read public\.task_summaries"):
        run_import(memory, "notnessie", url=url)
    assert run_import(memory, "notnessie", url=url, map={"task_summaries": ""}).created == 12
