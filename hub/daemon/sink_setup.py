"""Adding sinks to `config.toml` and taking them out, with their secrets in `env`."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from dotenv import unset_key

from hub.config import (
    Table,
    expand,
    load_config,
    read_env_file,
    read_text,
    save_table,
    save_variable,
    variables,
)
from hub.delivery.contract import Sink
from hub.delivery.settings import secrets_of
from hub.home import Home, write_private
from hub.memory.service import Memory

_PREFIX = "SINK_"
"""Marks the variables that were made here, and so may be removed here."""


def _references(value: object) -> set[str]:
    return set(re.findall(r"\$\{(\w+)\}", str(value)))


def add_sink(home: Home, name: str, table: Table, sink: Sink) -> None:
    """Save `table`, from which `sink` was made, in place of any other of that name."""
    earlier, known = load_config(home).sinks.get(name), variables(home)
    # A hub that a client starts sees no shell's environment.
    for variable in _references(table) - read_env_file(home.env).keys():
        save_variable(home, variable, expand(f"${{{variable}}}", known))

    def hide(value: Any, *words: str) -> Any:
        if isinstance(value, dict):
            return {key: hide(item, *words, key) for key, item in value.items()}
        if isinstance(value, list):
            return [hide(item, *words) for item in value]
        if not isinstance(value, str) or not value or _references(value):
            return value
        stem, taken = _PREFIX + re.sub(r"[^A-Z0-9]", "_", "_".join(words).upper()), read_env_file(home.env)
        candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        variable = next(candidate for candidate in candidates if taken.get(candidate, value) == value)
        save_variable(home, variable, value)
        return f"${{{variable}}}"

    stored = dict(table)
    for key in table:
        setting = getattr(sink, key, None)
        if any(secrets_of(setting)):
            stored[key] = hide(table[key], name, key)
        elif isinstance(setting, Path):  # The hub runs in another folder.
            stored[key] = str(setting.expanduser().absolute())
    save_table(home, "sinks", name, stored)
    _drop_secrets(home, earlier)
    with Memory(home) as memory:
        memory.committer.fix_starting_points()


def remove_sink(home: Home, name: str) -> None:
    earlier = load_config(home).sinks[name]
    save_table(home, "sinks", name, None)
    _drop_secrets(home, earlier)
    with Memory(home) as memory, memory.store.lock():
        starts = home.load("starts").get("sinks", {})
        home.save("starts", {"sinks": {other: start for other, start in starts.items() if other != name}})


def change_setting(home: Home, name: str, key: str, value: str) -> None:
    document: Any = tomlkit.parse(read_text(home.config))
    document["sinks"][name][key] = value
    write_private(home.config, tomlkit.dumps(document))


def _drop_secrets(home: Home, table: Table | None) -> None:
    for variable in _references(table) - _references(read_text(home.config)):
        if variable.startswith(_PREFIX) and variable in read_env_file(home.env):
            unset_key(home.env.resolve(), variable)
