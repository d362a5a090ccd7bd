"""What can be told about a sink's settings from its model."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import AnyUrl, BaseModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo

from hub.delivery.failures import Failure


def _mentions(annotation: Any, kind: type) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, kind):
        return True
    return any(_mentions(part, kind) for part in get_args(annotation))


def is_secret(field: FieldInfo) -> bool:
    return _mentions(field.annotation, SecretStr)


def secrets_of(value: object) -> Iterator[str]:
    """The texts in a sink's settings that no message may show. A URL's path or query may be its password."""
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, AnyUrl):
        yield from (part for part in (value.password, value.query, value.path) if part and len(part) > 4)
    elif isinstance(value, BaseModel | dict):
        yield from secrets_of(list(dict(value).values()))
    elif isinstance(value, list):
        for item in value:
            yield from secrets_of(item)


def explain(error: BaseException, sink: BaseModel) -> str:
    """One line about a sink's exception. Libraries put URLs and tokens in theirs."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ValidationError):  # It quotes its input, which may be a note.
        return f"ValidationError for {error.title}."
    text = error.cause if isinstance(error, Failure) else f"{type(error).__name__}: {error}".rstrip(": ")
    for secret in sorted(filter(None, secrets_of(sink)), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text if isinstance(error, Failure) else text[:300]
