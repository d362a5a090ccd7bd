"""What every tool is made of."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from mcp import types
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hub.config import suggest
from hub.errors import InvalidInput
from hub.memory.service import Memory
from hub.store.repository import Author

BUDGET = 8000
"""Bytes. The smallest limit that a known client puts on a tool's result."""

Result = dict[str, Any]


class Arguments(BaseModel):
    # An unknown argument is refused: ignoring `file` for `path` would put the note somewhere else.
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value is not None}


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Caller:
    memory: Memory
    author: Author


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    effect: Literal["reads", "adds", "changes"]
    arguments: type[A]
    run: Callable[[Caller, A], Result]

    def describe(self) -> types.Tool:
        hints = types.ToolAnnotations(read_only_hint=self.effect == "reads", open_world_hint=False)
        if self.effect != "reads":
            hints.destructive_hint = self.effect == "changes"
        schema = _compact(self.arguments.model_json_schema())
        return types.Tool(
            name=self.name, description=self.description, input_schema=schema, annotations=hints
        )

    def call(self, caller: Caller, given: dict[str, Any]) -> Result:
        try:
            arguments = self.arguments.model_validate(given)
        except ValidationError as error:
            first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            name = ".".join(map(str, first["loc"]))[:100]
            if first["type"] == "extra_forbidden":
                raise InvalidInput(
                    f"There is no argument `{name}`.", suggest(name, self.arguments.model_fields)
                ) from None
            raise InvalidInput(f"Argument `{name}`: {first['msg']}.") from None
        return self.run(caller, arguments)


def _compact(schema: dict[str, Any]) -> dict[str, Any]:
    """Every character of a schema is paid for in each conversation, so drop what says nothing."""
    properties = {}
    for name, field in schema["properties"].items():
        merged = {**field.get("anyOf", [{}])[0], **field}
        noise = ("title", "anyOf", "minimum", "maximum") + (() if merged.get("default") else ("default",))
        properties[name] = {key: value for key, value in merged.items() if key not in noise}
    required = {"required": schema["required"]} if "required" in schema else {}
    return {"type": "object", "properties": properties, **required}


def to_json(result: object) -> str:
    return json.dumps(result, ensure_ascii=False, separators=(",", ":"))


def fitting(items: Sequence[object], budget: int = BUDGET - 400) -> int:
    """How many of these fit the budget as JSON, leaving room for what surrounds them. At least one."""
    for count, item in enumerate(items):
        budget -= len(to_json(item).encode()) + 1
        if budget < 0:
            return max(1, count)
    return len(items)


def next_page(tool: str, offset: int) -> Result:
    return {"next_offset": offset, "more": f"There is more: call {tool} again with offset={offset}."}
