import threading

import pytest

from hub.importer.follow import follow
from hub.source import SourceError
from tests.harness import AGENT, PRIVATE
from tests.sources.stores import counts, importer, run_import


def make_folder(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.mark.parametrize("vault", ["kepano", "foam"])
def test_a_real_vault_keeps_its_paths_and_bytes(memory, samples, vault):
    folder = samples / "vaults" / vault
    expected = {f"vault/{file.relative_to(folder)}": file.read_bytes() for file in folder.rglob("*.md")}
    summary = run_import(memory, "markdown", path=folder, into="vault")
    assert (summary.created, summary.bad) == (len(expected), [])
    assert {note.path: note.content.encode() for note in memory.notes()} == expected
    assert run_import(memory, "markdown", path=folder, into="vault").unchanged == len(expected)


def test_each_odd_file_is_accounted_for(memory, tmp_path):
    windows = b"\xef\xbb\xbf---\r\ntopic: T\r\nupdated: 2020-01-01\r\n---\r\nText\r\n"
    files = {
        "windows.md": windows, "empty.md": b"", "index.md": b"My own index.", "LOUD.MD": b"Loud.",
        "diary.md": PRIVATE.encode(), ".obsidian/a.md": b"x", ".trash/b.md": b"x", "photo.png": b"x",
        "latin.md": b"caf\xe9", "huge.md": b"x" * 1_100_000, "back\\slash.md": b"x",
    }  # fmt: skip
    folder = make_folder(tmp_path / "vault", files)
    (tmp_path / "outside.md").write_text("Not in the vault.")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    summary = run_import(memory, "markdown", path=folder)
    assert {passed.where for passed in summary.left_out} == {"photo.png", "link.md"}
    assert {passed.where for passed in summary.bad} == {"latin.md", "huge.md", "back\\slash.md"}
    assert {note.path: note.content.encode() for note in memory.notes()} == {
        "windows.md": windows, "empty.md": b"", "index-note.md": b"My own index.", "LOUD.md": b"Loud.",
        "diary.md": PRIVATE.encode(),
    }  # fmt: skip


def test_a_path_that_is_taken_is_never_overwritten(memory, tmp_path):
    memory.update("mine.md", "Mine.", author=AGENT)
    first = make_folder(tmp_path / "first", {"mine.md": b"Theirs.", "README.md": b"First."})
    second = make_folder(tmp_path / "second", {"README.md": b"Second."})
    for folder, taken in ((first, "mine.md"), (second, "README.md")):
        kept = run_import(memory, "markdown", path=folder).kept
        assert [(passed.path, passed.why) for passed in kept] == [(taken, "another note has its path")]
    assert {note.content for note in memory.notes()} == {"Mine.", "First."}


def test_the_memory_never_imports_itself(memory, tmp_path):
    memory.update("mine.md", "Mine.", author=AGENT)
    with pytest.raises(SourceError, match="in this memory already"):
        run_import(memory, "markdown", path=memory.home.clone, into="copy")
    assert run_import(memory, "markdown", path=tmp_path).created == 0


def test_following_sees_edits_and_new_folders_and_a_vanished_file_deletes_nothing(memory, tmp_path):
    folder = make_folder(tmp_path / "vault", {"a.md": b"One.", "b.md": b"Stays."})
    passes = follow(importer(memory, "markdown", path=folder), threading.Event())
    assert counts(next(passes).result) == {"created": 2}
    (folder / "b.md").unlink()
    make_folder(folder, {"a.md": PRIVATE.encode(), "new/c.md": b"Three."})
    assert counts(next(passes).result) == {"created": 1, "updated": 1}
    assert memory.get("a.md").private and memory.get("b.md").content == "Stays."
