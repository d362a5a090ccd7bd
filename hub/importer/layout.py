"""Where a record's note goes: `pathmark/lantern/prices-are-in-cents-3f2a9c1b7d04e6.md`.

The name ends in a key made from the record's id. That is how the note is found again, so its path
holds when its title or project changes, and on a machine that has only the git history.
"""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

KEY_LENGTH = 14
SLUG_LENGTH = 48
NAMES = 500
"""A folder takes this many names. More go into numbered folders inside it."""
PARTS = 400
GLOBAL = "global"

_KEYED = re.compile(rf"-([0-9a-f]{{{KEY_LENGTH}}})\.md\Z")
_TAKEN = re.compile(rf"{GLOBAL}|legacy|con|prn|aux|nul|(?:com|lpt)\d|\d+")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:KEY_LENGTH]


def _slug(text: str) -> str:
    """Only letters, their marks and digits, which every file system takes."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text[:200]).casefold())
    words = "".join(c if c.isalnum() or unicodedata.category(c)[0] == "M" else " " for c in text).split()
    slug = "-".join(words)
    if len(slug) <= SLUG_LENGTH:
        return slug
    return slug[: SLUG_LENGTH + 1].rpartition("-")[0] or slug[:SLUG_LENGTH]


@lru_cache(1024)
def _project_folder(project: str, checkout: str) -> str:
    if not project:
        return GLOBAL
    name = _slug(re.split(r"[/\\]", project.rstrip("/\\"))[-1]) or "project"
    if name == project and name.isascii() and not checkout and not _TAKEN.fullmatch(name):
        return name
    return f"{name}-{digest(project, checkout)[:8]}"


class Layout:
    def __init__(self, root: str, paths: Iterable[str]) -> None:
        """Of two paths with one key, the later counts."""
        self._root = root
        self._paths: dict[str, str] = {}
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._open_part: dict[str, int] = {}
        self._projects: dict[str, str] = {}
        prefix = f"{root}/" if root else ""
        for path in paths:
            if path.startswith(prefix):
                self._count(path)
                if keyed := _KEYED.search(path):
                    self._paths[keyed[1]] = path

    def find(self, key: str) -> str | None:
        return self._paths.get(key)

    def place(self, key: str, title: str, project: str, checkout: str) -> str:
        name = _project_folder(project, checkout)
        if name not in self._projects:
            self._projects[name] = f"{self._room(self._root, name, 0)[0]}/{name}".lstrip("/")
        home, name = self._projects[name], f"{_slug(title) or 'note'}-{key}.md"
        folder, self._open_part[home] = self._room(home, name, self._open_part.get(home, 0))
        path = self._paths[key] = f"{folder}/{name}"
        self._count(path)
        return path

    def _room(self, home: str, name: str, part: int) -> tuple[str, int]:
        """The first folder, from this part of `home` on, that has this name or room for it."""
        while True:
            rest, digits = part, ""
            while rest:
                rest, digit = divmod(rest, PARTS)
                digits = f"/{digit:03d}{digits}"
            folder = f"{home}{digits}".lstrip("/")
            if name in self._names[folder] or len(self._names[folder]) < NAMES:
                return folder, part
            part += 1

    def _count(self, path: str) -> None:
        while path:
            path, _, name = path.rpartition("/")
            if name in self._names[path]:
                break
            self._names[path].add(name)
