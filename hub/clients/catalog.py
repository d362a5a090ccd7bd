"""The clients: where each keeps its settings, and how it spells a server."""

import os
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hub.config import suggest
from hub.errors import InvalidInput
from hub.home import Home

SERVER = "memstream"
Entry = dict[str, Any]


def program() -> str:
    """An absolute path, because desktop clients do not share the shell's PATH."""
    installed = Path(sysconfig.get_path("scripts"), "memstream")
    if not installed.exists() and Path(sys.argv[0]).name == "memstream":  # As after `pip install --user`.
        installed = Path(sys.argv[0]).absolute()
    return str(installed) if installed.exists() else "memstream"


def chosen_home(home: Home) -> str | None:
    """The home, if it is not the one that a client would find by itself."""
    return None if home.is_default else str(home.root)


def server_entry(home: Home) -> Entry:
    entry: Entry = {"command": program(), "args": ["serve"]}
    if root := chosen_home(home):
        entry["env"] = {"MEMSTREAM_HOME": root}
    return entry


def _typed_entry(home: Home) -> Entry:
    return {"type": "stdio", **server_entry(home)}


def _opencode_entry(home: Home) -> Entry:
    usual = server_entry(home)
    environment = {"environment": usual["env"]} if "env" in usual else {}
    return {"type": "local", "command": [usual["command"], *usual["args"]], **environment}


def _remote(url_key: str, variable: str, **fixed: str) -> Callable[[str], Entry]:
    """The entry names the token's variable, so the token never lands in a file that gets shared."""
    headers = {"Authorization": f"Bearer {variable % 'MEMSTREAM_TOKEN'}"}
    return lambda url: {**fixed, url_key: url, "headers": headers}


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def _xdg() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config")


def _applications() -> Path:
    return Path.home() / "Library/Application Support" if sys.platform == "darwin" else _xdg()


def _windsurf() -> list[Path]:
    """Newer builds are called Devin. Each build makes its own folder."""
    paths = [Path.home() / ".codeium/windsurf/mcp_config.json", _xdg() / "devin/mcp_config.json"]
    return [path for path in paths if path.parent.is_dir()] or paths[:1]


def _json_or_jsonc(path: Path) -> Path:
    commented = path.with_suffix(".jsonc")
    return commented if commented.exists() else path


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    user_files: Callable[[], list[Path]] = list
    project_file: Callable[[Path], Path] | None = None
    section: str = "mcpServers"
    local: Callable[[Home], Entry] = server_entry
    remote: Callable[[str], Entry] | None = None
    user_hooks: Callable[[], Path] | None = None
    project_hooks: str = ""

    def server_files(self, project: Path | None) -> list[Path]:
        if project is None:
            return self.user_files()
        return [self.project_file(project)] if self.project_file else []

    def hooks_file(self, project: Path | None) -> Path | None:
        return self.user_hooks and (project / self.project_hooks if project else self.user_hooks())


_CLIENTS = (
    Client(
        "claude-code",
        "Claude Code",
        lambda: [_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"],
        lambda project: project / ".mcp.json",
        remote=_remote("url", "${%s}", type="http"),
        user_hooks=lambda: _folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json",
        project_hooks=".claude/settings.local.json",
    ),
    Client(
        "claude-desktop", "Claude Desktop", lambda: [_applications() / "Claude/claude_desktop_config.json"]
    ),
    Client(
        "codex",
        "Codex",
        lambda: [_folder("CODEX_HOME", ".codex") / "config.toml"],
        lambda project: project / ".codex/config.toml",
        section="mcp_servers",
        remote=lambda url: {"url": url, "bearer_token_env_var": "MEMSTREAM_TOKEN"},
        user_hooks=lambda: _folder("CODEX_HOME", ".codex") / "hooks.json",
        project_hooks=".codex/hooks.json",
    ),
    Client(
        "cursor",
        "Cursor",
        lambda: [Path.home() / ".cursor/mcp.json"],
        lambda project: project / ".cursor/mcp.json",
        remote=_remote("url", "${env:%s}"),
    ),
    Client(
        "windsurf",
        "Windsurf",
        _windsurf,
        lambda project: project / ".devin/mcp_config.json",
        remote=_remote("serverUrl", "${env:%s}"),
    ),
    Client(
        "gemini",
        "Gemini CLI",
        lambda: [Path.home() / ".gemini/settings.json"],
        lambda project: project / ".gemini/settings.json",
        remote=_remote("httpUrl", "$%s"),
    ),
    Client(
        "opencode",
        "opencode",
        lambda: [_json_or_jsonc(_xdg() / "opencode/opencode.json")],
        lambda project: _json_or_jsonc(project / "opencode.json"),
        section="mcp",
        local=_opencode_entry,
        remote=_remote("url", "{env:%s}", type="remote"),
    ),
    Client(
        "vscode",
        "VS Code",
        lambda: [_applications() / "Code/User/mcp.json"],
        lambda project: project / ".vscode/mcp.json",
        section="servers",
        local=_typed_entry,
        remote=_remote("url", "${env:%s}", type="http"),
    ),
    Client("open-webui", "Open WebUI"),
    Client("generic", "your MCP client", remote=_remote("url", "${%s}", type="http")),
)
CLIENTS = {client.name: client for client in _CLIENTS}
_SPELLINGS = {name.replace("-", ""): name for name in CLIENTS} | {"geminicli": "gemini", "devin": "windsurf"}


def find_client(name: str) -> Client:
    if known := _SPELLINGS.get("".join(filter(str.isalnum, name.lower()))):
        return CLIENTS[known]
    raise InvalidInput(f"There is no client called {name[:100]}.", suggest(name[:100], CLIENTS))
