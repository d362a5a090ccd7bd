"""The stream, described for other programs. Both documents are made from the models and the layout."""

from typing import Any

from hub.stream.event import PACKED, PLAIN_LIMIT, VERSION, Checkpoint, Event, Message, Order
from hub.stream.layout import Layout

Document = dict[str, Any]


def event_schema() -> Document:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_payload(Event)}


def _payload(model: type[Message]) -> Document:
    """Every field is always sent, if only as null."""
    schema = model.model_json_schema()
    for field in schema["properties"].values():
        del field["title"]
        field.pop("default", None)
    return schema | {"required": list(schema["properties"])}


def _message(model: type[Message]) -> Document:
    kind = model.model_fields["event"].default
    headers: Document = {
        "Nats-Msg-Id": {"description": "The message's id."},
        "ce-specversion": {"const": "1.0"},
        "ce-id": {"description": "The message's id."},
        "ce-source": {"description": "/memstream/ and the store's id."},
        "ce-type": {"const": kind},
        "ce-time": {"format": "date-time"},
        "ce-datacontenttype": {
            "enum": ["application/json", PACKED] if model is Event else ["application/json"]
        },
    }
    message = {
        "name": kind,
        "summary": model.__doc__,
        "headers": {
            "type": "object",
            "properties": {name: {"type": "string", **more} for name, more in headers.items()},
            "required": list(headers),
        },
        "payload": _payload(model),
    }
    if model is Event:
        message["description"] = (
            f"An event of over {PLAIN_LIMIT:,} bytes travels as {PACKED}: an xz stream of the event's JSON "
            "without `content`, a line feed, and the content."
        )
    return message


def asyncapi() -> Document:
    layout = Layout("{store}")
    channels: dict[str, tuple[str, type[Message]]] = {
        "file": (layout.files.replace("*", "{file}"), Event),
        "checkpoint": (layout.checkpoint, Checkpoint),
        "order": (layout.order, Order),
    }
    parameters = {
        "store": {"description": "The store's id, as `memstream status` shows it."},
        "file": {"description": "The first 24 hex digits of the SHA-256 of the note's path in UTF-8."},
    }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "memstream",
            "version": str(VERSION),
            "description": f"What a hub publishes to the JetStream stream {layout.stream}.",
        },
        "defaultContentType": "application/json",
        "servers": {
            "broker": {
                "host": "{host}",
                "protocol": "nats",
                "variables": {
                    "host": {"description": "As in MEMSTREAM_NATS_URL.", "default": "127.0.0.1:4222"}
                },
            }
        },
        "channels": {
            name: {
                "address": address,
                "parameters": {key: value for key, value in parameters.items() if f"{{{key}}}" in address},
                "messages": {model.__name__: _message(model)},
            }
            for name, (address, model) in channels.items()
        },
        "operations": {
            f"publish{model.__name__}": {"action": "send", "channel": {"$ref": f"#/channels/{name}"}}
            for name, (_, model) in channels.items()
        },
    }
