import shutil

import pytest

from hub.daemon.catch_up import catch_up
from hub.errors import Conflict, InvalidInput, StoreError
from tests.harness import AGENT, PRIVATE, eventually

TOKEN = "ghp" + "_" + "a1B2" * 9


def fill(user, count):
    with user.memory.transaction() as transaction:
        for number in range(count):
            transaction.put(f"bulk/{number}.md", f"text {number}")
        transaction.commit("Fill", AGENT)
    user.memory.settle()


def test_a_hand_edit_is_committed_before_anything_replaces_it(user):
    sha = user.write("a.md", "one").sha
    (user.home.clone / "a.md").write_text("by hand")
    with pytest.raises(Conflict) as caught:
        user.memory.update("a.md", "two", sha=sha, author=AGENT)
    assert caught.value.content == user.git("show", "HEAD:a.md") == "by hand"


def test_the_hub_turns_edits_new_files_renames_deletions_and_commits_into_events(user, receiver):
    clone = user.home.clone
    user.write("a.md", "one")
    user.configure(sinks={"hook": receiver.table(deletes=True)})
    user.sync()

    def arrives(count):
        eventually(lambda: len(receiver.accepted) >= count)
        return [
            (event["op"], event["path"], event["previous_path"]) for event in receiver.accepted[count - 1 :]
        ]

    (clone / "a.md").write_text("two")
    assert arrives(1) == [("update", "a.md", None)]
    (clone / "new" / "deep").mkdir(parents=True)
    (clone / "new" / "deep" / "b.md").write_text("three")
    assert arrives(2) == [("create", "new/deep/b.md", None)]
    (clone / "new").rename(clone / "moved")
    arrives(4)
    assert arrives(3) == [("create", "moved/deep/b.md", "new/deep/b.md"), ("delete", "new/deep/b.md", None)]
    (clone / "moved" / "deep" / "b.md").unlink()
    assert arrives(5) == [("delete", "moved/deep/b.md", None)]
    user.down()
    (clone / "c.md").write_text(f"arrives by git with {TOKEN}")
    user.git("add", "c.md")
    user.git("commit", "-m", f"Mine, with {TOKEN}")
    user.sync()
    assert {payload["origin"] for payload in receiver.accepted} == {"hand-edit"}
    assert receiver.accepted[-1]["author"] == "Tester"
    assert receiver.contents()[-1] == "arrives by git with [REDACTED:GitHub-token]"
    assert TOKEN.encode() not in receiver.requests[-1].body


@pytest.mark.parametrize("size", [3, 500])
@pytest.mark.parametrize("command", [("commit",), ("commit", "-a"), ("commit", "mine.md")])
def test_the_users_own_commit_undoes_no_write(user, size, command):
    fill(user, size)
    (user.home.clone / "mine.md").write_text("mine")
    user.git("add", "mine.md")
    user.write("bulk/0.md", "changed")
    user.write("new.md", "new")
    user.memory.delete("bulk/1.md", author=AGENT)
    user.git(*command, "-m", "Mine")
    assert user.git("show", "--format=", "--name-only") == "mine.md"
    user.memory.settle()
    assert user.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("content", "cause"), [(TOKEN.encode(), "credential"), ("é".encode("utf-16"), "UTF-8")]
)
def test_an_edit_that_cannot_be_committed_is_reported_and_never_overwritten(user, content, cause):
    user.write("a.md", "one")
    file = user.home.clone / "a.md"
    file.write_bytes(content)
    (user.home.clone / "b.md").write_text("fine")
    (problem,) = user.status().problems
    assert problem["where"] == "a.md" and cause in problem["cause"]
    with pytest.raises(InvalidInput, match=cause):
        user.write("a.md", "two")
    assert file.read_bytes() == content
    assert user.synced() == {"a.md": "one", "b.md": "fine"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(TOKEN, "utf-8"), ("é", "utf-16"), ("x" * 2**20, "utf-8")],
    ids=["secret", "UTF-16", "large"],
)
def test_an_edit_that_cannot_be_committed_still_turns_its_note_private(user, text, encoding):
    user.write("a.md", "one")
    (file := user.home.clone / "a.md").write_text(PRIVATE + text, encoding)
    assert [problem["where"] for problem in user.status().problems] == ["a.md"]
    assert user.synced() == {} and file.read_text(encoding) == PRIVATE + text
    file.write_text(f"{PRIVATE}two")
    assert user.memory.get("a.md").body == "two"


def test_a_file_that_git_ignores_is_neither_committed_nor_overwritten(user):
    user.write("a.md", "one")
    (user.home.clone / ".gitignore").write_text("draft*\n")
    (file := user.home.clone / "draft.md").write_text("mine")
    assert user.memory.get("draft.md") is None
    with pytest.raises(InvalidInput, match="ignore"):
        user.write("draft.md", "theirs")
    assert user.status().ok
    assert (user.synced(), file.read_text()) == ({"a.md": "one"}, "mine")


@pytest.mark.parametrize("size", [2, 50])
def test_an_emptied_work_tree_is_not_a_mass_deletion(user, size):
    fill(user, size)
    shutil.rmtree(user.home.clone / "bulk")
    assert user.memory.get("bulk/0.md").content == "text 0"
    (problem,) = user.status().problems
    assert "restore ." in problem["fix"]
    user.write("new.md", "writes still work")
    assert len(user.status().problems) == 1
    user.git("restore", ".")
    assert user.status().ok
    assert len(user.synced()) == size + 1
    (user.home.clone / "bulk/0.md").unlink()
    assert user.status().ok
    assert len(user.synced()) == size


def test_writes_wait_while_the_user_has_another_commit_checked_out(user):
    user.write("a.md", "one")
    user.write("a.md", "two")
    user.git("checkout", "HEAD~")
    assert user.memory.get("a.md").content == "two"
    with pytest.raises(StoreError, match="git switch main"):
        user.write("b.md", "text")
    user.git("switch", "--create", "experiment", "main")
    assert ["git switch main" in problem["fix"] for problem in user.status().problems] == [True]
    user.git("switch", "main")
    assert user.synced() == {"a.md": "two"}


def test_sync_stages_the_commit_of_a_writer_that_was_killed_before_it_could(user, monkeypatch):
    user.sync()
    monkeypatch.setattr(user.memory.store.staging, "catch_up", lambda: None)
    user.write("a.md", "one")
    monkeypatch.undo()
    user.wait(catch_up(user.memory, 0))
    assert user.git("status", "--porcelain") == ""


def test_locks_left_by_a_killed_writer_are_cleared(user):
    user.write("a.md", "one")
    for name in ("refs/heads/main.lock", "index.lock", "memstream/staging"):
        (user.home.clone / ".git" / name).touch()
    user.write("a.md", "two")
    assert user.git("status", "--porcelain") == ""
