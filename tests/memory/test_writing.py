import os
import resource
import shutil
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hub.errors import Conflict, InvalidInput, NotFound, StoreError
from hub.memory import editing, history
from hub.memory.service import Memory
from hub.notes import index_file
from hub.notes.note import MAX_BYTES, today
from tests.harness import AGENT, PRIVATE, git


def test_replacing_needs_the_current_sha_and_identical_content_is_no_commit(user):
    update = user.memory.update
    first = update("a.md", "---\ntopic: A\n---\none", author=AGENT)
    assert update("a.md", "---\ntopic: A\n---\none", author=AGENT).commit is None
    second = update("a.md", "two", sha=first.sha, author=AGENT)
    assert second.sha == user.git("rev-parse", "HEAD:a.md")
    for sha in (None, first.sha):
        with pytest.raises(Conflict) as caught:
            update("a.md", "three", sha=sha, author=AGENT)
        assert (caught.value.sha, caught.value.content) == (second.sha, "two")
    with pytest.raises(Conflict):
        user.memory.delete("a.md", sha=first.sha, author=AGENT)
    user.memory.delete("a.md", author=AGENT)
    with pytest.raises(Conflict, match="no longer exists"):
        update("a.md", "three", sha=second.sha, author=AGENT)
    assert user.git("log", "--format=%s", "--name-only", "-1").split("\n") == [
        "Delete a.md",
        "",
        "a.md",
        "index.md",
    ]


BAD_PATHS = [
    "../out.md", "/tmp/out.md", "a/../../out.md", "a\\b.md", ".git/hooks/x.md", "a/.GIT/x.md", ".g\u200cit/x.md",
    "git~1/x.md", "index.md", "Index.md", "index.md/x.md", "note.txt", "a//b.md", "a\nb.md", "a\0.md", "\ud800.md",
    "legacy/x.md", "x" * 300 + ".md", "a/" * 500 + "x.md", "NOTES/café.md", "notes/CAFÉ.md", "notes/cafe\u0301.md",
    "notes/café.md/x.md", "link.md", "linked/x.md",
]  # fmt: skip


def test_bad_input_is_refused_and_changes_nothing(user, tmp_path):
    user.write("notes/café.md", "text")
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "target.md").write_text("not ours")
    (user.home.clone / "link.md").symlink_to(outside / "target.md")
    (user.home.clone / "linked").symlink_to(outside)
    before = user.git("rev-parse", "HEAD"), user.git("status", "--porcelain")
    bad_contents = ["x" * (MAX_BYTES + 1), "é" * (MAX_BYTES // 2 + 1), "a\0b", "\ud800"]
    for path, content in [
        *((path, "x") for path in BAD_PATHS),
        *(("fine.md", content) for content in bad_contents),
    ]:
        with pytest.raises(InvalidInput) as caught:
            user.write(path, content)
        assert caught.value.fix
    for path in ("link.md", "linked/target.md", "../outside/target.md"):
        with pytest.raises(InvalidInput):
            user.memory.get(path)
    assert (user.git("rev-parse", "HEAD"), user.git("status", "--porcelain")) == before
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("target.md", "not ours")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from(["a", "A", "é", "/", ".", "..", " ", ".git", ".md", "*", ":", "-", "#", "|", '"']),
        max_size=6,
    )
)
def test_any_path_is_stored_whole_or_refused(user, pieces):
    try:
        written = user.write("".join(pieces) + ".md", "text")
    except InvalidInput:
        return
    assert (user.home.clone / written.path).resolve().is_relative_to(user.home.clone.resolve())
    assert user.memory.get(written.path).content == "text"
    assert user.git("status", "--porcelain") == user.git("fsck", "--strict", "--no-dangling") == ""
    assert index_file.chosen_order(user.git("show", "HEAD:index.md")) == []


@pytest.mark.parametrize("field", ["project: shop", "ttl: 2020-01-01", "type: todo"])
@pytest.mark.parametrize("order", [1, -1])
def test_writes_with_no_path_do_not_take_on_each_others_scope(user, field, order):
    texts = [f"---\n{field}\n---\nLunch", "I am allergic to peanuts"][::order]
    paths = [user.memory.update(None, text, author=AGENT).path for text in texts]
    assert [user.memory.get(path).content for path in paths] == texts


@pytest.mark.parametrize(
    "edit",
    [editing.append, partial(editing.replace, old="old"), partial(editing.replace_section, heading="Part")],
)
def test_private_text_is_not_edited_into_a_synced_note(user, edit):
    user.write("a.md", "Intro.\n# Part\nold\n")
    with pytest.raises(InvalidInput, match="is synced"):
        user.memory.write(partial(edit, path="a.md", text=PRIVATE + "secret"), None, AGENT)


def test_a_write_with_no_path_never_fails_drops_or_publishes(user):
    def add(content):
        return user.memory.update(None, content, sha="stale", author=AGENT).path

    assert add("---\ntopic: general\n---\nfirst\n") == add("second") == add("second") == "context/general.md"
    add("first\n\nsecond\n\nthird")
    assert user.memory.get("context/general.md").body == "first\n\nsecond\n\nthird\n"
    assert user.memory.get(add(PRIVATE + "secret")).private
    assert add("x" * MAX_BYTES) == "context/general-2.md"
    assert "secret" not in user.memory.whole_text()


def test_a_rewrite_that_leaves_sync_out_stays_private(user):
    user.write("a.md", PRIVATE + "one")
    for rewrite in ("two", "---\ntags: [a]\n---\nthree"):
        user.write("a.md", rewrite)
        assert user.memory.get("a.md").private
    (user.home.clone / "a.md").write_text("by hand")
    assert user.memory.get("a.md").content == PRIVATE + "by hand" == (user.home.clone / "a.md").read_text()
    user.write("a.md", "---\nsync: true\n---\nshared")
    assert not user.memory.get("a.md").private


def test_credentials_are_masked_before_the_commit(user):
    token = "ghp" + "_" + "a1B2" * 9
    assert user.write("a.md", f"Use {token}.", message=f"Save {token}").result()["masked"] == ["GitHub token"]
    assert token not in user.git("log", "-p")
    user.configure(mask_secrets=False)
    user.write("b.md", token)
    assert user.memory.get("b.md").content == token


def test_the_index_is_packs_table_then_a_summary_and_keeps_a_chosen_order(user):
    user.write("projects/b.md", "---\ntopic: A | B\ntags: [x, y]\n---\n")
    user.write("context/a.md", "no frontmatter")
    index = user.home.clone / "index.md"
    assert f"| b.md | A \\| B | x, y | {today()} |" in index.read_text()
    assert "| a.md | a |  | unknown |" in index.read_text()
    index.write_text(
        index.read_text().replace("- context/a.md\n  - projects/b.md", "- projects/b.md\n  - context/a.md")
    )
    with user.memory.transaction() as transaction:
        for number in range(400):
            transaction.put(f"bulk/{number}.md", "text")
        transaction.commit("Many", AGENT)
    assert "file_count: 402" in index.read_text()
    assert "| bulk/ | 400 |" in index.read_text()
    assert len(index.read_text()) < 500
    assert [note.path for note in Memory(user.home).notes()[:3]] == [
        "projects/b.md",
        "context/a.md",
        "bulk/0.md",
    ]


def test_a_failed_commit_leaves_the_work_tree_as_it_was(user, monkeypatch):
    user.write("a.md", "one")

    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(user.memory.store, "_move_branch", disk_full)
        with pytest.raises(StoreError, match="No space left"):
            user.write("a.md", "two")
    assert user.git("status", "--porcelain") == ""
    user.write("b.md", "next")
    assert user.synced() == {"a.md": "one", "b.md": "next"}


def test_a_broken_configuration_fails_no_write(user):
    user.home.config.write_text("[sinks.a\n")
    assert "config.toml is not valid TOML" in user.write("a.md", "text").warnings[0]
    user.home.config.write_text("\ufeffmask_secret = true\r\n")
    assert "Did you mean `mask_secrets`?" in user.write("a.md", "more").warnings[0]


def test_a_vanished_repository_is_not_replaced_by_an_empty_one(user):
    user.write("a.md", "text")
    shutil.rmtree(user.home.clone)
    assert "is gone" in user.run("get", "a.md", status=1).stderr
    user.run("init")
    assert git(user.home.clone, "ls-files") == "index.md"


def change(user, action, *arguments):
    user.memory.write(lambda transaction: action(transaction, "a.md", *arguments), None, AGENT)
    return user.memory.get("a.md").content


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_edits_change_only_their_part(user, newline):
    text = "# T\n\n## Plan\n\nold\n\n```\n## Notes\n```\n\n### Detail\nx\n\n## Notes\nkeep"
    user.write("a.md", text.replace("\n", newline))
    steps = [
        (
            editing.replace_section,
            ("plan", "## Plan\nnew\nlines"),
            "# T\n\n## Plan\n\nnew\nlines\n\n## Notes\nkeep",
        ),
        (editing.append, ("more",), "# T\n\n## Plan\n\nnew\nlines\n\n## Notes\nkeep\nmore\n"),
        (editing.replace, ("new\nlines", r"a\1"), "# T\n\n## Plan\n\na\\1\n\n## Notes\nkeep\nmore\n"),
        (editing.replace_section, ("## Notes", ""), "# T\n\n## Plan\n\na\\1\n\n## Notes\n"),
    ]
    for action, arguments, expected in steps:
        assert change(user, action, *arguments) == expected.replace("\n", newline)


def test_an_edit_that_is_unclear_is_an_error(user):
    with pytest.raises(NotFound):
        change(user, editing.append, "text")
    user.write("a.md", "## Twice\naaa\n## Twice\n")
    for action, *arguments in [
        (editing.replace, "aa", "b"),
        (editing.replace, "absent", "b"),
        (editing.replace, "", "b"),
        (editing.replace_section, "Twice", "b"),
        (editing.replace_section, "Absent", "b"),
        (editing.append, PRIVATE + "secret"),
    ]:
        with pytest.raises(InvalidInput):
            change(user, action, *arguments)


def test_history_follows_renames_and_restoring_never_publishes(user):
    store = user.memory.store
    first = user.write("old.md", "---\nsync: true\n---\none").commit
    user.write("other.md", "unrelated")
    user.memory.write(lambda transaction: transaction.move("old.md", "a.md"), None, AGENT)
    user.write("a.md", PRIVATE + "two")
    user.memory.delete("a.md", author=AGENT)
    assert [found.changes[0].path for found in history.revisions(store, "a.md")] == ["a.md"] * 3 + ["old.md"]

    def restore(transaction, path, commit):
        return history.restore(transaction, store, path, commit)

    assert change(user, restore, None) == PRIVATE + "two"
    assert change(user, restore, first[:8]) == PRIVATE + "one"
    with pytest.raises(NotFound, match="no commit"):
        change(user, restore, "f" * 8)


def test_a_commit_that_does_not_fit_on_the_disk_fails_the_write(user):
    user.write("a.md", "one")
    user.write("b.md", "two")
    head, limits = user.git("rev-parse", "HEAD"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (600, limits[1]))  # Room for all but the commit.
    try:
        with pytest.raises(StoreError, match="disk space"):
            user.write("a.md", "three", message=os.urandom(900).hex())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert user.git("rev-parse", "HEAD") == head
    assert user.git("status", "--porcelain") == user.git("fsck", "--no-dangling") == ""
