"""Which project a folder is, and which of the names in notes mean that project."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pygit2

from hub import launcher
from hub.errors import InvalidInput
from hub.memory.service import Memory
from hub.recall import listing
from hub.store.address import Address

GLOBAL = "global"
MAX_NAME = 1000


def identify(directory: str | Path) -> str:
    """`host/owner/name` from the git remote, so that two machines agree; else the absolute path."""
    return _inspect(directory)[0]


def _inspect(directory: str | Path, hops: int = 3) -> tuple[str, str]:
    """A folder's project, and the top folder of its checkout."""
    folder = os.path.realpath(os.path.expanduser(directory))
    with suppress(pygit2.GitError, ValueError, OSError):
        if os.path.isdir(folder) and (found := pygit2.discover_repository(folder)):
            repo = pygit2.Repository(found)
            top = os.path.realpath(repo.workdir or folder)
            if top == os.path.realpath(Path.home()) != folder:
                return folder, folder  # Dotfiles under git do not make one project of every folder.
            remotes = sorted(repo.remotes, key=lambda remote: (remote.name != "origin", remote.name))
            for remote in remotes:
                if (address := Address.parse(remote.url or "")).host:
                    return f"{address.host}/{address.path}".lower(), top
            if hops and remotes and remotes[0].name == "origin" and remotes[0].url:
                # A clone of a folder is that folder's project.
                return _inspect(Path(top, remotes[0].url.removeprefix("file://")), hops - 1)[0], top
            shared = Path(found, "commondir")  # A linked work tree belongs to its main checkout.
            if shared.exists():
                return str(Path(found, shared.read_text().strip()).resolve().parent), top
            return top, top
    return folder, folder


def here(memory: Memory) -> str | None:
    """The folder that this process's user works in, if it can be a project's."""
    if launcher.is_hub(memory.home):
        return None  # Its clients are anywhere.
    try:
        folder = Path(os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()).resolve()
    except FileNotFoundError:
        return None
    # Desktop clients start their servers in one of these.
    if Path.home().resolve().is_relative_to(folder) or folder.is_relative_to(memory.home.root.resolve()):
        return None
    return str(folder)


def resolve(memory: Memory, given: str | None) -> str | None:
    """The name to store for a folder, a remote's URL or a name. None is global."""
    return _resolve(memory, given)[0]


def _resolve(memory: Memory, given: str | None) -> tuple[str | None, str]:
    given = (given or "").strip()
    if given.lower() in ("", GLOBAL):
        return None, ""
    if len(given) > MAX_NAME or not given.isprintable():
        raise InvalidInput("That is not a project.", "Give its folder, its git remote or a short name.")
    if given.startswith(("/", "~", "./", "../")) or given in (".", ".."):
        return _inspect(given)
    given = _meaning(given) if "/" in given else given
    if folder := here(memory):
        name, top = _inspect(folder)
        if given in _spellings(name) or _slug(given) in (_short(name), _short(top)):
            return name, top
    return given, ""


def names(memory: Memory, given: str | None) -> tuple[str, ...]:
    """Every name in the store that means this project, for `Filter.projects`."""
    project, top = _resolve(memory, given)
    if project is None:
        return ("",)
    # An import may know a project only by the path of a checkout, or by its folder's name.
    meanings = {name: _meaning(name) for name in memory.index.read(listing.project_names)}
    if "/" in project:
        full = {meant for meant in meanings.values() if project in _spellings(meant)[1:]}
    else:
        full = {meant for meant in meanings.values() if "/" in meant and _short(meant) == _short(project)}
    project = full.pop() if len(full) == 1 else project
    short = {_short(project), _short(top)}
    return tuple(
        name
        for name, meant in meanings.items()
        if meant in _spellings(project) or ("/" not in name and _slug(name) in short)
    )


def scope(memory: Memory, given: str | None) -> tuple[str, ...]:
    """What work in a project may see, for `Filter.projects`: its own notes and the global ones."""
    return tuple({"", *names(memory, given)})


def _meaning(name: str) -> str:
    if name.startswith(("/", "~/")):
        return identify(name)
    with suppress(ValueError):
        if "/" in name and (address := Address.parse(name)).host:
            name = f"{address.host}/{address.path}"
    return name.lower()


def _spellings(project: str) -> list[str]:
    """A remote's project is also known as `owner/name`."""
    host, _, rest = project.partition("/")
    return [project, rest] if host and "/" in rest else [project]


def _slug(name: str) -> str:
    return re.sub(r"[^\w./-]+", "-", name.lower()).strip("-")


def _short(name: str) -> str:
    return _slug(name.rpartition("/")[2])
