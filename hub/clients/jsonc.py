"""Editing JSON in place, so that its comments, trailing commas and layout stay as they are."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

Keys = Sequence[str | int]

_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_GAP = re.compile(rf"(?:\s++|{_COMMENT})*+", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]*+(?://[^\r\n]*+|/\*[^\r\n]*?\*/))*+")
_INDENT = re.compile(r"[ \t]*+")
_SCALARS = json.JSONDecoder()


@dataclass(eq=False)
class _Node:
    start: int
    end: int = 0
    value: Any = None
    children: list["_Node"] = field(default_factory=list)
    key: str | int = ""
    member_start: int = 0
    """Where its key begins, or in an array, where it does."""
    comma: int | None = None


class JsonDocument:
    """Raises `json.JSONDecodeError` for a text that is not JSON."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        if _skip(text, 0) == len(text):
            text += self._newline * (text[-1:] not in ("", "\n")) + "{}" + self._newline
        self._load(text)
        first = self._root.children[0].member_start if self._root.children else 0
        self._step = self._indent_at(first) or "  "

    def _load(self, text: str) -> None:
        self.text = text
        self._root = _parse(text, _skip(text, 0))
        if (end := _skip(text, self._root.end)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)

    @property
    def data(self) -> Any:
        return self._root.value

    def set(self, keys: Keys, value: object) -> None:
        """Replace a value, or add it at the end of its object or array, which must exist."""
        parent = self._find(keys[:-1])
        if node := _child(parent, keys[-1]):
            self._splice((node.start, node.end, self._render(value, self._indent_at(node.member_start))))
            return
        outer = self._indent_at(parent.start)
        last = parent.children[-1] if parent.children else None
        indent = outer + self._step
        if last and "\n" in self.text[parent.start : last.member_start]:
            indent = self._indent_at(last.member_start)
        label = f"{json.dumps(keys[-1])}: " if isinstance(parent.value, dict) else ""
        member = f"{self._newline}{indent}{label}{self._render(value, indent)}"
        if last is None:
            inside = self.text[parent.start + 1 : parent.end - 1].rstrip()
            self._splice((parent.start + 1, parent.end - 1, inside + member + self._newline + outer))
        elif last.comma is None:
            after = _end_of(_REST_OF_LINE, self.text, last.end)
            self._splice((last.end, last.end, ","), (after, after, member))
        else:
            after = _end_of(_REST_OF_LINE, self.text, last.comma + 1)
            self._splice((after, after, member + ","))

    def remove(self, keys: Keys) -> None:
        parent, node = self._find(keys[:-1]), self._find(keys)
        place = parent.children.index(node)
        earlier_comma = parent.children[place - 1].comma if place else None
        gap_start = (earlier_comma or parent.start) + 1
        gap = self.text[gap_start : node.member_start].rstrip()
        start = gap_start + len(gap)
        # What follows it on its line must not end up inside a comment on the line above.
        if "//" in gap and not self.text.startswith(("\r", "\n", ",\r", ",\n"), node.end):
            start = node.member_start
        cuts = [(start, node.end, "")]
        if node.comma is not None:
            cuts.append((node.comma, node.comma + 1, ""))
        elif earlier_comma:
            cuts.insert(0, (earlier_comma, earlier_comma + 1, ""))
        self._splice(*cuts)
        parent = self._find(keys[:-1])
        if self.text[parent.start + 1 : parent.end - 1].isspace():
            self._splice((parent.start + 1, parent.end - 1, ""))

    def _find(self, keys: Keys) -> _Node:
        node = self._root
        for key in keys:
            if (child := _child(node, key)) is None:
                raise KeyError(key)
            node = child
        return node

    def _indent_at(self, position: int) -> str:
        line = self.text.rfind("\n", 0, position) + 1
        return self.text[line : _end_of(_INDENT, self.text, line)]

    def _render(self, value: object, indent: str) -> str:
        return json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", self._newline + indent)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, replacement in reversed(edits):
            text = text[:start] + replacement + text[end:]
        self._load(text)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _skip(text: str, position: int) -> int:
    return _end_of(_GAP, text, position)


def _child(parent: _Node, key: str | int) -> _Node | None:
    """Of two equal keys the last one counts, as it does for the clients."""
    return next((child for child in reversed(parent.children) if child.key == key), None)


def _parse(text: str, start: int) -> _Node:
    node = _Node(start)
    if text.startswith("{", start):
        node.children = list(_members(text, node, "}"))
        node.value = {child.key: child.value for child in node.children}
    elif text.startswith("[", start):
        node.children = list(_members(text, node, "]"))
        node.value = [child.value for child in node.children]
    else:
        node.value, node.end = _SCALARS.raw_decode(text, start)
    return node


def _members(text: str, parent: _Node, closer: str) -> Iterator[_Node]:
    position, count = _skip(text, parent.start + 1), 0
    while not text.startswith(closer, position):
        start, key = position, count
        if closer == "}":
            if not text.startswith('"', position):
                raise json.JSONDecodeError("Expecting a name in double quotes", text, position)
            key, position = _SCALARS.raw_decode(text, position)
            if not text.startswith(":", position := _skip(text, position)):
                raise json.JSONDecodeError("Expecting ':'", text, position)
            position = _skip(text, position + 1)
        child = _parse(text, position)
        child.key, child.member_start = key, start
        if text.startswith(",", position := _skip(text, child.end)):
            child.comma, position = position, _skip(text, position + 1)
        elif not text.startswith(closer, position):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
        count += 1
        yield child
    parent.end = position + 1
