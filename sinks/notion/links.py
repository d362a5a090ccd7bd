"""Which note a link in another note means."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from hub.sink import Note


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().removesuffix(".md")


class Links:
    def __init__(self, notes: Iterable[Note]) -> None:
        self._by_path: dict[str, str] = {}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._by_topic: dict[str, str] = {}
        for note in notes:
            self._by_path.setdefault(_key(note.path), note.path)
            self._by_topic.setdefault(_key(note.topic), note.path)
            parts = _key(note.path).split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(note.path)

    def find(self, source: str, target: str, wiki: bool) -> str | None:
        """As in Obsidian: beside the source, from the top, then anywhere by name. A wiki link may give a topic."""
        name = target.partition("#")[0]
        name = name.strip() if wiki else unquote(name)
        if not name:
            return None
        for folder in (posixpath.dirname(source), ""):
            if path := self._by_path.get(_key(posixpath.normpath(posixpath.join(folder, name)).lstrip("/"))):
                return path
        if named := self._by_ending.get(_key(name)):
            return min(named, key=lambda path: (path.count("/"), path))
        return self._by_topic.get(_key(target.strip())) or self._by_topic.get(_key(name)) if wiki else None
