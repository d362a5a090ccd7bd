"""Finding sinks and sources, and checking their settings. Built-in ones use the same door as any other."""

from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hub.config import suggest
from hub.errors import ConfigError, describe

T = TypeVar("T")


def installed(group: str) -> list[str]:
    return sorted(entry_points(group=group).names)


def load(group: str, name: object) -> Any:
    found = entry_points(group=group, name=str(name))
    if not found:
        cause = f"There is no type `{name}`." if name else "`type` is missing."
        raise ConfigError(cause, suggest(str(name or ""), installed(group)))
    try:
        return next(iter(found)).load()
    except Exception as error:
        raise ConfigError(
            f"The type `{name}` failed to load ({describe(error)}).", "Install it again."
        ) from error


def validate(
    model: type[BaseModel], make: Callable[[Mapping[str, Any]], T], settings: Mapping[str, Any]
) -> T:
    """Call `make`, and turn pydantic's complaints into one plain error that repeats no value."""
    try:
        return make(settings)
    except ValidationError as error:
        # A mistyped name also makes the real one missing; the mistyped one is the more useful to hear of.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise ConfigError(f"There is no setting `{key}`.", suggest(key, model.model_fields)) from None
        if first["type"] == "missing":
            raise ConfigError(f"`{key}` is missing.", "Add it to its table in config.toml.") from None
        reason = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise ConfigError(
            f"`{key}`: {reason}." if key else f"{reason}.", "Correct it in config.toml."
        ) from None
