import pytest

from hub.memory.committer import Committer
from hub.memory.joining import join
from hub.memory.replica import Replica
from tests.fakes.git_server import GitServer
from tests.remote.edits import LINES


@pytest.fixture
def server(tmp_path):
    with GitServer(tmp_path / "server", branch="trunk") as running:
        yield running


@pytest.fixture
def machine(make_user, server):
    """Makes a home that has joined the server. It starts no hub by itself: `exchange()` is one round."""

    def make(name):
        user = make_user(name)
        user.memory.committer = Committer(user.memory.store, starts_hub=False)
        join(user.home, server.url, token=server.token)
        replica = user.replica = Replica(user.home)
        user.exchange = lambda: replica.sync(fetch=True, push=True)
        user.texts = lambda: {note.path: note.content for note in user.memory.notes()}
        return user

    return make


@pytest.fixture
def pair(machine):
    first = machine("first")
    first.write("a.md", f"---\nupdated: 2020-01-01\n---\n{LINES}")
    first.exchange()
    return first, machine("second")
