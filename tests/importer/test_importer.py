import threading
from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hub.home import Home
from hub.importer import layout
from hub.importer.importer import Importer, Stopped
from hub.importer.layout import Layout, digest
from hub.importer.render import render
from hub.importer.summary import DELETED_HERE, EDITED_HERE, OLDER
from hub.memory.remember import promote
from hub.memory.service import Memory
from hub.notes import frontmatter, paths
from hub.source import File, Record, Removed, Source
from tests.harness import AGENT, PRIVATE, git
from tests.sources.stores import by_id, counts

TOKEN = "ghp_" + "a1B2" * 9


class Listed(Source):
    items: object

    def read(self):
        yield from self.items


def bring(memory, *items, **options):
    return Importer(memory, Listed(items=items), "listed", "listed", **options).run()


def record(id, text="Text.", **fields):
    return Record(id=id, text=text, **fields)


def forget_ledger(memory):
    for file in memory.store.scratch.glob("imports-*"):
        file.unlink()


def test_a_record_is_created_left_alone_updated_in_place_and_removed(memory):
    assert counts(bring(memory, record("a", "Uses port 80.", projects=["shop"]), record("b"))) == {
        "created": 2
    }
    path, head = by_id(memory)["a"].path, memory.store.head()
    assert path.startswith("listed/shop/uses-port-80-")
    assert counts(bring(memory, record("a", "Uses port 80.", projects=["shop"], where="moved"))) == {
        "unchanged": 1
    }
    assert memory.store.head() == head and "b" in by_id(memory)

    assert counts(bring(memory, record("a", "Now 443.", projects=["other"]))) == {"updated": 1}
    assert memory.get(path).body == "Now 443.\n"
    assert counts(bring(memory, Removed(id="a", why="deleted"))) == {"deleted": 1}
    assert memory.get(path) is None
    assert counts(bring(memory, Removed(id="a", why="deleted"), Removed(id="z", why="deleted"))) == {
        "left_out": 2
    }


@pytest.mark.parametrize("ledger", ["kept", "lost", "damaged", "another machine"])
def test_what_was_edited_or_deleted_here_stays_so(memory, tmp_path, ledger):
    bring(memory, *map(record, "abcdef"))
    notes = by_id(memory)
    memory.update(notes["a"].path, "Mine.", author=AGENT, force=True)
    memory.delete(notes["b"].path, author=AGENT)
    memory.update(notes["c"].path, "Mine too.", author=AGENT, force=True)
    if ledger == "another machine":
        git(tmp_path, "clone", "-q", memory.home.clone, tmp_path / "other" / "memory")
        memory = Memory(Home(tmp_path / "other"))
    elif ledger != "kept":
        forget_ledger(memory)
    if ledger == "damaged":
        (memory.store.scratch / "imports-listed-1.sqlite").write_text("not a database" * 100)
    (memory.home.clone / notes["d"].path).write_text("By hand.")
    (memory.home.clone / notes["e"].path).unlink()

    items = [*(record(id, "New.") for id in "abdef"), Removed(id="c", why="deleted")]
    head = memory.store.head()
    rehearsal = bring(memory, *items, dry_run=True)
    assert memory.store.head() == head
    summary = bring(memory, *items)
    assert summary == rehearsal and summary.updated == 1
    assert {passed.id: passed.why for passed in summary.kept} == {
        "a": EDITED_HERE, "b": DELETED_HERE, "c": EDITED_HERE, "d": EDITED_HERE, "e": DELETED_HERE,
    }  # fmt: skip
    assert {note.body for note in memory.notes()} == {"Mine.", "Mine too.", "By hand.", "New.\n"}

    bring(memory, Removed(id="b", why="deleted"))
    assert bring(memory, record("b")).kept[0].why == DELETED_HERE


def test_an_edit_that_a_rebase_merged_into_an_import_is_still_an_edit(memory):
    text = "Top.\n" + "Middle.\n" * 9
    bring(memory, record("a", f"{text}One."))
    note, clone, base = by_id(memory)["a"], memory.home.clone, str(memory.store.head())
    bring(memory, record("a", f"{text}Two."))
    imported = str(memory.store.head())
    git(clone, "reset", "--hard", base)
    (clone / note.path).write_text(note.content.replace("\nTop.", "\nEdited elsewhere."))
    git(clone, "commit", "-am", "Edit")
    git(clone, "cherry-pick", imported)
    for _ in range(2):
        assert bring(memory, record("a", f"{text}Three.")).kept[0].why == EDITED_HERE
        forget_ledger(memory)


def test_a_note_that_was_edited_here_turns_private_with_its_source_until_it_is_promoted(memory):
    bring(memory, File("a.md", b"text"))
    memory.update("a.md", "edited", author=AGENT, force=True)
    for _ in range(2):
        bring(memory, File("a.md", f"{PRIVATE}text".encode()))
        assert memory.get("a.md").content == f"{PRIVATE}edited"
    promote(memory, "a.md", author=AGENT)
    bring(memory, File("a.md", f"{PRIVATE}text".encode()))
    assert not memory.get("a.md").private


def test_a_record_whose_own_text_says_private_is_private(memory):
    bring(memory, record("1", f"{PRIVATE}Text."))
    assert [note.private for note in memory.notes()] == [True]


def test_an_old_backup_does_not_undo_a_newer_import(memory):
    bring(memory, record("a", "New.", updated="2026-02-01T00:00:00Z"))
    assert bring(memory, record("a", "Old.", updated="2026-01-01T00:00:00Z")).kept[0].why == OLDER


def test_others_write_between_batches_and_a_stopped_import_resumes(memory, monkeypatch):
    monkeypatch.setattr("hub.importer.importer.BATCH_NOTES", 20)
    records, stop = [record(str(number)) for number in range(70)], threading.Event()

    def slowly():
        yield from records[:30]
        Memory(memory.home).update("meanwhile.md", "Written.", author=AGENT)
        stop.set()
        yield from records[30:]

    with pytest.raises(Stopped):
        Importer(memory, Listed(items=slowly()), "listed", "listed", stop=stop).run()
    assert counts(bring(memory, *records)) == {"created": 30, "unchanged": 40}
    assert git(memory.home.clone, "log", "--format=%an").split("\n") == [
        "listed", "listed", "listed", "test agent", "listed", "memstream",
    ]  # fmt: skip


def test_notes_that_a_killed_import_left_uncommitted_are_still_its_own(memory):
    bring(memory, record("a"), record("b"))
    git(memory.home.clone, "reset", "-q", "HEAD~")  # The files were written, and the branch did not move.
    forget_ledger(memory)
    assert counts(bring(memory, record("a"), record("b"), record("c"))) == {"unchanged": 2, "created": 1}
    assert counts(bring(memory, record("a", "New."))) == {"updated": 1}


def test_no_part_of_a_secret_reaches_git(memory):
    summary = bring(
        memory,
        record("a", f"{TOKEN} opens the repository."),
        record("b", f"{'x' * 60} {TOKEN}", tags=[TOKEN], extra={"log": [f"line\n{TOKEN}"]}),
        record(TOKEN, title=TOKEN, projects=[TOKEN]),
    )
    assert (summary.created, summary.masked) == (3, 7)
    assert "a1b2" not in git(memory.home.clone, "log", "-p").lower()
    assert by_id(memory)["b"].tags == ["[REDACTED:GitHub-token]"]


def test_a_repeated_id_is_bad(memory):
    assert counts(bring(memory, record("a"), record("a", "Other."), record("a", within="b"))) == {
        "created": 2,
        "bad": 1,
    }


def test_folders_stay_under_a_thousand_entries_from_run_to_run(monkeypatch):
    def entries(placed):
        pairs = {tuple(path.split("/")[:depth]) for path in placed for depth in range(1, path.count("/") + 2)}
        return Counter(pair[:-1] for pair in pairs)

    assert layout.NAMES + layout.PARTS < 1000
    monkeypatch.setattr(layout, "NAMES", 5)
    monkeypatch.setattr(layout, "PARTS", 4)
    placed = []
    for run in range(3):
        places = Layout("root", placed)
        for number in range(100):
            placed.append(places.place(digest(f"{run} {number}"), "Same", "big", ""))
            placed.append(places.place(digest(f"{run} p{number}"), "Same", f"p{number}", ""))
    assert len(set(placed)) == 600 and max(entries(placed).values()) <= 9
    assert len({path.rpartition("/")[0] for path in placed if "/p77/" in path}) == 1


@given(
    st.text(), st.sampled_from(["", "CON", "nul", "..", ".git", "a.", "legacy", "C:\\a\\b", "/"]) | st.text()
)
def test_any_title_and_project_give_a_path_for_every_platform(title, project):
    path = Layout("", []).place(digest("id"), title, project, "")
    assert paths.check(path) == path
    for name in path.split("/"):
        assert not set(name) & set('<>:"|?* ') and name[-1] != "." and name not in ("con", "nul")


@given(
    st.text(min_size=1),
    st.dictionaries(st.sampled_from(["sync", "Type", "1", ""]) | st.text(), st.text(), max_size=3),
)
def test_any_text_and_fields_stay_data(text, extra):
    content = render(record("id", text, extra=extra), "listed", mask=True).content
    fields = yaml.safe_load(content[4:].partition("\n---\n")[0])
    assert (fields["type"], fields["origin_id"], len(fields)) == ("note", "id", 4 + len(extra))
    assert frontmatter.body(content).rstrip("\n") == text.replace("\0", "\ufffd").rstrip("\n")
