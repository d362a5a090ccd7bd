import random
import re
from contextlib import suppress

import pytest

from hub.config import save_variable
from hub.errors import RemoteError
from tests.harness import AGENT, PRIVATE, eventually, git
from tests.remote.edits import LINES, converge, edit, move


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
