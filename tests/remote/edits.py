"""Changes that two machines make to one note."""

from hub.memory import editing
from tests.harness import AGENT

LINES = "one\n\ntwo\n\nthree\n"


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
