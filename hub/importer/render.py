"""A record as the text of a note."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any, NamedTuple

from hub.importer.contract import Record
from hub.notes import frontmatter, secrets

TITLE_LENGTH = 80
_OURS = frozenset(
    ("topic", "type", "tags", "project", "created", "updated", "ttl", "sync", "pinned", "confidence",
     "severity", "files", "supersedes", "superseded_by", "origin", "origin_id")
)  # fmt: skip
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_FIRST_LINE = re.compile(r"[^\s#>*`-][^\r\n\u2028\u2029]{0,400}")


class Rendered(NamedTuple):
    title: str
    project: str
    """The first one, which decides the folder."""
    content: str
    masked: int


def render(record: Record, kind: str, *, mask: bool) -> Rendered:
    found: list[str] = []

    def clean(text: str) -> str:
        # Before a title is cut short or a value is quoted: either could hide a secret from the masking.
        text, kinds = secrets.mask(text) if mask else (text, [])
        found.extend(kinds)
        return _UNSTORABLE.sub("\ufffd", text)

    text, fields = clean(record.text), _fields(record, kind)
    together = "\n".join(_texts([*record.extra, *filter(None, fields.values())]))
    if _UNSTORABLE.search(together) or (mask and secrets.mask(together)[1]):
        fields = _map_texts(fields, clean)
    title = fields["topic"] = " ".join(fields["topic"].split()) or title_of(text)
    project = fields["project"] or ""
    content = frontmatter.compose(fields, text if text.endswith("\n") else f"{text}\n")
    return Rendered(title, project if isinstance(project, str) else project[0], content, len(found))


def title_of(text: str) -> str:
    first = _FIRST_LINE.search(text)
    line = " ".join(first[0].split()) if first else "Untitled"
    if len(line) <= TITLE_LENGTH:
        return line
    words = line[:TITLE_LENGTH].rpartition(" ")[0]
    return f"{words if len(words) > TITLE_LENGTH // 2 else line[:TITLE_LENGTH]}…"


def _fields(record: Record, kind: str) -> dict[str, Any]:
    projects, last_day = list(record.projects), _day(record.expires)
    fields: dict[str, Any] = {
        "topic": record.title,
        "type": record.type,
        "tags": list(record.tags) or None,
        "project": projects[0] if len(projects) == 1 else projects or None,
        "created": record.created,
        "updated": record.updated or record.created,
        "ttl": last_day,
        "sync": False if record.private else None,
        "pinned": record.pinned or None,
        "confidence": record.confidence,
        "severity": record.severity,
        "files": list(record.files) or None,
        "origin": kind,
        "origin_id": record.id,
        "origin_expires": None if last_day == record.expires else record.expires,
    }
    for name, value in record.extra.items():
        key = re.sub(r"\W", "_", name)
        while key.lower() in _OURS or key in fields or not key[:1].isalpha():
            key = f"origin_{key}"
        fields[key] = value
    return fields


def _day(moment: str | None) -> str | None:
    try:
        return date.fromisoformat(moment[:10]).isoformat() if moment else None
    except ValueError:
        return None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            if item is not None:
                yield from _texts(item)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_map_texts(key, change): _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
