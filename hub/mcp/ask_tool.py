"""The tool that answers a question. It exists only when a provider is configured."""

from typing import Any

from pydantic import Field

from hub.mcp.toolkit import BUDGET, Arguments, Caller, Result, Tool, to_json
from hub.memory.ask import ask
from hub.memory.service import Memory


class AskArguments(Arguments):
    question: str
    project: str | None = Field(None, description="Only this project's notes and global ones")


def _ask(caller: Caller, arguments: AskArguments) -> Result:
    result: Result = ask(caller.memory, arguments.question, project=arguments.project).result()
    while result["answer"] and (size := len(to_json(result).encode())) > BUDGET:
        answer = result["answer"]
        result |= {"answer": answer[: len(answer) * (BUDGET - 100) // size], "truncated": True}
    return result


def tools(memory: Memory) -> list[Tool[Any]]:
    if not memory.committer.config.ask:
        return []
    description = "Have the user's chosen model answer a question from the notes, citing their paths."
    return [Tool("memory_ask", description, "reads", AskArguments, _ask)]
