"""Which paths name a note."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from hub.errors import InvalidInput

INDEX = "index.md"
GENERAL = "context/general.md"
MAX_PATH_BYTES = 800
MAX_NAME_BYTES = 255
MAX_DEPTH = 50

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# macOS ignores these in names, so ".g\u200cit" opens ".git" there.
_IGNORED_BY_MACOS = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_NAME = re.compile(r"\.git(?:ignore|attributes|modules)?[. ]*(?::.*)?|(?:git|gitmod|gi7eba)~\d[. ]*")
_NOT_NOTES = ("legacy/", ".trash/", ".obsidian/")


def fold(name: str) -> str:
    """A name as a file system that ignores case and Unicode form sees it."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


@lru_cache(64)  # One write asks a dozen times.
def stays_inside(path: str) -> bool:
    """Whether writing this path touches only the work tree."""
    names = _IGNORED_BY_MACOS.sub("", path).lower().split("/")
    return all(name.rstrip(". ") not in ("", ".git", "git~1") for name in names)


def is_note(path: str) -> bool:
    """Whether a file in the repository is a memory. More lenient than `check`: git has it already."""
    return (
        path.endswith(".md")
        and path != INDEX
        and not path.startswith(_NOT_NOTES)
        and not _UNPRINTABLE.search(path)
        and len(path) <= MAX_PATH_BYTES
    )


@lru_cache(64)
def check(path: str) -> str:
    """Return the path as it is stored, or say why a note cannot have it."""
    if len(path) > MAX_PATH_BYTES or len(path.encode(errors="replace")) > MAX_PATH_BYTES:
        raise InvalidInput(f"The path is longer than {MAX_PATH_BYTES} bytes.", "Choose a shorter one.")
    path = path.removeprefix("./")
    if reason := _fault(path):
        raise InvalidInput(f"The path {path!r} {reason}.", "Use a relative path such as projects/atlas.md.")
    return path


def _fault(path: str) -> str | None:
    names = path.split("/")
    if _UNPRINTABLE.search(path):
        return "holds a control character"
    if "\\" in path:
        return "holds a backslash, but folders are separated by /"
    if path.startswith(("/", "~/")) or ".." in names or re.match(r"[A-Za-z]:/", path):
        return "leaves the store"
    if any(_GIT_NAME.fullmatch(_IGNORED_BY_MACOS.sub("", name).lower()) for name in names):
        return "enters git's own files"
    if not stays_inside(path):
        return "has an empty part"
    if fold(names[0]) == INDEX:
        return "names index.md, which is generated"
    if not path.endswith(".md") or names[-1] == ".md":
        return "does not end in a name and .md"
    if path.startswith(_NOT_NOTES):
        return f"is under {names[0]}/, which holds no notes"
    if len(names) > MAX_DEPTH or any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        return f"has more than {MAX_DEPTH} parts, or a part over {MAX_NAME_BYTES} bytes"
    return None


def stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".md")


def numbered(stem: str) -> Iterator[str]:
    """stem.md, stem-2.md and so on, for finding a free path."""
    return (f"{stem}{f'-{number}' if number > 1 else ''}.md" for number in count(1))


def top_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""
