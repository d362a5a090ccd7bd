"""What can be told about a sink's settings from its model."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import AnyUrl, BaseModel, SecretStr
from pydantic.fields import FieldInfo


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


def redact(text: str, sink: BaseModel) -> str:
    for secret in sorted(filter(None, secrets_of(sink)), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
