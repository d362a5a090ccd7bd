"""A client's settings file, JSON or TOML: changing a few values and nothing else."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from hub.clients.jsonc import JsonDocument, Keys
from hub.clients.toml import TomlDocument
from hub.errors import ConfigError
from hub.home import write_private

MAX_BYTES = 64 * 1024 * 1024
_BOM = "\ufeff"


class SettingsFile:
    def __init__(self, path: Path, backups: Path | None = None) -> None:
        self.path = path
        self._backup_folder = backups or path.parent
        self._original = self._read()
        text = (self._original or "").removeprefix(_BOM)
        with self._syntax_errors():
            self._document = TomlDocument(text) if ".toml" in path.suffixes else JsonDocument(text)
        self._data = self._document.data
        self.get((), dict)

    @contextmanager
    def _syntax_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError, TOMLKitError) as error:
            raise ConfigError(
                f"Cannot edit {self.path}: {error}.", "It was not changed. Correct it, or edit it by hand."
            ) from error

    def _read(self) -> str | None:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise ConfigError(f"{self.path} is over 64 MiB.", "Add the entry by hand.")
            return self.path.read_bytes().decode()
        except FileNotFoundError:
            return None
        except UnicodeDecodeError as error:
            raise ConfigError(f"{self.path} is not UTF-8 text.", "Save it again as UTF-8.") from error
        except OSError as error:
            raise ConfigError(f"Cannot read {self.path}: {error.strerror}.") from error

    def get(self, keys: Keys, kind: type = object) -> Any:
        """The value, or None. A value of another kind is someone's mistake, and not ours to replace."""
        value = self._document.data if not keys else None
        if keys and (parent := self.get(keys[:-1], list if isinstance(keys[-1], int) else dict)):
            with suppress(LookupError):
                value = parent[keys[-1]]
        if (value is not None or not keys) and not isinstance(value, kind):
            what = f"`{'.'.join(map(str, keys))}`" if keys else "The top level"
            raise ConfigError(
                f"{what} in {self.path} is not {'a list' if kind is list else 'an object'}.",
                "Correct it; it was not changed.",
            )
        return value

    def set(self, keys: Keys, value: object) -> None:
        if self.get(keys) == value:
            return
        if self.get(keys[:-1]) is None:
            self.set(keys[:-1], [value] if isinstance(keys[-1], int) else {keys[-1]: value})
        else:
            with self._syntax_errors():
                self._document.set(keys, value)

    def remove(self, keys: Keys) -> None:
        """Take out a value, and whatever was made only to hold it."""
        if self.get(keys) is None:
            return
        with self._syntax_errors():
            self._document.remove(keys)
        if keys[:-1] and self.get(keys[:-1]) in ({}, []) and not self._was_empty(keys[:-1]):
            self.remove(keys[:-1])

    def _was_empty(self, keys: Keys) -> bool:
        for backup in self._backups():
            with suppress(ConfigError):
                if SettingsFile(backup).get(keys) in ({}, []):
                    return True
        return False

    def _backup_path(self, number: int) -> Path:
        return self._backup_folder / f"{self.path.name}.memstream-{number}.bak"

    def _backups(self) -> Iterator[Path]:
        for number in count(1):
            if not (path := self._backup_path(number)).exists():
                return
            yield path

    @property
    def changed(self) -> bool:
        return bool(self._document.data != self._data)

    def save(self) -> Path | None:
        """Write the changes, and return where the file as it was is kept."""
        try:
            return self._save()
        except OSError as error:
            raise ConfigError(
                f"Cannot write {self.path}: {error.strerror}.", "Check its permissions."
            ) from error

    def _save(self) -> Path | None:
        if self._read() != self._original:
            raise ConfigError(f"Another program changed {self.path} just now.", "Run this again.")
        text = self._document.text
        if self._original is None:
            write_private(self.path, text)
            return None
        if not os.access(self.path, os.W_OK):
            raise ConfigError(f"{self.path} is read-only.", "Make it writable, or add the entry by hand.")
        backups = list(self._backups())
        backup = next((path for path in backups if path.read_bytes() == self._original.encode()), None)
        if backup is None:
            write_private(backup := self._backup_path(len(backups) + 1), self._original)
        if text.strip() in ("", "{}") and not self._was_empty(()) and not self.path.is_symlink():
            self.path.unlink()
            return backup
        mode = stat.S_IMODE(self.path.stat().st_mode)
        write_private(self.path, _BOM * self._original.startswith(_BOM) + text)
        self.path.chmod(mode)
        return backup
