import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from hub.home import Home
from hub.memory.service import Memory
from tests.fakes.receiver import Receiver
from tests.harness import NatsServer, User

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

SAMPLES = os.environ.get("MEMSTREAM_TEST_DATA")
FOREIGN_SETTINGS = (
    "MEMSTREAM_",
    "GIT_",
    "GITHUB_",
    "NOTION_",
    "GOOGLE_",
    "PACK_",
    "AWS_",
    "XDG_",
    "PATHMARK_",
)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the real home folder, or any real service's settings."""
    for name in list(os.environ):
        if name.startswith(FOREIGN_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    person = tmp_path / "person"
    person.mkdir()
    (person / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    monkeypatch.setenv("HOME", str(person))
    monkeypatch.setenv("MEMSTREAM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # No model, so search is by keyword. tests/recall has one.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def samples():
    if not SAMPLES:
        pytest.skip("MEMSTREAM_TEST_DATA is not set")
    return Path(SAMPLES)


@pytest.fixture
def memory():
    with Memory(Home()) as opened:
        yield opened


@pytest.fixture
def make_user(tmp_path):
    users = []

    def make(name="home"):
        users.append(User(tmp_path / name))
        return users[-1]

    yield make
    for user in users:
        user.close()


@pytest.fixture
def user(make_user):
    return make_user()


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def nats_server(tmp_path):
    """A stock server, with its default limits."""
    with NatsServer(tmp_path / "outside-nats") as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skipped test: {report.longrepr}"
    return report
