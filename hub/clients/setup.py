"""Adding memstream to a client's settings, and taking it out again."""

import hashlib
import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit

from hub.clients.catalog import SERVER, Client, Entry, chosen_home, program
from hub.clients.jsonc import Keys
from hub.clients.payload import EDITING_TOOLS
from hub.clients.settings import SettingsFile
from hub.errors import InvalidInput
from hub.home import Home

HOOK_TIMEOUT = 10
_CONNECTION_KEYS = ("type", "command", "args", "url", "httpUrl", "serverUrl", "bearer_token_env_var")
_VARIABLE_KEYS = ("env", "environment")


@dataclass(frozen=True)
class Saved:
    path: Path
    changed: bool
    backup: Path | None


@dataclass(frozen=True)
class Setup:
    """What was asked for."""

    home: Home
    client: Client
    hooks: bool = False
    capture: bool = False
    url: str | None = None
    project: Path | None = None
    file: Path | None = None
    """In place of the client's usual file of servers."""

    def __post_init__(self) -> None:
        title = self.client.title
        if self.wants_hooks and not self.client.user_hooks:
            raise InvalidInput(f"There are no hooks for {title}.", "They exist for claude-code and codex.")
        if self.project and not self.client.project_file:
            raise InvalidInput(f"There are no project settings for {title}.", "Leave out --project.")
        if self.url is not None:
            _check_url(self.url)
            if self.client.user_files() and not self.client.remote:
                raise InvalidInput(f"{title}'s file takes only local servers.", "Leave out --url.")

    @property
    def wants_hooks(self) -> bool:
        return self.hooks or self.capture

    @property
    def entry(self) -> Entry:
        return (
            self.client.remote(self.url) if self.url and self.client.remote else self.client.local(self.home)
        )

    @property
    def server_files(self) -> list[Path]:
        return [self.file] if self.file else self.client.server_files(self.project)

    def hook_groups(self) -> dict[str, Entry]:
        """By event. Codex trusts a hook by its hash, so these must stay the same from release to release."""

        def group(*arguments: str, **matcher: str) -> Entry:
            root = chosen_home(self.home)
            command = shlex.join([program(), "hook", *arguments, *(["--home", root] if root else [])])
            return {**matcher, "hooks": [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT}]}

        groups = {"SessionStart": group("start"), "UserPromptSubmit": group("prompt")}
        if self.capture:
            groups |= {
                "UserPromptSubmit": group("prompt", "--capture"),
                "PostToolUse": group("tool", matcher="|".join(("Bash", *EDITING_TOOLS))),
                "Stop": group("stop"),
            }
        return groups

    def snippets(self) -> list[tuple[Path | None, dict[str, Any]]]:
        """What to merge by hand, and into which file."""
        server = {self.client.section: {SERVER: self.entry}}
        snippets: list[tuple[Path | None, dict[str, Any]]] = [(next(iter(self.server_files), None), server)]
        if self.wants_hooks:
            hooks = {event: [group] for event, group in self.hook_groups().items()}
            snippets.append((self.client.hooks_file(self.project), {"hooks": hooks}))
        return snippets

    def write(self) -> list[Saved]:
        files = self._open_server_files()
        for file in files:
            _merge_entry(file, (self.client.section, SERVER), self.entry)
        if self.wants_hooks and (path := self.client.hooks_file(self.project)):
            files.append(self._open(path))
            _merge_hooks(files[-1], self.hook_groups())
        return _save(files)

    def remove(self) -> list[Saved]:
        """Everything, or with `hooks` only the hooks, or with `capture` only what captures."""
        files = [] if self.wants_hooks else self._open_server_files()
        for file in files:
            file.remove((self.client.section, SERVER))
        if path := self.client.hooks_file(self.project):
            files.append(file := self._open(path))
            keeps_context = self.capture and not self.hooks and any(installed_hooks(file))
            context = Setup(self.home, self.client, hooks=True).hook_groups()
            _merge_hooks(file, context if keeps_context else {})
        return _save(files)

    def _open_server_files(self) -> list[SettingsFile]:
        if not self.server_files:
            raise InvalidInput(
                f"memstream knows of no settings file for {self.client.title}.",
                f"Follow `memstream setup {self.client.name}`, or name a file with --file.",
            )
        return [self._open(path) for path in self.server_files]

    def _open(self, path: Path) -> SettingsFile:
        if not self.project:
            return SettingsFile(path)
        # In the project, a backup of an ignored file with secrets in it would get committed.
        self.home.create()
        folder = hashlib.sha256(bytes(path.parent)).hexdigest()[:12]
        return SettingsFile(path, self.home.root / "backups" / folder)


def render(path: Path | None, snippet: dict[str, Any]) -> str:
    if path and path.suffix == ".toml":
        return tomlkit.dumps(snippet).strip()
    return json.dumps(snippet, indent=2, ensure_ascii=False)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput("--url is not an HTTP address.", "Give one like http://127.0.0.1:3005/mcp.")


def _save(files: list[SettingsFile]) -> list[Saved]:
    """Every file has been read and edited by now, so a broken one has stopped us before any is written."""
    return [Saved(file.path, file.changed, file.save() if file.changed else None) for file in files]


def _merge_entry(file: SettingsFile, keys: Keys, entry: Entry) -> None:
    """Set how to connect, and keep what the user added: time-outs, approvals, more variables."""
    current = file.get(keys, dict)
    if current is None:
        file.set(keys, entry)
        return
    for key, value in entry.items():
        if isinstance(value, dict):
            for name in value:
                file.set((*keys, key, name), value[name])
        else:
            file.set((*keys, key), value)
    # Clients refuse an entry that mixes the settings of two transports.
    other_transport = (
        ("headers", "http_headers") if "command" in entry else (*_VARIABLE_KEYS, "env_vars", "cwd")
    )
    for key in current.keys() - entry.keys():
        if key in _CONNECTION_KEYS + other_transport and current[key] != "stdio" * ("command" in entry):
            file.remove((*keys, key))
        elif key in _VARIABLE_KEYS:
            file.remove((*keys, key, "MEMSTREAM_HOME"))


def installed_hooks(file: SettingsFile) -> Iterator[tuple[Keys, list[str]]]:
    """Where each of our hooks is, and its command's words."""
    for event in file.get(("hooks",), dict) or {}:
        groups = file.get(("hooks", event))
        for number, group in enumerate(groups if isinstance(groups, list) else []):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for position, handler in enumerate(handlers if isinstance(handlers, list) else []):
                try:
                    words = shlex.split(str(handler["command"]))
                except (ValueError, LookupError, TypeError):
                    continue
                if words[1:2] == ["hook"] and Path(words[0]).name == "memstream":
                    yield ("hooks", event, number, "hooks", position), words


def _merge_hooks(file: SettingsFile, groups: dict[str, Entry]) -> None:
    missing = dict(groups)
    for keys, _ in reversed(list(installed_hooks(file))):
        if wanted := missing.pop(str(keys[1]), None):
            file.set((*keys, "command"), wanted["hooks"][0]["command"])
        else:
            is_alone = len(file.get(keys[:-1])) == 1
            file.remove(keys[:3] if is_alone else keys)
    for event, group in missing.items():
        file.set(("hooks", event, len(file.get(("hooks", event), list) or [])), group)
