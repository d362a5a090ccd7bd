import random
import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import pytest

from hub.config import save_variable
from hub.errors import RemoteError
from hub.memory import editing, parts, replica
from hub.memory.merge import is_conflict_copy
from hub.memory.rebase import Rebase
from hub.store.remote import Remote
from tests.harness import AGENT, PRIVATE, eventually, git

LINES = "one\n\ntwo\n\nthree\n"


@pytest.fixture
def pair(machine):
    first = machine("first")
    first.write("a.md", f"---\nupdated: 2020-01-01\n---\n{LINES}")
    first.exchange()
    return first, machine("second")


def edit(user, old, new, path="a.md"):
    user.memory.write(lambda change: editing.replace(change, path, old, new), None, AGENT)


def move(user, path, to):
    user.memory.write(lambda change: change.move(path, to), None, AGENT)


def converge(first, second):
    for user in (first, second, first):
        user.exchange()
    assert first.git("rev-parse", "HEAD") == second.git("rev-parse", "HEAD")
    assert first.git("status", "--porcelain") == second.git("status", "--porcelain") == ""
    return first.texts()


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


@pytest.mark.parametrize("removal", ["commit dropped", "line scrubbed", "file scrubbed"])
def test_a_secret_removed_by_a_force_push_does_not_return(pair, server, tmp_path, removal):
    first, second = pair
    edit(first, "two", "the vault code is hunter2hunter2")
    converge(first, second)
    edit(second, "the vault code", "our vault code")
    second.write("later.md", "unpushed work")
    clone = server.clone(tmp_path / "scrubber")
    if removal == "commit dropped":
        git(clone, "reset", "--hard", "HEAD~")
    else:
        (clone / "a.md").write_text(LINES) if removal == "line scrubbed" else (clone / "a.md").unlink()
        git(clone, "commit", "-a", "--amend", "--no-edit")
    git(clone, "push", "--force")
    second.replica.sync(fetch=False, push=True)  # A push that comes before any fetch.
    notes = converge(first, second)
    assert notes["later.md"] == "unpushed work"
    assert "hunter2" not in git(server.repository, "log", "--all", "-p")
    assert "force-push" in first.write("next.md", "text").warnings[0]
    assert any("force-push" in problem["cause"] for problem in first.status().problems)
    first.run("repair")
    assert not first.write("next.md", "more").warnings


@pytest.mark.parametrize(
    ("trouble", "cause", "fix"),
    [
        ("token", "has expired", "MEMSTREAM_GIT_TOKEN"),
        ("GH006: Protected branch update failed", "is protected", "--branch"),
        (
            "GH013: Repository rule violations found. GITHUB PUSH PROTECTION",
            "push protection",
            "memstream repair",
        ),
    ],
)
def test_a_refusal_shows_in_status_and_in_the_next_write(machine, server, trouble, cause, fix):
    user = machine("laptop")
    if trouble == "token":
        server.token = "renewed"
    else:
        server.refuse(trouble)
    user.write("a.md", "one")
    with pytest.raises(RemoteError):
        user.exchange()
    (problem,) = [problem for problem in user.status().problems if problem["where"] == "remote"]
    (warning,) = user.write("a.md", "two").warnings
    assert cause in problem["cause"] and fix in problem["fix"] and fix in warning
    server.refuse(trouble, when="false")
    save_variable(user.home, "MEMSTREAM_GIT_TOKEN", server.token)
    user.exchange()
    assert not user.write("a.md", "three").warnings


def test_repair_takes_a_refused_secret_out_of_unpushed_history(machine, server):
    user = machine("laptop")
    server.refuse("GH013: push protection", when="git log -p $old..$new | grep -q odd-secret")
    user.write("a.md", "odd-secret")
    user.write("a.md", "clean")
    user.write("b.md", "other")
    with pytest.raises(RemoteError, match="push protection"):
        user.exchange()
    assert user.json("repair")["replaced"] == 3
    assert git(server.repository, "show", "trunk:a.md", "trunk:b.md") == "cleanother"


@pytest.fixture
def outrun(machine, server, tmp_path, monkeypatch):
    """A machine with a backlog. Someone else pushes whenever it has replayed more than five commits in a row."""
    user, clone, replay, replayed = (
        machine("laptop"),
        server.clone(tmp_path / "busy"),
        Rebase.replay,
        Counter(),
    )

    def push_elsewhere():
        git(clone, "pull", "--quiet")
        (clone / "busy.md").write_text(str(replayed.total()))
        git(clone, "add", "busy.md")
        git(clone, "commit", "-m", "Elsewhere")
        git(clone, "push")

    def slowly(rebase, *arguments):
        replay(rebase, *arguments)
        replayed[rebase] += 1
        if replayed[rebase] == 6:
            push_elsewhere()

    monkeypatch.setattr(Rebase, "replay", slowly)
    monkeypatch.setattr(parts, "SMALLEST", 2)
    for number in range(20):
        user.write("a.md", f"version {number}", message=f"Say {number}")
    push_elsewhere()
    return user


def pushed_messages(server):
    return git(server.repository, "log", "--reverse", "--format=%s", "trunk", "--", "a.md").splitlines()


def test_a_backlog_that_others_outrun_goes_up_in_parts(outrun, server):
    assert outrun.replica.round(fetch=True, push=True)
    outrun.replica.round(fetch=True, push=False)
    assert 0 < outrun.status().store.unpushed == 20 - len(pushed_messages(server)) < 20
    outrun.write("a.md", "version 20", message="Say 20")
    outrun.exchange()
    assert pushed_messages(server) == [f"Say {number}" for number in range(21)]
    assert outrun.git("rev-parse", "HEAD") == git(server.repository, "rev-parse", "trunk")
    assert sorted(outrun.texts()) == ["a.md", "busy.md"]
    assert "parts" not in outrun.git("for-each-ref")


@pytest.mark.parametrize("arrived", [True, False])
def test_a_part_is_sent_once_though_its_process_dies(outrun, server, monkeypatch, arrived):
    assert outrun.replica.round(fetch=True, push=True)
    push = Remote.push

    def die(*arguments):
        if arrived:
            push(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Remote, "push", die)
        outrun.exchange()
    replica.Replica(outrun.home).sync(fetch=False, push=True)
    assert pushed_messages(server) == [f"Say {number}" for number in range(20)]
    assert sorted(outrun.texts()) == ["a.md", "busy.md"]


def test_no_part_shows_a_note_that_turns_private_in_a_later_one(outrun, server):
    move(outrun, "a.md", "b.md")
    outrun.write("b.md", PRIVATE + "version 19")
    outrun.write("b.md", "---\nsync: true\n---\nshared again")
    assert outrun.replica.round(fetch=True, push=True)
    assert git(server.repository, "show", "trunk:a.md").startswith(PRIVATE + "version")
    outrun.exchange()
    assert outrun.texts()["b.md"] == "---\nsync: true\n---\nshared again"
    assert sorted(outrun.texts()) == ["b.md", "busy.md"]


def test_a_conflict_that_spans_parts_makes_one_copy(outrun, machine):
    other = machine("other")
    other.write("a.md", "theirs")
    other.exchange()
    for _ in range(3):  # Each lost race halves the parts.
        outrun.replica._parts.shrink()
    outrun.exchange()
    (copy,) = filter(is_conflict_copy, notes := outrun.texts())
    assert (notes["a.md"], notes[copy]) == ("theirs", PRIVATE + "version 19")


def test_repair_between_two_parts_undoes_nobodys_change(outrun, server):
    assert outrun.replica.round(fetch=True, push=True)
    server.down = True
    assert replica.Replica(outrun.home).repair()[0] == 20 - len(pushed_messages(server))
    assert sorted(outrun.texts()) == ["a.md", "busy.md"]
    assert outrun.texts()["a.md"] == "version 19"


def test_write_pushed_waits_for_the_remote(pair, server):
    first, second = pair
    first.write("other.md", "from elsewhere")
    first.exchange()
    second.configure(write="pushed")
    assert second.write("b.md", "text").commit == git(server.repository, "rev-parse", "trunk")
    server.down = True
    for _ in range(2):  # The repeat changes nothing, and must not pass for pushed.
        with pytest.raises(RemoteError, match="not pushed"):
            second.write("b.md", "more")


def test_the_hub_batches_pushes_fetches_and_works_offline(pair, server, receiver):
    first, second = pair
    first.configure(fetch_seconds=0.3, sinks={"hook": receiver.table()})
    first.sync()
    second.write("elsewhere.md", "from the desktop")
    second.exchange()
    eventually(lambda: receiver.contents() == ["from the desktop"])
    server.down = True
    first.write("offline.md", "on a train")
    status = first.json("sync", status=1)
    assert (status["behind"], status["store"]["unpushed"]) == (["remote"], 1)
    assert "cannot be reached" in status["problems"][0]["cause"]
    assert len(receiver.accepted) == 1
    server.down, before = False, server.pushes
    for number in range(50):
        first.write("burst.md", str(number))
    eventually(lambda: receiver.contents()[-1] == "49")
    assert len(receiver.accepted) == 52
    assert server.pushes - before <= 2
    server.answering.clear()
    first.write("hanging.md", "is written all the same")
    first.down()


class PlainClone:
    """Someone with only git, who settles conflicts by keeping both sides."""

    def __init__(self, folder):
        self.folder = folder
        (folder / ".git" / "info").mkdir(exist_ok=True)
        (folder / ".git" / "info" / "attributes").write_text("* merge=union\n")

    def texts(self):
        return {file.name: file.read_text() for file in self.folder.glob("*.md") if file.name != "index.md"}

    def change(self, path, text, to=None):
        (self.folder / path).unlink(missing_ok=True)
        if text is not None:
            (self.folder / (to or path)).write_text(text)
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "--allow-empty", "-m", "By hand")

    def exchange(self):
        with suppress(AssertionError):
            git(self.folder, "pull", "--no-rebase", "--no-commit", "-X", "no-renames")
        git(self.folder, "add", "-A")
        with suppress(AssertionError):
            git(self.folder, "commit", "-m", "Merge")
        git(self.folder, "push")


def change_home(user, chance, path, text, to=None):
    if to:
        move(user, path, to)
    elif text is None:
        user.memory.delete(path, author=AGENT)
    elif chance.random() < 0.3:
        (user.home.clone / path).write_text(text)
        user.memory.absorb()
    else:
        user.write(path, text)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_two_homes_and_a_plain_clone_converge_and_lose_no_text(machine, server, tmp_path, seed):
    chance, homes = random.Random(seed), [machine("first"), machine("second")]
    plain = PlainClone(server.clone(tmp_path / "plain"))
    written, discarded = set(), set()
    homes[0].sync()
    for step in range(90):
        who = chance.choice([*homes, plain])
        notes, (path, other) = who.texts(), chance.sample([f"{name}.md" for name in "abcde"], 2)
        text, to, action = notes.get(path), None, chance.random()
        if action < 0.25:
            who.exchange()
            continue
        if text is not None and action < 0.33:
            discarded |= set(re.findall(r"fact-\d+", text))
            text = None
        elif text is not None and action < 0.43 and other not in notes:
            to = other
        elif text is not None and action < 0.5 and "sync:" not in text:
            text = PRIVATE + text
        else:
            lines = (text or "").splitlines(keepends=True)
            lines.insert(chance.randint(3 * (text or "").startswith("---"), len(lines)), f"fact-{step}\n")
            text = "".join(lines)
            written.add(f"fact-{step}")
        plain.change(path, text, to) if who is plain else change_home(who, chance, path, text, to)
    for who in (*homes, plain, *homes):
        who.exchange()
    tip = git(server.repository, "rev-parse", "trunk")
    for user in homes:
        user.sync()
        assert user.texts() == plain.texts()
        assert user.folded() == user.synced()
        assert user.git("status", "--porcelain") == ""
    survivors = "".join(plain.texts().values())
    assert written - discarded <= set(re.findall(r"fact-\d+", survivors))
    assert "<<<<" not in survivors
    for user in homes:
        user.sync()
    assert git(server.repository, "rev-parse", "trunk") == tip
