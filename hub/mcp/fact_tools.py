"""Tools that save one fact and that gather what bears on a task."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hub.mcp.toolkit import BUDGET, Arguments, Caller, Result, Tool, to_json
from hub.memory import context, project
from hub.memory.remember import remember
from hub.recall import facts

Texts = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Type = Annotated[facts.Type, BeforeValidator(lambda given: facts.type_name(str(given)))]
_PROJECT = "A folder, git remote or name, or global. Default: the current folder's"


class RememberArguments(Arguments):
    text: str = Field(description="One fact, complete in itself")
    type: Type = "note"
    tags: Texts = []
    project: str | None = Field(None, description=_PROJECT)
    files: Texts = Field([], description="Files that it is about")
    severity: facts.Severity | None = None
    confidence: float | None = Field(None, description="0 to 1")
    pinned: bool = Field(False, description="Always in context")
    private: bool = Field(False, description="Never copied to other tools")
    expires: str | None = Field(None, description="A date, or days such as 90d")
    supersedes: Texts = Field([], description="Paths of notes that this replaces")


def _project(caller: Caller, given: str | None) -> str | None:
    return project.here(caller.memory) if given is None else given


def _remember(caller: Caller, arguments: RememberArguments) -> Result:
    given: dict[str, Any] = arguments.model_dump() | {"project": _project(caller, arguments.project)}
    written = remember(caller.memory, author=caller.author, **given)
    return {**written.result(), "project": project.resolve(caller.memory, given["project"]) or project.GLOBAL}


class ContextArguments(Arguments):
    task: str = ""
    files: Texts = Field([], description="Files that the task touches")
    budget: int = Field(context.BUDGET, description="Bytes")
    project: str | None = Field(None, description=_PROJECT)


def _context(caller: Caller, arguments: ContextArguments) -> Result:
    given: dict[str, Any] = arguments.model_dump() | {"project": _project(caller, arguments.project)}
    name = project.resolve(caller.memory, given["project"]) or project.GLOBAL
    while True:
        pack = context.context_pack(caller.memory, **given)
        result: Result = {"context": pack.text, "project": name}
        if pack.omitted:
            result["more"] = f"{pack.omitted} more did not fit: raise budget, or use memory_search."
        excess = len(to_json(result).encode()) - BUDGET  # JSON's escapes can double a text.
        if excess <= 0 or arguments.budget > context.BUDGET:
            return result
        given["budget"] -= max(200, excess // 6)


TOOLS: list[Tool[Any]] = [
    Tool(
        "memory_remember",
        "Save one lasting fact, with no path to choose. Saving it again makes no second note.",
        "adds",
        RememberArguments,
        _remember,
    ),
    Tool(
        "memory_context",
        "Call before a task: this project's pinned notes, constraints and preferences, then what bears on the task.",
        "reads",
        ContextArguments,
        _context,
    ),
]
