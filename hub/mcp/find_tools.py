"""Tools that find notes."""

from typing import Any

from pydantic import Field

from hub.mcp.toolkit import BUDGET, Arguments, Caller, Result, Tool, fitting, next_page, to_json
from hub.memory import project
from hub.notes import index_file, paths
from hub.recall.listing import MOST_TAGS, Filter, Summary

_MOST_ROWS = 300


class _Narrowing(Arguments):
    tag: str | None = None
    type: str | None = Field(None, description="As in memory_remember")
    project: str | None = Field(None, description="A folder, git remote or name, or global")
    dir: str | None = Field(None, description="A folder, such as projects")
    since: str | None = Field(None, description="Updated on or after this date")
    until: str | None = None
    offset: int = Field(0, ge=0, le=10**9)

    def filter(self, caller: Caller, *, retired: bool, topic: str | None = None) -> Filter:
        projects = project.names(caller.memory, self.project) if self.project else None
        return Filter(self.tag, topic, self.dir, self.type, self.since, self.until, projects, retired=retired)


class ListArguments(_Narrowing):
    topic: str | None = Field(None, description="Part of a topic")


def _list(caller: Caller, arguments: ListArguments) -> Result:
    only = arguments.filter(caller, retired=not arguments.type, topic=arguments.topic)
    listing = caller.memory.list(only, offset=arguments.offset, limit=_MOST_ROWS)
    rows, folder = [], None
    for note in listing.notes:
        heading = (
            "" if folder == (folder := paths.top_folder(note.path)) else f"{index_file.heading(folder)}\n"
        )
        rows.append(heading + _row(note))
    result: Result = {"mode": "v2", "total": listing.total}
    if only == Filter(retired=True) and not arguments.offset and fitting(rows) < listing.total:
        folders = list(caller.memory.folders().items())
        result["folders"] = dict(folders[: fitting(folders, 1000)])
    shown = fitting(rows, BUDGET - 400 - len(to_json(result).encode()))
    if arguments.offset + shown < listing.total:
        result |= next_page("memory_list", arguments.offset + shown)
        result["more"] += " Or narrow it with dir, tag, type or topic."
    return {"content": "\n".join([index_file.TITLE, *(rows[:shown] or ["\nNo notes."])]), **result}


def _row(note: Summary) -> str:
    return index_file.row(note.path, note.title, note.tags[:MOST_TAGS], note.updated)


class SearchArguments(_Narrowing):
    query: str
    limit: int = Field(10, ge=1, le=1000)
    retired: bool = Field(False, description="Also superseded and expired notes")


def _search(caller: Caller, arguments: SearchArguments) -> Result:
    only = arguments.filter(caller, retired=arguments.retired)
    found = caller.memory.search(arguments.query, only, offset=arguments.offset, limit=arguments.limit)
    results = [hit.result() for hit in found.hits]
    shown = len(results) if arguments.limit > 10 else fitting(results, BUDGET - 800)
    more = next_page("memory_search", arguments.offset + shown) if found.more or shown < len(results) else {}
    return {"results": results[:shown], "mode": "v2", **found.state.result(), **more}


TOOLS: list[Tool[Any]] = [
    Tool("memory_list", "List notes with their topics and tags.", "reads", ListArguments, _list),
    Tool(
        "memory_search",
        "Search all notes by meaning, words or exact text. Gives the matching passages, best first.",
        "reads",
        SearchArguments,
        _search,
    ),
]
