"""Editing TOML in place, with the same interface as `JsonDocument`."""

import tomllib
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import dropwhile, takewhile
from typing import Any

import tomlkit

from hub.clients.jsonc import Keys


class TomlDocument:
    """Raises `ValueError` for a text that is not TOML, and for an edit that would change other values."""

    def __init__(self, text: str) -> None:
        self._crlf = "\r\n" in text and text.count("\n") == text.count("\r\n")
        self._text = text.replace("\r\n", "\n") if self._crlf else text
        self._ending = text[len(text.rstrip("\r\n")) :] if text.strip() else "\n"
        self.data: Any = tomllib.loads(text)

    @property
    def text(self) -> str:
        text = self._text.rstrip("\r\n")
        return text and (text.replace("\n", "\r\n") if self._crlf else text) + self._ending

    def set(self, keys: Keys, value: object) -> None:
        wanted = tomllib.loads(self._text)
        _at(wanted, keys[:-1])[keys[-1]] = value
        if isinstance(value, dict):
            # At the end, a new table comes between no comment and its subject, and adopts no loose keys.
            table: Any = value
            for key in reversed(keys):
                table = {key: table}
            before = self._text.rstrip("\r\n")
            with suppress(ValueError):  # An inline table cannot be extended from outside.
                return self._accept(
                    f"{before}\n\n{tomlkit.dumps(table)}" if before else tomlkit.dumps(table), wanted
                )
        document = tomlkit.parse(self._text)
        _at(document, keys[:-1])[keys[-1]] = value
        return self._accept(tomlkit.dumps(document), wanted)

    def remove(self, keys: Keys) -> None:
        wanted, document = tomllib.loads(self._text), tomlkit.parse(self._text)
        before = tomlkit.dumps(document).splitlines(keepends=True)
        for data in (wanted, document):
            del _at(data, keys[:-1])[keys[-1]]
        after = tomlkit.dumps(document).splitlines(keepends=True)
        # The library counts the comments above the next table as part of this one. Put them back.
        for kind, start, end, at, _ in reversed(SequenceMatcher(None, before, after).get_opcodes()):
            if kind == "delete":
                tail = [*takewhile(lambda line: line.strip()[:1] in "#", reversed(before[start:end]))]
                after[at:at] = dropwhile(str.isspace, reversed(tail))
        self._accept("".join(after), wanted)

    def _accept(self, text: str, wanted: Any) -> None:
        data = tomllib.loads(text)
        if _without_empty_tables(data) != _without_empty_tables(wanted):
            raise ValueError("the edit would change other settings")
        self._text, self.data = text, data


def _at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data[key]
    return data


def _without_empty_tables(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {key: kept for key, value in data.items() if (kept := _without_empty_tables(value)) != {}}
