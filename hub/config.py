"""`config.toml` and `env`. Every write reads these, so this module imports nothing heavy."""

import io
import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from hub.errors import ConfigError
from hub.home import Home, write_private

FORMAT = 1
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

_NETWORK = re.compile(
    r"(?i:(?:https?|all|no)_proxy)|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|AWS)_CA_BUNDLE|HTTPLIB2_CA_CERTS"
    r"|GIT_SSL_CAINFO|GIT_SSH_COMMAND|HF_HUB_OFFLINE|HF_ENDPOINT"
)

Table = dict[str, Any]


@dataclass(frozen=True)
class Config:
    """The top level of `config.toml`. Each table is checked by the part that uses it."""

    format: int = FORMAT
    """The version of this file's format."""
    write: str = "local"
    """With `pushed`, a write waits until the remote has it."""
    mask_secrets: bool = True
    """Replace credentials in notes before they are committed."""
    fetch_seconds: float = 30.0
    """How often the hub fetches from the remote."""
    idle_seconds: float = 300.0
    """How long a hub that started by itself stays, with no client and nothing to do."""
    replicas: int = 0
    """Copies of the stream on a NATS cluster. 0 means three on a cluster and one elsewhere."""
    claims: bool = True
    """Machines that share a remote let one of them run each sink."""
    takeover_seconds: float = 180.0
    """How long changes wait for a sink before another machine takes its claim."""
    sinks: dict[str, Table] = field(default_factory=dict)
    sources: dict[str, Table] = field(default_factory=dict)
    search: Table = field(default_factory=dict)
    ask: Table = field(default_factory=dict)

    @property
    def needs_hub(self) -> bool:
        return bool(self.sinks or self.sources)


def load_config(home: Home) -> Config:
    try:
        table = tomllib.loads(read_text(home.config))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{home.config} is not valid TOML: {error}.", "Correct that line.") from error
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise ConfigError(f"{home.config} has format {table['format']}.", "Upgrade memstream.")
    defaults = Config()
    known = [setting.name for setting in fields(Config)]
    for key, value in table.items():
        if key not in known:
            raise ConfigError(f"{home.config} has an unknown setting `{key}`.", suggest(key, known))
        default = getattr(defaults, key)
        if isinstance(default, float):
            if type(value) not in (int, float) or not value > 0:
                raise ConfigError(f"`{key}` in {home.config} must be a positive number.")
        elif type(value) is not type(default):
            example = f"a table, [{key}]" if isinstance(default, dict) else f"like {default!r}".lower()
            raise ConfigError(f"`{key}` in {home.config} must be {example}.")
    config = Config(**table)
    if config.write not in ("local", "pushed"):
        raise ConfigError(f'`write` in {home.config} must be "local" or "pushed".')
    if not 0 <= config.replicas <= 5:
        raise ConfigError(
            f"`replicas` in {home.config} must be from 1 to 5.", "Leave it out for 3 on a cluster."
        )
    check_named_tables(home, "sinks", config.sinks)
    check_named_tables(home, "sources", config.sources)
    return config


def check_named_tables(home: Home, section: str, tables: dict[str, Any]) -> None:
    for name, table in tables.items():
        if not isinstance(table, dict) or not NAME.fullmatch(name):
            raise ConfigError(
                f"`{section}.{name}` in {home.config} is not a named table.",
                f"Write [{section}.NAME], with letters, digits, - and _ in the name.",
            )


def config_version(home: Home) -> tuple[int, ...]:
    """Something that changes whenever `config.toml` or `env` does."""
    version: list[int] = []
    for path in (home.config, home.env):
        try:
            status = os.stat(path)
        except FileNotFoundError:
            version.append(0)
        else:
            version += (status.st_mtime_ns, status.st_size, status.st_ino)
    return tuple(version)


def suggest(word: str, known: Iterable[str]) -> str:
    import difflib

    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(choices)}."


def read_text(path: Path) -> str:
    """A settings file's text; a missing file is empty."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from error
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error


def read_env_file(path: Path) -> dict[str, str]:
    text = read_text(path)
    if not text:
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for line in parse_stream(io.StringIO(text)):
        if line.error or (line.key and line.value is None):
            raise ConfigError(f"Line {line.original.line} of {path} is not NAME=value.", "Correct that line.")
        if line.key and line.value is not None:
            values[line.key] = line.value
    return values


def variables(home: Home) -> dict[str, str]:
    """The home's `env` file, over the environment."""
    return {**os.environ, **read_env_file(home.env)}


def export_network_variables(home: Home) -> None:
    """Libraries read these from the environment alone, and a hub that starts by itself inherits none."""
    with suppress(ConfigError):  # Whoever needs a secret from the file reports that.
        if _NETWORK.search(read_text(home.env)):  # Most commands then need not load the parser.
            values = read_env_file(home.env)
            os.environ.update({name: values[name] for name in values if _NETWORK.fullmatch(name)})


def save_variable(home: Home, name: str, value: str) -> None:
    from dotenv import set_key

    write_private(home.env, read_text(home.env))
    set_key(home.env.resolve(), name, value)


def access_token(home: Home) -> str:
    """The bearer token for HTTP. One is made and saved when none is set."""
    if not (token := variables(home).get("MEMSTREAM_TOKEN")):
        home.create()
        save_variable(home, "MEMSTREAM_TOKEN", token := os.urandom(24).hex())
    return token


def save_table(home: Home, section: str, name: str, table: Table | None) -> None:
    """Set or, with None, remove `[section.name]`, keeping the user's comments and layout."""
    import tomlkit

    load_config(home)
    document = tomlkit.parse(read_text(home.config) or f"format = {FORMAT}\n")
    tables = document.setdefault(section, tomlkit.table(is_super_table=True))
    if table is None:
        tables.pop(name, None)
    else:
        tables[name] = table
    write_private(home.config, tomlkit.dumps(document))


def variable_names(value: object) -> set[str]:
    """Each NAME of a `${NAME}` in a table."""
    return set(_VARIABLE.findall(repr(value)))


def expand(value: Any, values: dict[str, str]) -> Any:
    """Fill in each `${NAME}` in a table."""

    def fill(match: re.Match[str]) -> str:
        if not values.get(match[1]):
            raise ConfigError(f"${{{match[1]}}} is not set.", f"Add {match[1]}=… to the home's `env` file.")
        return values[match[1]]

    if isinstance(value, str):
        return _VARIABLE.sub(fill, value)
    if isinstance(value, list):
        return [expand(item, values) for item in value]
    if isinstance(value, dict):
        return {key: expand(item, values) for key, item in value.items()}
    return value
