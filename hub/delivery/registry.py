"""From a `[sinks.NAME]` table, or from a file, to a sink."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hub import plugins
from hub.config import Table, expand
from hub.delivery.contract import Feed, Mirror, Sink
from hub.delivery.settings import is_secret
from hub.errors import ConfigError, InvalidInput, describe

GROUP = "memstream.sinks"


def sink_class(name: object) -> type[Sink]:
    found = plugins.load(GROUP, name)
    if not (isinstance(found, type) and issubclass(found, Sink)):
        raise ConfigError(
            f"The type `{name}` is not a sink.", "Its entry point must name a Feed or a Mirror."
        )
    return found


def build_sink(table: Table, variables: dict[str, str]) -> Sink:
    settings = expand(table, variables)
    return make_sink(sink_class(settings.pop("type", None)), settings)


def make_sink(kind: type[Sink], settings: Mapping[str, Any]) -> Sink:
    sink = plugins.validate(kind, kind.configure, settings)
    if not _is_complete(type(sink)):
        raise ConfigError(
            f"{kind.__name__} delivers nothing.", "Subclass Feed and write `deliver`, or Mirror and `apply`."
        )
    sink._made_from = kind, settings
    return sink


def _is_complete(kind: type[Sink]) -> bool:
    if issubclass(kind, Feed):
        return kind.deliver is not Feed.deliver or kind.deliver_batch is not Feed.deliver_batch
    return issubclass(kind, Mirror) and kind.apply is not Mirror.apply


def remake(sink: Sink, changes: Mapping[str, Any]) -> Sink:
    """A new instance with other settings. As with a redirect, credentials do not follow to another host."""
    kind, settings = _recipe(sink)
    fields = type(sink).model_fields
    moved = [
        key
        for key, value in changes.items()
        if key.endswith(("url", "uri", "endpoint", "host")) and _host(value) != _host(settings.get(key))
    ]
    withheld = [key for key in settings if moved and key in fields and is_secret(fields[key])]
    dropped = {*withheld, *(sink.target_bound if changes else ())}
    try:
        return make_sink(kind, {key: settings[key] for key in settings if key not in dropped} | dict(changes))
    except ConfigError as error:
        fix = "Check --to and --set." if "config.toml" in error.fix else error.fix
        if withheld:
            fix += f" Another `{moved[0]}` does not get this sink's {', '.join(withheld)}: use --set."
        raise InvalidInput(error.cause, fix) from None


def is_same_place(sink: Sink, other: Sink) -> bool:
    """Whether `other` names the target of `sink`, whatever its remaining settings."""
    kind, settings = _recipe(sink)
    key = sink.target_setting or ""
    with suppress(ConfigError):
        return make_sink(kind, {**settings, key: _recipe(other)[1][key]}).target() == sink.target()
    return False


def _recipe(sink: Sink) -> tuple[type[Sink], Mapping[str, Any]]:
    return sink._made_from or (type(sink), {key: getattr(sink, key) for key in sink.model_fields_set})


def _host(url: object) -> str:
    try:
        return urlsplit(str(url)).hostname or str(url)
    except ValueError:
        return str(url)


def load_file(file: Path, name: str | None) -> type[Sink]:
    """The named sink class of a Python file or, with no name, its only one."""
    spec = importlib.util.spec_from_file_location(f"memstream_sink_{file.stem}", file)
    if not (file.is_file() and spec and spec.loader):
        raise InvalidInput(f"There is no Python file {file}.", "Give the path of the sink's .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent.absolute()))  # For the modules beside it.
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [
            step.lineno for step in traceback.extract_tb(error.__traceback__) if step.filename == spec.origin
        ]
        where = f" at line {lines[-1]}" if lines else ""
        raise InvalidInput(
            f"{file} failed to load{where} ({describe(error)}).", "Correct the file."
        ) from error
    own = {
        label: kind
        for label, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, Sink) and kind.__module__ == spec.name
    }
    choices = [label for label, kind in own.items() if _is_complete(kind)]
    if name in own or (name is None and len(choices) == 1):
        return own[name or choices[0]]
    if not choices:
        raise InvalidInput(
            f"{file} has no sink.", "Subclass Feed and write `deliver`, or Mirror and `apply`."
        )
    raise InvalidInput(f"{file} has the sinks {', '.join(choices)}.", f"Name one: {file}:{choices[0]}")
