import pytest

from hub.memory.joining import join
from tests.fakes.git_server import GitServer


@pytest.fixture
def server(tmp_path):
    with GitServer(tmp_path / "server") as running:
        yield running


@pytest.fixture
def machine(make_user, server):
    """Makes a home that has joined the server, with these settings."""

    def make(name, **settings):
        user = make_user(name)
        join(user.home, server.url, token=server.token)
        user.configure(**settings)
        return user

    return make
