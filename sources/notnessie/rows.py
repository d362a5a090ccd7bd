"""A row of one of NotNessie's tables, as a record."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, get_args

from hub.source import Bad, Item, NoteType, Record, Removed, timestamp
from sources.notnessie.schema import Table, plain

_TYPES: dict[str, NoteType] = {plain(name): name for name in get_args(NoteType)} | {"projectfact": "note"}
_CONFIDENCE = {"low": 0.3, "medium": 0.6, "high": 0.9}
_FALSE = (None, False, 0, "", "0", "f", "false", "n", "no")
_LIVE = ("active", "live", "current", "open", "approved", "verified")
_GONE = ("t", "true", "y", "yes", "deleted", "removed", "trashed", "forgotten")


def to_item(
    role: str, table: Table, row: dict[str, Any], projects: dict[str, str], top_confidence: float
) -> Item:
    """`projects` gives each project's path by its id, and `top_confidence` shows the table's scale."""
    value = {name: row[column] for name, column in table.fields.items()}
    extra = {column: item for column, item in row.items() if column not in table.fields.values()}
    extra = {column: item for column, item in extra.items() if item not in (None, "", [], {})}
    identifier = _text(value.get("id", value.get("command")))
    project = _text(value.get("project"))
    where, within = f"{table.name} {identifier[:80] if 'id' in value else 'row'}", f"{role} {project}"
    if not identifier:
        return Bad(where=table.name, why="A row has no id.")
    if (is_deleted := _is_deleted(value.get("deleted"))) is None:
        why = f"It is unclear whether `{_text(value['deleted'])[:40]}` in {table.fields['deleted']} means deleted."
        return Bad(where=where, id=identifier, why=why)
    if is_deleted:
        return Removed(id=identifier, where=where, within=within, why="deleted")
    title, text = _text(value.get("title")), _text(value.get("text"))
    kind: NoteType
    if role == "verified_commands":
        kind, title = "verified_command", _text(value["command"])
        text = title and f"{_fenced(title)}\n\n{text}"
        extra["exit_code"] = value.get("exit_code")
        if text and extra["exit_code"] not in _FALSE:  # An agent sees the text, and would trust the command.
            text = f"{text.rstrip()}\n\nIts last run failed, with exit code {extra['exit_code']}."
    elif role == "task_summaries":
        kind, text = "task_summary", _task_text(text, value)
    else:
        kind = _TYPES.get(plain(_text(value["type"])), "note")
        if kind == "note":
            extra["origin_type"] = value["type"]
    if not (text := text.strip("\r\n") if text.strip() else title).strip():
        return Bad(where=where, id=identifier, why="It has no text.")
    confidence = _confidence(value.get("confidence"), top_confidence)
    if confidence != value.get("confidence"):
        extra["origin_confidence"] = value["confidence"]
    return Record(
        id=identifier,
        where=where,
        within=within,
        title=title if len(title) <= 200 else "",
        text=text if len(title) <= 200 or title in text else f"{title}\n\n{text}",
        type=kind,
        tags=_list(value.get("tags")),
        projects=[projects.get(project, project)] if project else [],
        created=_moment(value.get("created")),
        updated=_moment(value.get("updated")),
        pinned=value.get("pinned") not in _FALSE,
        confidence=confidence,
        severity=_text(value.get("severity") or _nested(extra, "severity")) or None,
        files=_list(value.get("files")),
        extra=extra,
    )


def _is_deleted(value: Any) -> bool | None:
    """The column may be a flag, a time or a status."""
    if not isinstance(value, str) or re.match(r"\d", value):
        return value not in _FALSE
    word = value.strip().lower()
    return False if word in (*_FALSE, *_LIVE) else True if word in _GONE else None


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _list(value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith("["):  # JSON in a text column.
        with suppress(ValueError):
            value = json.loads(value)
    items = value if isinstance(value, list) else [value]
    return [text for item in items if (text := _text(item))]


def _nested(extra: dict[str, Any], key: str) -> Any:
    """A field that has no column may be in a JSON one, such as `metadata`."""
    return next((item[key] for item in extra.values() if isinstance(item, dict) and key in item), None)


def _fenced(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{command}\n{fence}"


def _task_text(summary: str, value: dict[str, Any]) -> str:
    parts = [summary]
    if outcome := _text(value.get("outcome")):
        parts.append(f"Outcome: {outcome}")
    if commands := _list(value.get("commands")):
        parts += ["## Commands run", _fenced("\n".join(commands))]
    if todos := _list(value.get("todos")):
        parts += ["## New TODOs", "\n".join(f"- {todo}" for todo in todos)]
    return "\n\n".join(filter(None, parts))


def _confidence(value: Any, top: float) -> float | None:
    """From 0 to 1. A table whose highest value is 5 could be out of 5 or of 10, so that is not guessed."""
    if isinstance(value, str):
        return _CONFIDENCE.get(value.lower())
    if type(value) not in (int, float) or value < 0:
        return None
    if top <= 1:
        return float(value)
    return round(value / 100, 6) if 10 < top <= 100 else None


def _moment(value: Any) -> str | None:
    try:
        if isinstance(value, int | float):  # Since 1970: in seconds, or in JavaScript's milliseconds.
            return timestamp(datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC))
        moment = datetime.fromisoformat(_text(value))
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError, OSError):
        return _text(value) or None
