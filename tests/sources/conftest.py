import pytest

from tests.sources import postgres as server


@pytest.fixture(scope="session")
def postgres():
    with server.running() as running:
        yield running


@pytest.fixture
def database(postgres):
    """Makes a database from a script, and gives its owner's connection and a read-only URL."""
    owners = []

    def make(script):
        owner, url = postgres.database(script)
        owners.append(owner)
        return owner, url

    yield make
    for owner in owners:
        owner.close()
