"""The file that makes systemd or launchd keep the hub running. It holds no secret."""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from hub.config import load_config, read_env_file, variable_names
from hub.errors import ConfigError, InvalidInput
from hub.home import Home, write_private

_MARK = "Written by `memstream service install`"
_PASSED_ON = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
"""A service gets a bare environment, in which it might find another git or nats-server, or none."""


class Service(ABC):
    def __init__(self, home: Home) -> None:
        self.home = home
        self.name = "memstream"
        if not home.is_default:  # Each home can have its own.
            self.name += f"-{hashlib.sha256(bytes(home.root)).hexdigest()[:8]}"

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @property
    @abstractmethod
    def start_command(self) -> str: ...

    @property
    @abstractmethod
    def stop_command(self) -> str: ...

    @abstractmethod
    def _render(self, command: list[str], environment: dict[str, str]) -> str: ...

    def text(self, arguments: Sequence[str]) -> str:
        """`arguments` are those of `memstream up`."""
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        environment["MEMSTREAM_HOME"] = str(self.home.root)
        command = [sys.executable, "-P", "-m", "hub", "up", *arguments]
        if not all(word.isprintable() for word in (*command, *environment.values())):
            raise InvalidInput("A path or an option holds a control character.", "Take it out.")
        return self._render(command, environment)

    def install(self, arguments: Sequence[str]) -> None:
        self._refuse_foreign_file()
        try:
            write_private(self.path, self.text(arguments))
            self.path.chmod(0o644)
        except OSError as error:
            raise ConfigError(
                f"Cannot write {self.path}: {error.strerror}.", "Check its permissions."
            ) from error

    def uninstall(self) -> bool:
        """False means that there was nothing to remove."""
        self._refuse_foreign_file()
        existed = self.path.exists()
        self.path.unlink(missing_ok=True)
        return existed

    def _refuse_foreign_file(self) -> None:
        if self.path.exists() and _MARK.encode() not in self.path.read_bytes():
            raise InvalidInput(f"memstream did not write {self.path}.", "Move it away first.")

    def unseen_variables(self) -> list[str]:
        """Settings that only this shell has, so that the service would run without them."""
        config = load_config(self.home)
        used = variable_names([config.sinks, config.sources, config.ask, config.search])
        ours = {name for name in os.environ if name.startswith("MEMSTREAM_") or name in used}
        return sorted(ours - {"MEMSTREAM_HOME", *read_env_file(self.home.env)})


class Systemd(Service):
    @property
    def path(self) -> Path:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return folder / "systemd" / "user" / f"{self.name}.service"

    @property
    def start_command(self) -> str:
        return f"systemctl --user daemon-reload && systemctl --user enable --now {self.name}"

    @property
    def stop_command(self) -> str:
        return f"systemctl --user stop {self.name}"

    def uninstall(self) -> bool:
        existed = super().uninstall()
        # `systemctl disable` needs the file, so its link goes here.
        (self.path.parent / "default.target.wants" / self.path.name).unlink(missing_ok=True)
        return existed

    def _render(self, command: list[str], environment: dict[str, str]) -> str:
        # systemd expands $ in a command's arguments, but not in its program.
        words = [command[0], *(word.replace("$", "$$") for word in command[1:])]
        return f"""\
# {_MARK}, which replaces it. Add to it with `systemctl --user edit {self.name}`.
[Unit]
Description=memstream hub

[Service]
ExecStart={" ".join(map(_quote, words))}
Environment={" ".join(_quote(f"{name}={value}") for name, value in environment.items())}
Restart=on-failure
RestartSec=5
# The hub stops its broker itself, after its sinks.
KillMode=mixed

[Install]
WantedBy=default.target
"""


def _quote(word: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", word).replace("%", "%%") + '"'


class Launchd(Service):
    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    @property
    def start_command(self) -> str:
        return f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(self.path))}"

    @property
    def stop_command(self) -> str:
        return f"launchctl bootout gui/{os.getuid()}/{self.name}"

    def _render(self, command: list[str], environment: dict[str, str]) -> str:
        agent = {
            "Label": self.name,
            "ProgramArguments": command,
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
        }
        return (
            plistlib.dumps(agent)
            .decode()
            .replace("<dict>", f"<!-- {_MARK}, which replaces it. -->\n<dict>", 1)
        )


MANAGERS: dict[str, type[Service]] = {"systemd": Systemd, "launchd": Launchd}
