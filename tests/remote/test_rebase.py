from itertools import pairwise

import pytest

from hub.memory.merge import is_conflict_copy
from tests.harness import AGENT, git
from tests.remote.edits import LINES, converge, edit, move


def test_edits_merge_with_the_later_date_and_private_wins(pair):
    first, second = pair
    edit(first, "01-01\n---\none", "03-03\n---\nONE")
    edit(second, "01-01\n", "02-02\nsync: false\n")
    edit(second, "three", "THREE")
    assert converge(first, second) == {
        "a.md": "---\nupdated: 2020-03-03\nsync: false\n---\nONE\n\ntwo\n\nTHREE\n"
    }
    assert first.git("log", "--format=%an", "-3").splitlines() == ["test agent"] * 3


def test_where_merging_fails_ours_is_one_private_copy(pair):
    first, second = pair
    edit(first, "two", "theirs")
    edit(second, "two", "ours")
    edit(second, "ours", "ours again")
    notes = converge(first, second)
    (copy,) = filter(is_conflict_copy, notes)
    assert "theirs" in notes["a.md"]
    assert "ours again" in notes[copy]
    assert first.memory.get(copy).private
    assert "file_count: 2" in first.git("show", "HEAD:index.md")
    assert copy in [problem["where"] for problem in first.status().problems]


@pytest.mark.parametrize("order", [1, -1], ids=["moved here", "moved there"])
@pytest.mark.parametrize("how", ["as it is", "with an edit", "twice"])
def test_a_note_that_one_side_moves_and_the_other_makes_private_is_private(pair, order, how):
    first, second = pair
    edit(first, "01-01\n", "01-01\nsync: false\n")
    if how == "with an edit":
        (second.home.clone / "a.md").rename(second.home.clone / "b.md")
        with open(second.home.clone / "b.md", "a") as file:
            file.write("more\n")
        second.memory.absorb()
    else:
        for path, to in pairwise(["a.md", *["between.md"] * (how == "twice"), "b.md"]):
            move(second, path, to)
    notes = converge(*pair[::order])
    assert notes == {
        "b.md": f"---\nupdated: 2020-01-01\nsync: false\n---\n{LINES}" + "more\n" * ("edit" in how)
    }


def test_a_new_note_under_a_moved_notes_name_is_another_note(pair):
    first, second = pair
    move(first, "a.md", "b.md")
    first.write("a.md", "a successor")
    edit(second, "two", "TWO")
    notes = converge(first, second)
    assert notes == {"a.md": "a successor", "b.md": "---\nupdated: 2020-01-01\n---\none\n\nTWO\n\nthree\n"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_and_a_folder_of_one_name_lose_neither_note(pair, order):
    for user, path in zip(pair, ("x.md/y.md", "x.md"), strict=True):
        user.write(path, f"text of {path}.")
    converge(*pair[::order])
    for user in pair:
        user.memory.absorb()
    texts = "".join(converge(*pair).values())
    assert "text of x.md." in texts and "text of x.md/y.md." in texts


@pytest.mark.parametrize("order", [1, -1], ids=["moved here", "moved there"])
def test_a_rename_takes_the_other_sides_edit_along(pair, order):
    first, second = pair
    edit(first, "two", "TWO")
    move(second, "a.md", "b.md")
    edit(second, "three", "THREE", "b.md")
    assert converge(*pair[::order]) == {"b.md": "---\nupdated: 2020-01-01\n---\none\n\nTWO\n\nTHREE\n"}


def hide(user, path="a.md"):
    edit(user, "01-01\n", "01-01\nsync: false\n", path)


def force_push(user, server, *commands):
    """Take the last commit off the remote, and put another there."""
    user.git("reset", "--hard", "HEAD~")
    for command in commands:
        user.git(*command.split())
    user.git("commit", "--allow-empty", "-m", "In its place")
    user.git("push", "--force", server.repository, "HEAD:trunk")


def test_of_two_notes_made_under_one_name_only_ours_is_moved(pair):
    first, second = pair
    first.write("x.md", "theirs")
    second.write("x.md", "ours")
    move(second, "x.md", "y.md")
    notes = converge(first, second)
    assert (notes.pop("x.md"), notes.pop("y.md"), list(notes)) == ("theirs", "ours", ["a.md"])


def test_a_note_whose_new_name_is_taken_keeps_its_old_one(pair):
    first, second = pair
    first.write("b.md", "another note")
    edit(first, "two", "TWO")
    move(second, "a.md", "b.md")
    hide(second, "b.md")
    assert "TWO" in converge(first, second)["a.md"]
    assert first.synced() == {"b.md": "another note"}


def test_a_move_is_not_followed_past_the_notes_deletion(pair):
    first, second = pair
    move(first, "a.md", "b.md")
    first.memory.delete("b.md", author=AGENT)
    first.write("b.md", "another note")
    hide(second)
    assert any(map(is_conflict_copy, converge(first, second)))
    assert first.synced() == {"b.md": "another note"}


def test_a_move_inside_a_force_push_is_followed(pair, server):
    first, second = pair
    first.write("junk.md", "junk")
    converge(first, second)
    hide(second)
    force_push(first, server, "mv a.md b.md")
    second.exchange()
    assert (list(second.texts()), second.synced()) == (["b.md"], {})


@pytest.mark.parametrize("name_is_taken", [False, True])
def test_an_edited_and_moved_note_keeps_the_edit_but_not_what_a_force_push_removed(
    pair, server, name_is_taken
):
    first, second = pair
    edit(first, "two", "two hunter2hunter2")
    converge(first, second)
    edit(second, "hunter2\n", "hunter2\nMy new line\n")
    move(second, "a.md", "b.md")
    if name_is_taken:
        (first.home.clone / "b.md").write_text("another note")
    force_push(first, server, "add --all")
    second.exchange()
    assert "My new line" in "".join(second.texts().values())
    assert "hunter2" not in git(server.repository, "log", "--all", "-p")


def test_an_empty_folder_gives_way_to_a_note(pair):
    first, second = pair
    (second.home.clone / "d.md").mkdir()
    first.write("d.md", "text")
    assert converge(first, second)["d.md"] == "text"
