"""Frontmatter as PACK and people write it, which is often not YAML.

`topic: Bug #42: again` means its whole text, so this reads line by line instead of loading YAML.
Nothing is ever dumped back: an edit changes one line and keeps every other byte.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from hub.errors import InvalidInput

Value = str | list[str] | None

MAX_ALIAS_EXPANSION = 1000

_OPENING = re.compile(r"\ufeff*(?:[ \t]*+(?:\r\n|\n|\r))*+[ \t]*+---[ \t]*+(\r\n|\n|\r)")
_CLOSING = re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*+(?:\r\n|\n|\r|\Z)")
_LINE = re.compile(r"[^\r\n]++")
_KEY = re.compile(r"([^\s:#-][^:]*+):(.*)")
_QUOTED = r'"(?:[^"\\]|\\.)*+"' + r"|'(?:[^']|'')*+'"
_QUOTED_VALUE = re.compile(rf"({_QUOTED})(?:\s++#.*)?")
_FLOW_LIST = re.compile(r"\[(?!\[)(.*)\](?:\s++#[^\]]*+)?")
_FLOW_ITEM = re.compile(rf"\s*+((?:{_QUOTED})(?=\s*+(?:,|\Z))|[^,]++)")
_BLOCK_TEXT = re.compile(r"[|>][+-]?\d?")
_ANCHOR_OR_ALIAS = re.compile(r"(?<![^\s\[{,:])([&*])([^\s\[\]{},]++)")

_SYNC = re.compile(
    r"""(?P<before>(?<![^\r\n\ufeff])[ \t\xa0]*+|[{,][ \t]*+)["']?sync["']?[ \t\xa0]*+[:=：][ \t\xa0]*+"""
    r"""["'“‘]?(?P<value>\w*+)""",
    re.IGNORECASE,
)
_END = r"(?:\r\n|\n|\r|\Z)"
_BLANK = r"[\s\ufeff\u200b-\u200f\u2060]"
_FENCE = rf"[-–—+]++[ \t]*+{_END}"
_FIELD = r"[\w\"' -]++[:=]"
_FIELDS = rf"((?:{_FENCE}|(?:[ \t#-]|{_FIELD})[^\r\n]*+{_END}|[\r\n])*+)"
# What was meant as frontmatter: with no opening fence, an odd one, or a title, a comment or a code fence before it.
_LOOSE_FIELDS = re.compile(
    rf"(?:{_BLANK}*+(?={_FIELD})|(?:{_BLANK}|<!--.*?-->|(?:#|```|~~~)[^\r\n]*+)*+(?={_FENCE})){_FIELDS}",
    re.DOTALL,
)
_YES = ("true", "yes", "on", "1")
_NO = ("false", "no", "off", "0", "n", "never", "private")


@dataclass(frozen=True, slots=True)
class _Span:
    start: int  # of the first line between the fences
    end: int  # of the closing fence
    body: int
    newline: str


def _locate(text: str, start: int = 0) -> _Span | None:
    opening = _OPENING.match(text, start)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        return None
    return _Span(opening.end(), closing.start(), closing.end(), opening[1])


def body(text: str) -> str:
    """The text after the frontmatter."""
    span = _locate(text)
    # A note may open with a horizontal rule; then what follows is prose, not fields.
    if span and (":" in text[span.start : span.end] or not text[span.start : span.end].strip()):
        return text[span.body :]
    return text.removeprefix("\ufeff")


def _entries(text: str, span: _Span) -> list[tuple[str, list[re.Match[str]]]]:
    """Each top-level key, in lower case, with its line and the lines that continue it."""
    entries: list[tuple[str, list[re.Match[str]]]] = []
    for line in _LINE.finditer(text, span.start, span.end):
        if key := _KEY.match(line[0]):
            entries.append((key[1].strip().strip("\"'").lower(), [line]))
        elif entries and line[0][0] in " \t-]" and line[0].strip():
            entries[-1][1].append(line)
    return entries


def read(text: str) -> dict[str, Value]:
    """The top-level fields, with keys in lower case. Numbers, dates and booleans stay text."""
    span = _locate(text)
    if not span:
        return {}
    return {
        key: _value(lines[0][0].partition(":")[2].strip(), [line[0].strip() for line in lines[1:]])
        for key, lines in _entries(text, span)
    }


def _value(first: str, more: list[str]) -> Value:
    if _BLOCK_TEXT.fullmatch(first):
        return ("\n" if first[0] == "|" else " ").join(more)
    more = [line for line in more if not line.startswith("#")]
    if more and more[0].startswith("-") and (not first or first.startswith("# ")):
        return [item for line in more if line.startswith("-") and (item := _scalar(line[1:].strip()))]
    text = " ".join([first, *more]).strip()
    if flow := _FLOW_LIST.fullmatch(text):
        return [item for raw in _FLOW_ITEM.findall(flow[1].strip()) if (item := _scalar(raw.strip()))]
    return _scalar(text)


def _scalar(text: str) -> str | None:
    quoted = _QUOTED_VALUE.fullmatch(text)
    if not quoted:
        return None if text in ("", "null", "~") else text
    if text[0] == "'":
        return quoted[1][1:-1].replace("''", "'")
    try:
        return str(json.loads(quoted[1], strict=False)).encode(errors="replace").decode()
    except ValueError:
        return quoted[1][1:-1]


def sync_setting(text: str) -> bool | None:
    """What `sync` says, or None when it is left out. Anything doubtful counts as false."""
    if span := _locate(text):
        region = text[span.start : span.end]
    elif _OPENING.match(text):
        region = text  # The closing fence is missing, so any line may be a field.
    else:
        loose = _LOOSE_FIELDS.match(text)
        region = loose[1] if loose else ""
    setting = None
    for match in _SYNC.finditer(region):
        value = match["value"].lower()
        top_level = span is not None and not match["before"]
        if value in _NO or (top_level and value not in _YES):
            return False
        if top_level:
            setting = True
    # A text that had frontmatter of its own was given another, as by an import.
    if span and setting is None and (inner := _locate(text, span.body)):
        matches = _SYNC.finditer(text, inner.start, inner.end)
        return False if any(match["value"].lower() in _NO for match in matches) else None
    return setting


def set_field(text: str, key: str, value: object) -> str:
    """Set one field or, with None, remove it. Frontmatter is added when there is none."""
    span = _locate(text)
    if not span or body(text) == text.removeprefix("\ufeff"):
        if value is None:
            return text
        newline = "\r\n" if "\r\n" in text else "\n"
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        return f"{mark}---{newline}{key}: {_render(value)}{newline}---{newline}{text.removeprefix(mark)}"
    found = [lines for name, lines in _entries(text, span) if name == key]
    if not found and value is not None:
        return f"{text[: span.end]}{key}: {_render(value)}{span.newline}{text[span.end :]}"
    pieces, kept_from, rendered = [], 0, _render(value)
    for lines in found:
        pieces.append(text[kept_from : lines[0].start()])
        kept_from = lines[-1].end()
        if value is None:
            kept_from += 2 if text.startswith("\r\n", kept_from) else 1
        else:
            pieces.append(f"{lines[0][0].partition(':')[0]}: {rendered}")
    return "".join([*pieces, text[kept_from:]])


def compose(fields: Mapping[str, object], content: str) -> str:
    """A new note, whose frontmatter is valid YAML and reads back unchanged. None is left out."""
    lines = "".join(f"{key}: {_render(value)}\n" for key, value in fields.items() if value is not None)
    return f"---\n{lines}---\n{content}"


_PLAIN = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]++Z)?|[^\W\d][\w ./()+-]*+(?<! )")
_YAML_WORDS = (*_YES, "y", "false", "no", "off", "n", "null")


def _render(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_render, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    quoted = json.dumps(value, ensure_ascii=False, default=str)
    return re.sub(
        r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", quoted
    )


def refuse_alias_bomb(text: str) -> None:
    """memstream never expands aliases, but editors and sinks that load the file as YAML would."""
    span = _locate(text)
    if not span or "&" not in text[span.start : span.end]:
        return
    sizes: dict[str, int] = {}
    anchor, total = "", 0
    for sign, name in _ANCHOR_OR_ALIAS.findall(text, span.start, span.end):
        if sign == "&":
            anchor, sizes[name] = name, 1
        elif name in sizes:
            total += sizes[name]
            sizes[anchor] += sizes[name]
        if total > MAX_ALIAS_EXPANSION:
            raise InvalidInput(
                f"The frontmatter's YAML aliases expand to more than {MAX_ALIAS_EXPANSION} values.",
                "Write the values out, without &anchors and *aliases.",
            )
