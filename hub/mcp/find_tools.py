"""Tools that find notes."""

from typing import Any

from pydantic import Field

from hub.mcp.toolkit import BUDGET, Arguments, Caller, Result, Tool, fitting, next_page, to_json
from hub.notes import index_file, paths
from hub.recall.listing import Filter, Summary

_MOST_ROWS = 300
_MOST_TAGS = 10


class ListArguments(Arguments):
    tag: str | None = None
    topic: str | None = Field(None, description="Part of a topic")
    dir: str | None = Field(None, description="A folder, such as projects")
    offset: int = Field(0, ge=0, le=10**9)


def _list(caller: Caller, arguments: ListArguments) -> Result:
    only = Filter(tag=arguments.tag, topic=arguments.topic, dir=arguments.dir)
    listing = caller.memory.list(only, offset=arguments.offset, limit=_MOST_ROWS)
    rows, folder = [], None
    for note in listing.notes:
        heading = (
            "" if folder == (folder := paths.top_folder(note.path)) else f"{index_file.heading(folder)}\n"
        )
        rows.append(heading + _row(note))
    result: Result = {"mode": "v2", "total": listing.total}
    if only == Filter() and not arguments.offset and fitting(rows) < listing.total:
        folders = list(caller.memory.folders().items())
        result["folders"] = dict(folders[: fitting(folders, 1000)])
    shown = fitting(rows, BUDGET - 400 - len(to_json(result).encode()))
    if arguments.offset + shown < listing.total:
        result |= next_page("memory_list", arguments.offset + shown)
        result["more"] += " Or narrow it with dir, tag or topic."
    return {"content": "\n".join([index_file.TITLE, *(rows[:shown] or ["\nNo notes."])]), **result}


def _row(note: Summary) -> str:
    flags = " (private)" * note.private + " (expired)" * note.expired
    return index_file.row(note.path, note.topic + flags, note.tags[:_MOST_TAGS], note.updated)


class SearchArguments(Arguments):
    query: str
    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


def _search(caller: Caller, arguments: SearchArguments) -> Result:
    found = caller.memory.search(arguments.query, offset=arguments.offset, limit=arguments.limit)
    results = [
        {
            "path": hit.note.path,
            "topic": hit.note.topic,
            "tags": hit.note.tags[:_MOST_TAGS],
            "snippet": hit.snippet,
        }
        for hit in found.hits
    ]
    shown = len(results) if "limit" in arguments.model_fields_set else fitting(results)
    more = next_page("memory_search", arguments.offset + shown) if found.more or shown < len(results) else {}
    return {"results": results[:shown], "mode": "v2", **more}


TOOLS: list[Tool[Any]] = [
    Tool("memory_list", "List notes with their topics and tags.", "reads", ListArguments, _list),
    Tool(
        "memory_search",
        "Search all notes by words or exact text, best first.",
        "reads",
        SearchArguments,
        _search,
    ),
]
