import random
import re
from collections import Counter

import pytest

from hub.memory import parts, replica
from hub.memory.merge import is_conflict_copy, make_private
from hub.memory.rebase import Rebase
from hub.store.remote import Remote
from tests.harness import AGENT, PRIVATE, git
from tests.remote.edits import converge, edit, move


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


def push_one_part(user, monkeypatch):
    """Of two commits, with more behind them."""
    monkeypatch.setattr(parts, "SMALLEST", 2)
    for number in range(4):
        user.write("filler.md", str(number))
    for _ in range(3):
        user.replica._parts.shrink()
    assert user.replica.round(fetch=True, push=True)


def test_a_part_does_not_hide_a_note_for_a_later_namesake(pair, monkeypatch):
    first, second = pair
    edit(second, "two", "TWO")
    move(second, "a.md", "b.md")
    second.write("a.md", PRIVATE + "another note")
    push_one_part(second, monkeypatch)
    converge(second, first)
    assert sorted(first.synced()) == ["b.md", "filler.md"]


def test_a_note_that_others_move_between_two_parts_is_followed(pair, monkeypatch):
    first, second = pair
    second.write("new.md", "text\n")
    push_one_part(second, monkeypatch)
    first.exchange()
    move(first, "new.md", "moved.md")
    second.write("new.md", PRIVATE + "text\n")
    assert converge(first, second)["moved.md"] == PRIVATE + "text\n"


@pytest.mark.parametrize("meanwhile", ["someone edits the copy", "another process pushes the rest"])
def test_a_conflict_copy_that_went_up_in_a_part_is_not_overwritten(pair, monkeypatch, meanwhile):
    first, second = pair
    edit(first, "two", "theirs")
    first.exchange()
    edit(second, "two", "ours")
    push_one_part(second, monkeypatch)
    if meanwhile == "another process pushes the rest":
        replica.Replica(second.home).sync(fetch=True, push=True)
    first.exchange()
    (copy,) = filter(is_conflict_copy, first.texts())
    edit(first, "one", "A remark", copy if "edits" in meanwhile else "a.md")
    edit(second, "three", "THREE")
    notes = converge(first, second)
    assert "ours" in notes[copy] and "THREE" not in notes[copy]
    assert all(word in "".join(notes.values()) for word in ("A remark", "THREE"))


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_on_two_machines_lose_no_line_and_publish_no_private_note(machine, monkeypatch, seed):
    monkeypatch.setattr(parts, "SMALLEST", 2)
    chance, first = random.Random(seed), machine("first")

    def new_note(number):
        return "---\ntitle: t\n---\n" + "".join(f"note{number} line{line}\n" for line in range(4))

    for name in "ab":
        first.write(f"{name}.md", new_note(name))
    first.exchange()
    second, added, private, deleted = machine("second"), {}, set(), set()
    for number in range(16):
        user, (path, other) = (
            chance.choice([first, second]),
            chance.sample(["a.md", "b.md", "c.md", "d.md"], 2),
        )
        if not (text := user.texts().get(path)):
            user.write(path, new_note(number))
            added[f"note{number} line0"] = f"note{number}"
            continue
        note = re.search(r"note\w+", text)[0]
        match chance.choice(["edit", "edit", "move", "move", "move", "hide", "delete"]):
            case "edit":
                line = f"line{chance.randrange(4)}\n"
                user.write(path, text.replace(line, f"{line}edit{number}.\n"))
                added[f"edit{number}."] = note
            case "move" if other not in user.texts():
                move(user, path, other)
            case "hide":
                user.write(path, make_private(text))
                private.add(note)
            case "delete":
                user.memory.delete(path, author=AGENT)
                deleted.add(note)
    for _ in range(4 * (seed % 2)):
        second.replica._parts.shrink()
    everything = "".join(converge(first, second).values())
    assert [line for line, note in added.items() if note not in deleted and line not in everything] == []
    assert private.isdisjoint(re.findall(r"note\w+", "".join(first.synced().values())))
