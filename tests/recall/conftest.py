import json

import pytest

from hub.mcp import fact_tools, find_tools
from hub.mcp.toolkit import Caller, to_json
from tests.harness import AGENT


class Tools:
    """The tools that find and remember, in this process."""

    def __init__(self, memory):
        self.memory = memory

    def __call__(self, name, /, **arguments):
        (tool,) = (tool for tool in (*find_tools.TOOLS, *fact_tools.TOOLS) if tool.name == f"memory_{name}")
        return json.loads(to_json(tool.call(Caller(self.memory, AGENT), arguments)))

    def put(self, notes):
        with self.memory.transaction() as transaction:
            for path, content in notes.items():
                transaction.put(path, content, dated=False)
            transaction.commit("Add notes", AGENT)

    def find(self, query, **arguments):
        return [result["path"] for result in self("search", query=query, **arguments)["results"]]

    def remember(self, text, **arguments):
        return self("remember", text=text, **arguments)["path"]

    def context(self, **arguments):
        return self("context", **arguments)["context"]


@pytest.fixture
def tools(user, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    monkeypatch.chdir(user.home.root)  # Not a project's folder.
    return Tools(user.memory)
