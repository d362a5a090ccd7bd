"""The embedding model as a setting and as files. Nothing heavy is imported until a download."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from hub.config import Table, suggest
from hub.errors import ConfigError
from hub.home import Home

TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx")
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Settings:
    """`[search]` in `config.toml`."""

    hybrid: bool = True
    """Search by meaning as well as by keyword. With `false`, no model is downloaded or loaded."""
    model: str = "Xenova/all-MiniLM-L6-v2"
    """An ONNX embedding model: its name on Hugging Face, or the absolute path of a folder that holds it."""
    similarity: float = 0.25
    """How alike a passage and a query must be to match with no word in common, in a small store."""

    @classmethod
    def read(cls, table: Table) -> "Settings":
        known = [setting.name for setting in fields(cls)]
        if unknown := table.keys() - known:
            key = min(unknown)
            raise ConfigError(f"[search] in config.toml has an unknown setting `{key}`.", suggest(key, known))
        settings = cls(**table)
        if type(settings.hybrid) is not bool:
            raise ConfigError("`hybrid` under [search] in config.toml must be true or false.")
        if type(settings.similarity) not in (int, float) or not 0 < settings.similarity <= 1:
            raise ConfigError("`similarity` under [search] in config.toml must be above 0 and at most 1.")
        if type(settings.model) is not str or not (
            settings.is_folder or _REPOSITORY.fullmatch(settings.model)
        ):
            raise ConfigError(
                "`model` under [search] in config.toml is not a model.",
                f"Give a name on Hugging Face, like {cls.model}, or a folder's absolute path.",
            )
        return settings

    @property
    def is_folder(self) -> bool:
        return self.model.startswith(("/", "~/"))


def is_offline() -> bool:
    """The hub client's own switch, read here so that nothing is started only to be refused."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


class Model:
    def __init__(self, home: Home, settings: Settings) -> None:
        self.settings = settings
        self.name = settings.model
        self.folder = Path(self.name).expanduser() if settings.is_folder else home.models / self.name
        self.tokenizer = self.folder / TOKENIZER

    def weights(self) -> Path | None:
        """None until the model is here, whole."""
        if not self.tokenizer.is_file():
            return None
        return next((path for name in _WEIGHTS if (path := self.folder / name).is_file()), None)

    def download(self) -> None:
        # The client reads these when it is imported. Xet would keep a cache and logs outside the home.
        os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1", HF_HUB_VERBOSITY="error")
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        def fetch(name: str) -> None:
            hf_hub_download(self.name, name, local_dir=self.folder, token=False)

        fetch(TOKENIZER)
        with suppress(EntryNotFoundError):  # Not every model is published quantized.
            return fetch(_WEIGHTS[0])
        return fetch(_WEIGHTS[1])

    def discard(self) -> None:
        """Remove a damaged download, so that it is fetched again. A user's own folder stays."""
        if not self.settings.is_folder:
            shutil.rmtree(self.folder, ignore_errors=True)
