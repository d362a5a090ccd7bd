import subprocess

from hub.memory import history
from hub.store import maintenance
from tests.harness import AGENT, eventually


def loose(user):
    return int(user.git("count-objects").split()[0])


def test_the_repository_is_packed_by_itself_while_writes_go_on(user):
    user.write("first.md", "one")
    with user.memory.transaction() as transaction:
        for number in range(2 * maintenance.LOOSE_OBJECTS):
            transaction.put(f"bulk/{number}/note.md", f"text {number}")
        transaction.commit("Fill", AGENT)
    graph = user.home.clone / ".git/objects/info/commit-graphs/commit-graph-chain"
    writes = []
    eventually(lambda: writes.append(user.write("busy.md", str(len(writes)))) or graph.exists(), 150)
    assert loose(user) <= 5 * len(writes)
    assert user.memory.get("bulk/7/note.md").content == "text 7"
    assert len(list(history.revisions(user.memory.store, "first.md"))) == 1
    assert len(list(history.revisions(user.memory.store, "busy.md"))) == len(writes)
    assert (
        subprocess.run(["git", "-C", user.home.clone, "fsck", "--strict"], capture_output=True).returncode
        == 0
    )
