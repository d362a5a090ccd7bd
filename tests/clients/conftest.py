import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from hub.cli.main import cli


@pytest.fixture(autouse=True)
def person(isolated, monkeypatch, tmp_path):
    """The user's home folder. No variable points a client's settings anywhere else."""
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("hub.clients.catalog._applications", lambda: Path.home() / ".config")
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    return Path.home()


@pytest.fixture
def run():
    """The command line, in this process."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke
