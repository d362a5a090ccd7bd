"""Where everything of one user's memstream lives."""

import json
import os
from pathlib import Path
from typing import Any

from hub.errors import ConfigError

STATE_FORMAT = 1


class Home:
    def __init__(self, root: Path | None = None) -> None:
        root = root or Path(os.environ.get("MEMSTREAM_HOME") or "~/.memstream")
        self.root = root.expanduser().absolute()
        self.clone = self.root / "memory"
        self.config = self.root / "config.toml"
        self.env = self.root / "env"
        self.nats = self.root / "nats"
        self.index = self.root / "index"
        self.models = self.root / "models"
        self.state = self.root / "state"
        self.log = self.root / "hub.log"

    @property
    def is_default(self) -> bool:
        return self.root == Path.home() / ".memstream"

    def create(self) -> None:
        try:
            self.state.mkdir(parents=True, exist_ok=True)
            if self.root.stat().st_mode & 0o077:
                self.root.chmod(0o700)
        except OSError as error:
            raise ConfigError(
                f"Cannot use {self.root} as the home: {error.strerror}.",
                "Point MEMSTREAM_HOME at a folder that you own.",
            ) from error

    def load(self, name: str) -> dict[str, Any]:
        """Read a small state file. It is derived state, so a missing or torn one is empty."""
        path = self.state / f"{name}.json"
        try:
            data: dict[str, Any] = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        if data.pop("format", STATE_FORMAT) > STATE_FORMAT:
            raise ConfigError(f"{path} was written by a newer memstream.", "Upgrade memstream.")
        return data

    def save(self, name: str, data: dict[str, Any]) -> None:
        write_private(self.state / f"{name}.json", json.dumps({"format": STATE_FORMAT, **data}))


def write_private(path: Path, text: str) -> None:
    """Replace a file atomically and durably, readable by its owner alone."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
