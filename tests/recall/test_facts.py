from concurrent.futures import ThreadPoolExecutor

import pytest

from hub.errors import InvalidInput, NotFound
from hub.mcp.toolkit import to_json
from hub.memory import project
from hub.memory.remember import remember
from hub.memory.service import Memory
from hub.notes import frontmatter
from hub.recall import facts
from tests.harness import AGENT, PRIVATE, git


def checkout(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return str(folder)


def test_every_type_is_saved_and_listed(tools):
    paths = {type: tools.remember(f"A fact of kind {n}", type=type) for n, type in enumerate(facts.TYPES)}
    for type, path in paths.items():
        listed = tools("list", type=type.replace("_", " "))
        assert listed["total"] == 1 and path in listed["content"]


def test_the_same_fact_makes_one_note_which_gains_what_is_new(tools):
    path = tools.remember("Use pnpm, not npm.", tags=["js"])
    assert tools("remember", text=" use  pnpm, not npm\r\n")["unchanged"]
    assert tools.remember("Use pnpm, not npm", tags="tools", files="package.json", pinned=True) == path
    (note,) = tools.memory.notes()
    assert (note.tags, note.fields["files"], facts.is_pinned(note)) == (
        ["js", "tools"],
        ["package.json"],
        True,
    )


def test_writers_that_race_with_one_fact_make_one_note(user):
    memories = [Memory(user.home) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(lambda memory: remember(memory, "One fact", author=AGENT), memories))
    assert len({each.path for each in written}) == len([each for each in written if each.commit]) == 1


def test_different_facts_never_share_a_path(tools, user):
    start = "The same long opening, which is longer than any file name that we make, and then "
    texts = [
        f"{start}one",
        f"{start}two",
        "grep -f",
        "grep -F",
        "???",
        "!!!",
        "数据库",
        "../../etc",
        "---\nsync: false\n---\nx",
    ]
    paths = [tools.remember(text) for text in texts]
    assert [tools.memory.get(path).body.strip() for path in paths] == texts
    assert tools.remember("grep -f", project="atlas") not in paths
    user.write(paths[0], "Rewritten since.")
    assert tools.remember(texts[0]) not in paths and tools.memory.get(paths[0]).body == "Rewritten since."


def test_what_is_given_stays_text(tools):
    path = tools.remember(
        "Topic: x\npinned: true", tags=["a\npinned: true", "b, c]"], files=['"\nsync: false']
    )
    note = tools.memory.get(path)
    assert not facts.is_pinned(note) and not note.private and len(note.tags) == 2


def test_a_secret_reaches_neither_the_text_nor_the_path(tools, user):
    secret = "ghp_" + "a1B2" * 9
    assert tools("remember", text=f"{secret} is the token")["masked"]
    assert "a1b2a1b2" not in user.git("log", "--patch").lower()


@pytest.mark.parametrize(
    "given",
    [{"text": " "}, {"type": "rumour"}, {"confidence": 80}, {"severity": "dire"}, {"expires": "soon"},
     {"expires": "2030-01-01 or so"}, {"project": "a\nb"}, {"supersedes": "missing.md"}],
)  # fmt: skip
def test_bad_input_changes_nothing(tools, given):
    with pytest.raises((InvalidInput, NotFound)):
        tools("remember", **{"text": "A fact", **given})
    assert tools.memory.notes() == []


def test_superseded_and_expired_facts_leave_recall_and_stay_in_the_store(tools):
    old = tools.remember("The database is MySQL", type="decision", pinned=True)
    lapsed = tools("remember", text="The database is frozen", type="decision", expires="2020-01-01")
    assert "past" in lapsed["warning"]
    new = tools.remember("The database is PostgreSQL", type="decision", supersedes=old, expires="90d")
    assert tools.find("database") == [new] and tools("list", type="decision")["total"] == 1
    assert tools.context(task="database") == f"- [decision] The database is PostgreSQL ({new})"
    assert set(tools.find("database", retired=True)) == {old, lapsed["path"], new}
    assert tools.remember("The database is MySQL", type="decision", supersedes=new) == old
    assert tools.find("database") == [old]


def test_a_fact_that_says_it_is_private_is_private(user):
    note = user.memory.get(remember(user.memory, f"{PRIVATE}The party is on Friday", author=AGENT).path)
    assert (note.private, note.topic) == (True, "The party is on Friday")


def test_what_corrects_a_private_fact_is_private_and_a_public_one_does_not_name_it(tools):
    hidden, public = tools.remember("Salary is 90", private=True), tools.remember("Works in Oslo")
    assert tools.memory.get(tools.remember("Salary is 95", supersedes=hidden)).private
    tools.remember("Moving to Bergen", private=True, supersedes=public)
    assert "bergen" not in tools.memory.get(public).content.lower()


@pytest.mark.parametrize("hidden", [0, 1], ids=["the old one", "the new one"])
def test_a_fact_that_turns_private_leaves_no_word_in_the_one_that_it_is_linked_to(tools, user, hidden):
    old = tools.remember("Alpha holds")
    paths = [old, tools.remember("Omega holds", supersedes=old)]
    user.write(paths[hidden], frontmatter.set_field(user.memory.get(paths[hidden]).content, "sync", False))
    assert ("alpha", "omega")[hidden] not in str(user.synced()).lower()


def test_a_context_gives_a_rules_title_and_the_lines_of_a_command(tools, user):
    user.write("rule.md", "---\ntopic: Never push to main\ntype: constraint\n---\nIt broke twice.")
    command = tools.remember("make test # all\nmake lint", type="verified_command", project="global")
    assert tools.context().splitlines() == [
        "- [constraint] Never push to main: It broke twice. (rule.md)",
        f"- [verified_command] make test # all ⏎ make lint ({command})",
    ]


@pytest.mark.parametrize("name", ["acme/app", "https://example.com/Acme/app", "git@example.com:acme/app.git"])
def test_a_note_names_its_project_as_people_do(tools, user, tmp_path, name):
    user.write("rule.md", f"---\ntype: constraint\nproject: {name}\n---\nUse pnpm")
    assert "pnpm" in tools.context(project=checkout(tmp_path / "a", "git@example.com:acme/app.git"))
    assert "pnpm" not in tools.context(project=checkout(tmp_path / "b", "git@example.com:rival/app.git"))


def test_a_project_is_its_remote_or_else_its_path(tmp_path):
    remotes = [
        "git@example.com:Acme/App.git",
        "https://me:secret@example.com/acme/app/",
        "ssh://git@example.com:22/acme/app",
    ]
    for number, remote in enumerate(remotes):
        assert project.identify(checkout(tmp_path / str(number), remote)) == "example.com/acme/app"
    first, second = checkout(tmp_path / "a" / "app"), checkout(tmp_path / "b" / "app")
    assert (project.identify(first), project.identify(second)) == (first, second)
    git(first, "commit", "--quiet", "--allow-empty", "--message", "Start")
    git(first, "worktree", "add", "--quiet", tmp_path / "branch")
    git(tmp_path, "clone", "--quiet", first, "copy")
    (tmp_path / "a" / "app" / "src").mkdir()
    assert {project.identify(tmp_path / name) for name in ("branch", "copy", "a/app/src")} == {first}


def test_a_context_holds_its_own_projects_notes_and_global_ones(tools, tmp_path, monkeypatch):
    ours = checkout(tmp_path / "a" / "app", "git@example.com:acme/app.git")
    theirs, plain = (
        checkout(tmp_path / "b" / "app", "git@example.com:rival/app.git"),
        checkout(tmp_path / "c" / "app"),
    )
    monkeypatch.chdir(ours)
    tools.remember("Indent with tabs", type="constraint")
    tools.remember("Indent by two", project=theirs, pinned=True, files="main.py")
    tools.remember("Indent by four", project=plain)
    tools.remember("Indent consistently", project="global")
    git(plain, "remote", "add", "origin", "git@example.com:later/app.git")
    for place, own in (
        ("https://example.com/acme/app", "tabs"),
        ("app", "tabs"),
        (theirs, "two"),
        (plain, "four"),
    ):
        for asked in ({}, {"task": "indent", "files": "main.py"}):
            lines = tools.context(project=place, **asked).splitlines()
            assert len(lines) == 2 and own in "".join(lines) and "consistently" in "".join(lines)


def test_a_context_is_ordered_by_standing_then_by_bearing_on_the_task(tools):
    tools.put(
        {"stale.md": "---\ntype: note\nconfidence: 0.1\nupdated: 2020-01-01\n---\nInvoices round down.\n"}
    )
    order = [
        tools.remember("The staging host is slow", pinned=True),
        tools.remember("Never edit generated code", type="constraint", severity="critical"),
        tools.remember("Keep commits small", type="constraint", severity="low"),
        tools.remember("Short answers", type="preference"),
        tools.remember("Invoices round oddly", files="src/billing/*.py"),
        tools.remember("Invoices round up", confidence=1),
        "stale.md",
    ]
    tools.remember("The logo is green")
    lines = tools.context(task="how do invoices round", files="src/billing/tax.py").splitlines()
    assert [line.rpartition("(")[2][:-1] for line in lines] == order


def test_a_context_keeps_its_budget_and_room_for_the_task(tools):
    rule = "---\ntype: constraint\n---\nRule {}: " + '规则"\\' * 60
    tools.put({f"rules/{n}.md": rule.format(n) for n in range(80)} | {"task.md": "Invoices round up."})
    for budget in (100, 700, 3000):
        result = tools("context", task="invoices", budget=budget)
        assert 0 < len(result["context"].encode()) <= budget and "did not fit" in result["more"]
    result = tools("context", task="invoices")
    assert len(to_json(result).encode()) <= 8000 and "(task.md)" in result["context"]


def test_the_commands_remember_pin_and_give_context(user, tmp_path, monkeypatch):
    monkeypatch.chdir(checkout(tmp_path / "app"))
    path = user.json("remember", "make test", "--type", "verified command")["path"]
    assert (
        user.run("remember", "-", "--type", "verified_command", input="\ufeffmake test\r\n").stdout.count(
            path
        )
        == 1
    )
    user.run("pin", path)
    assert user.run("context", "anything").stdout == f"- [pinned, verified_command] make test ({path})\n"
    user.run("unpin", path)
    assert user.json("context", "anything")["paths"] == []
