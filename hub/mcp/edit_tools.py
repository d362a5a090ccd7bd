"""Tools that edit part of a note, and look back."""

from itertools import islice
from typing import Any, Literal

from pydantic import Field

from hub.errors import InvalidInput
from hub.mcp.toolkit import BUDGET, Arguments, Caller, Result, Tool, fitting, next_page
from hub.memory import editing, history
from hub.memory.transaction import Transaction, Written


class EditArguments(Arguments):
    path: str
    op: Literal["append", "replace", "section", "move", "restore"]
    text: str | None = Field(None, description="For append, replace and section")
    old: str | None = Field(None, description="replace: exact text that occurs once")
    heading: str | None = Field(None, description="section: the heading whose text is replaced")
    to: str | None = Field(None, description="move: the new path")
    commit: str | None = Field(
        None, description="restore: the version. Omit to undo the last change or deletion"
    )
    message: str | None = None

    def need(self, name: str) -> str:
        value: str | None = getattr(self, name)
        if value is None:
            raise InvalidInput(f"op={self.op} needs `{name}`.")
        return value


def _edit(caller: Caller, arguments: EditArguments) -> Result:
    path, need = arguments.path, arguments.need

    def change(transaction: Transaction) -> Written:
        match arguments.op:
            case "append":
                return editing.append(transaction, path, need("text"))
            case "replace":
                return editing.replace(transaction, path, need("old"), need("text"))
            case "section":
                return editing.replace_section(transaction, path, need("heading"), need("text"))
            case "move":
                return transaction.move(path, need("to"))
            case "restore":
                return history.restore(transaction, caller.memory.store, path, arguments.commit)

    message = arguments.message or (
        f"{arguments.op.title()} {path}" if arguments.op in ("move", "restore") else None
    )
    return caller.memory.write(change, message, caller.author).result()


class HistoryArguments(Arguments):
    path: str | None = Field(None, description="Omit for all notes")
    commit: str | None = Field(None, description="Show this change's diff")
    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


def _history(caller: Caller, arguments: HistoryArguments) -> Result:
    store, offset = caller.memory.store, arguments.offset
    caller.memory.absorb([arguments.path] if arguments.path else [])
    if arguments.commit:
        found = history.revision(store, arguments.path, arguments.commit)
        summary, text = found.summary(), history.diff(store, found.changes)[offset:]
        shown = min(len(text), BUDGET)
        while fitting([summary, text[:shown]]) < 2 and shown > 100:
            shown = shown * 3 // 4
        return {
            **summary,
            "diff": text[:shown],
            **(next_page("memory_history", offset + shown) if shown < len(text) else {}),
        }
    page = islice(history.revisions(store, arguments.path), offset, offset + arguments.limit + 1)
    changes = [found.summary() for found in page]
    shown = min(fitting(changes), arguments.limit)
    return {
        "changes": changes[:shown],
        **(next_page("memory_history", offset + shown) if shown < len(changes) else {}),
    }


TOOLS: list[Tool[Any]] = [
    Tool(
        "memory_edit",
        "Change part of a note, move it or restore it. Needs no earlier read.",
        "changes",
        EditArguments,
        _edit,
    ),
    Tool(
        "memory_history",
        "Recent changes or one note's versions, with who wrote each; or a diff.",
        "reads",
        HistoryArguments,
        _history,
    ),
]
