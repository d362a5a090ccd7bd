import json
import re
import threading

import pytest
import yaml

from hub.importer.follow import follow
from hub.source import SourceError
from tests.sources.stores import by_id, counts, importer, line, run_import, write_store

TURNS = {11, 12, 13, 14, 15, 17, 30}
HIDDEN = {
    3: "deleted", 5: "superseded", 7: "expired", 16: "envelope", 18: "activity", 19: "activity", 20: "activity",
    21: "activity", 23: "pending", 24: "rejected", 25: "superseded", 27: "pending", 28: "quarantined",
    29: "invisible", 34: "expired activity", 35: "activity",
}  # fmt: skip


def reasons(records):
    return {int(passed.where.removeprefix("line ")): passed.why for passed in records}


def test_each_sample_record_lands_or_is_left_out_as_its_labels_say(memory, samples, monkeypatch):
    monkeypatch.setattr("sources.pathmark.now", lambda: "2027-01-02T00:00:00.000Z")
    store = samples / "pathmark"
    labels = re.findall(
        r"^\| (\d\d) \| `(.+?)` \| \w+ \| (live|hidden) ", (store / "README.md").read_text(), re.M
    )
    live = {int(number): id for number, id, label in labels if label == "live"}
    assert len(labels) == 36 and set(range(1, 37)) - set(live) == set(HIDDEN)

    summary = run_import(memory, "pathmark", path=store)
    assert counts(summary) == {"created": 13, "left_out": 23}
    expected, given = HIDDEN | dict.fromkeys(TURNS, "transcript turn"), reasons(summary.left_out)
    assert {number: why for number, why in expected.items() if why not in given[number]} == {}
    assert set(by_id(memory)) == {id for number, id in live.items() if number not in TURNS}

    summary = run_import(memory, "pathmark", path=store / "memory.jsonl", turns=True)
    assert counts(summary) == {"created": 7, "unchanged": 13, "left_out": 16}
    notes = {number: by_id(memory)[id] for number, id in live.items()}
    assert {number for number, note in notes.items() if note.private} == TURNS
    for note in notes.values():
        assert yaml.safe_load(note.content.split("---\n")[1])["topic"] == note.topic
    assert "\n---\ntitle: pas un en-tête\n---\n" in notes[4].body and "\u2028" in notes[4].body
    assert "à la main" not in notes[4].content
    assert (notes[4].field("created"), notes[4].updated) == (
        "2026-07-20T11:00:00.000Z",
        "2026-07-22T12:00:00.000Z",
    )
    assert [notes[number].field("type") for number in (1, 2, 10, 22)] == [
        "note",
        "preference",
        "conclusion",
        "decision",
    ]
    assert [notes[number].fields.get("project") for number in (2, 8, 9, 14, 22)] == [
        None, "atelier", ["harbor", "lantern"], "/srv/demo/灯笼", "lantern",
    ]  # fmt: skip
    assert (str(notes[8].expires), notes[9].expires) == ("2099-01-01", None)
    assert memory.search("tide tables").hits[0].note.path == notes[33].path


def test_a_file_as_an_editor_saves_it_changes_nothing(memory, tmp_path):
    file = write_store(tmp_path / "store", line("a", "One."), line("b", "Two."))
    run_import(memory, "pathmark", path=file)
    file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n \r\n").rstrip())
    assert counts(run_import(memory, "pathmark", path=file)) == {"unchanged": 2}


def test_the_order_of_keys_changes_nothing(memory, tmp_path):
    row = json.loads(line("a", "One.", kind="conclusion", approval={"status": "approved", "note": "Yes."}))
    run_import(memory, "pathmark", path=write_store(tmp_path / "store", json.dumps(row)))
    file = write_store(
        tmp_path / "store",
        json.dumps(dict(reversed(row.items())) | {"approval": dict(reversed(row["approval"].items()))}),
    )
    assert counts(run_import(memory, "pathmark", path=file)) == {"unchanged": 1}


def test_bad_lines_are_named_and_stop_nothing(memory, tmp_path):
    file = write_store(
        tmp_path / "store",
        '{"id": "torn',
        line("1", "x", kind="fact"),
        line("2", " "),
        line("3", "x", deletedAt=None),
        line("4", "x", approval={"status": "approved"}),
        "[" * 100_000,
        line("5", "x" * 1_100_000),
        '{"id": "6"}',
        line("7", "Cut mid-emoji \ud83c and \0.", tags=["\ud83c"]),
        line("8", "Newer.", updatedAt="2026-08-01T00:00:00.000Z"),
        line("8", "Older."),
    )
    summary = run_import(memory, "pathmark", path=file)
    assert counts(summary) == {"created": 2, "left_out": 1, "bad": 8}
    causes = ["JSON", "`kind`", "`text`", "`deletedAt`", "`approval`", "JSON", "1 MiB", "`kind` is missing"]
    assert all(cause in reasons(summary.bad)[number] for number, cause in enumerate(causes, 1))
    assert {note.body for note in memory.notes()} == {"Cut mid-emoji \ufffd and \ufffd.\n", "Newer.\n"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{\n  "format": "pathmark-encrypted-v1",\n  "kdf": "scrypt"\n}', "is encrypted"),
        (line("a", "x").encode("utf-16"), "not UTF-8"),
        (f"[\n{line('a', 'x')}\n]".encode(), "is a JSON array"),
    ],
)
def test_a_file_of_another_kind_is_refused_as_a_whole(memory, tmp_path, data, cause):
    (tmp_path / "export").write_bytes(data)
    with pytest.raises(SourceError, match=cause):
        run_import(memory, "pathmark", path=tmp_path / "export")


def test_projects_follow_aliases_and_checkouts_stay_apart(memory, tmp_path):
    file = write_store(
        tmp_path / "store",
        line("a", "x", tags=["project:api", "workspace:aaaa"]),
        line("b", "x", tags=["project:api", "workspace:bbbb"]),
        line("c", "x", tags=["project:api-copy"]),
        line("d", "x", tags=["workspace:cccc"]),
    )
    file.with_name("project-aliases.json").write_text('{"API-copy": "api"}')
    run_import(memory, "pathmark", path=file)
    notes = by_id(memory)
    assert [notes[id].field("project") for id in "abcd"] == ["api", "api", "api", "workspace:cccc"]
    assert len({note.path.rpartition("/")[0] for note in notes.values()}) == 4


def test_a_record_that_pathmark_stops_recalling_stops_holding_here(memory, tmp_path):
    run_import(memory, "pathmark", path=write_store(tmp_path, line("a", "A."), line("b", "B.")))
    file = write_store(
        tmp_path, line("a", "A.", expiresAt="2001-01-01"), line("b", "B.", tags=["memory-quarantined"])
    )
    assert counts(run_import(memory, "pathmark", path=file)) == {"updated": 1, "deleted": 1}
    assert [str(note.expires) for note in memory.notes()] == ["2001-01-01"]


def test_following_survives_a_half_written_line_a_rewrite_and_a_missing_file(memory, tmp_path):
    file, second = write_store(tmp_path / "store", line("a", "First.")), line("b", "Second.")
    passes = follow(importer(memory, "pathmark", path=file), threading.Event())
    assert counts(next(passes).result) == {"created": 1}
    with file.open("a", buffering=1) as appending:
        print(second[:30], end="", file=appending, flush=True)
        assert counts(next(passes).result) == {"unchanged": 1, "left_out": 1}
        assert len(run_import(memory, "pathmark", path=file).bad) == 1  # Once, nobody will finish it.
        print(second[30:], file=appending)
    assert counts(next(passes).result) == {"created": 1, "unchanged": 1}
    file.unlink()
    assert isinstance(next(passes).result, SourceError)
    write_store(file.parent, second, line("a", "Fixed."))
    assert counts(next(passes).result) == {"updated": 1, "unchanged": 1}
    assert by_id(memory)["a"].body == "Fixed.\n"
