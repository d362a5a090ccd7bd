"""Tools that read and change one note, and the tool that says how things stand."""

import asyncio
from typing import Any

from pydantic import Field

from hub.mcp.toolkit import Arguments, Caller, Result, Tool, fitting, next_page
from hub.notes.note import MAX_BYTES


class GetArguments(Arguments):
    path: str | None = Field(None, description="Omit for all synced notes as one text")
    offset: int = Field(0, ge=0, description="With limit, a part, in characters")
    limit: int = Field(MAX_BYTES, ge=1)


def _get(caller: Caller, arguments: GetArguments) -> Result:
    if not arguments.path:
        content, result = caller.memory.whole_text(), Result(sha=None, updated_at=None)
    elif note := caller.memory.get(arguments.path):
        content, result = note.content, Result(sha=note.sha, updated_at=note.updated, path=note.path)
    else:
        return {"content": "", "sha": None, "updated_at": None, "error": f"File not found: {arguments.path}"}
    end = arguments.offset + arguments.limit
    if arguments.offset or end < len(content):
        result |= {"sha": None, "partial": True}  # With a sha, this part could be written over the whole.
    if end < len(content):
        result |= next_page("memory_get", end)
    return {"content": content[arguments.offset : end], **result}


class UpdateArguments(Arguments):
    content: str = Field(description="The whole note: markdown, with frontmatter such as topic and tags")
    path: str | None = Field(None, description="Such as projects/atlas.md. Omit to add to context/general.md")
    sha: str | None = Field(None, description="From memory_get. Needed to replace a note")
    message: str | None = None


def _update(caller: Caller, arguments: UpdateArguments) -> Result:
    return caller.memory.update(
        arguments.path, arguments.content, sha=arguments.sha, message=arguments.message, author=caller.author
    ).result()


class DeleteArguments(Arguments):
    path: str
    sha: str | None = Field(None, description="Delete only this version")
    message: str | None = None


def _delete(caller: Caller, arguments: DeleteArguments) -> Result:
    written = caller.memory.delete(
        arguments.path, sha=arguments.sha, message=arguments.message, author=caller.author
    )
    return {**written.result(), "deleted": True}


def _status(caller: Caller, _: Arguments) -> Result:
    from hub.daemon.report import report  # Loads the NATS client, which no other tool needs.

    status = asyncio.run(report(caller.memory))
    brief = {"name", "type", "state", "backlog", "lag_seconds", "dead_letters"}
    result = status.model_dump(exclude={"sinks", "problems"})
    sinks = [sink.model_dump(include=brief) for sink in status.sinks]
    return {**result, "sinks": sinks, "problems": status.problems[: fitting(status.problems, 4000)]}


TOOLS: list[Tool[Any]] = [
    Tool("memory_get", "Read a note, and the sha needed to replace it.", "reads", GetArguments, _get),
    Tool(
        "memory_update",
        "Create or replace a note. On a conflict, the error holds the current content and sha: merge and resend.",
        "changes",
        UpdateArguments,
        _update,
    ),
    Tool("memory_delete", "Delete a note. It stays in history.", "changes", DeleteArguments, _delete),
    Tool(
        "memory_status",
        "Whether everything is pushed and delivered, and if not, the fix.",
        "reads",
        Arguments,
        _status,
    ),
]
