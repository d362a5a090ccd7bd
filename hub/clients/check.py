"""Whether the clients that were set up can still reach this memory."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from hub.clients.catalog import CLIENTS, SERVER, Client
from hub.clients.hooks import FAILURES, home_argument
from hub.clients.settings import SettingsFile
from hub.clients.setup import installed_hooks
from hub.errors import ConfigError, Problem
from hub.home import Home


def connected() -> list[str]:
    """The names of the clients that have memstream in the user's or the current project's settings."""
    return [
        name
        for name, client in CLIENTS.items()
        if any(
            _has_entry(client, path) for path in client.server_files(None) + client.server_files(Path.cwd())
        )
    ]


def _has_entry(client: Client, path: Path) -> bool:
    try:
        return _mentions_us(path) and bool(SettingsFile(path).get((client.section, SERVER)))
    except ConfigError:
        return False


def problems(home: Home) -> list[Problem]:
    """Faults in the user's and the current project's settings, and the last failure of a hook."""
    found = []
    for client in CLIENTS.values():
        seen: set[Path] = set()
        for project in (None, Path.cwd()):
            hooks = client.hooks_file(project)
            for path in {*client.server_files(project), *([hooks] if hooks else [])} - seen:
                seen.add(path)
                if not _mentions_us(path):
                    continue
                fix = f"memstream setup {client.name} --write" + " --project" * bool(project)
                try:
                    file = SettingsFile(path)
                    faults = _hooks(home, file, fix) if path == hooks else _server(home, client, file, fix)
                    found += [Problem(where=client.name, cause=cause, fix=fix) for cause, fix in faults]
                except ConfigError as error:
                    found.append(error.problem(client.name))
    for event, cause in home.load(FAILURES).items():
        fix = "It is tried again each time, and this clears when it works."
        found.append(Problem(where="hooks", cause=f"The last `{event}` hook failed: {cause}", fix=fix))
    return found


def _mentions_us(path: Path) -> bool:
    """A client that the user never connected is none of our business, even if its file is broken."""
    return os.access(path, os.R_OK) and path.is_file() and SERVER.encode() in path.read_bytes()


def _server(home: Home, client: Client, file: SettingsFile, fix: str) -> Iterator[tuple[str, str]]:
    keys = (client.section, SERVER)
    entry = file.get(keys, dict) or {}
    if entry.get("enabled") is False or entry.get("disabled") is True:
        yield f"memstream is switched off in {file.path}.", f"Switch it on in {client.title}."
    if command := entry.get("command"):
        variables = file.get((*keys, "environment" if "environment" in entry else "env"), dict) or {}
        program = str(command[0] if isinstance(command, list) else command)
        if cause := _fault(home, program, variables.get("MEMSTREAM_HOME")):
            yield f"The server in {file.path} {cause}.", f"Run `{fix}`."


def _hooks(home: Home, file: SettingsFile, fix: str) -> Iterator[tuple[str, str]]:
    commands = [words for _, words in installed_hooks(file)]
    option = "--capture" if any("--capture" in words for words in commands) else "--hooks"
    if commands and file.get(("disableAllHooks",)) is True:
        yield f"Hooks are switched off in {file.path}.", "Take out `disableAllHooks`."
    for words in commands:
        if cause := _fault(home, words[0], home_argument(words)):
            yield f"A hook in {file.path} {cause}.", f"Run `{fix} {option}`."
            return


def _fault(home: Home, program: str, root: object) -> str | None:
    if "$" not in program and not shutil.which(os.path.expanduser(program)):
        return f"runs {program}, which is missing or not executable"
    used = Home(Path(str(root or "~/.memstream"))).root
    if Path(program).name == "memstream" and "$" not in str(root) and used.resolve() != home.root.resolve():
        return f"uses the home {used}, not {home.root}"
    return None
