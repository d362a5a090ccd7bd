"""A typed function as a route: arguments from the query or a JSON body, a result or an error as JSON."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable
from typing import Any

from nats.errors import Error as NatsError
from pydantic import ValidationError, create_model
from pydantic_core import to_jsonable_python
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hub.errors import BrokerError, Conflict, InvalidInput, MemstreamError, NotFound, describe

log = logging.getLogger(__name__)

_STATUSES = {InvalidInput: 400, NotFound: 404, Conflict: 409, BrokerError: 503}


def answer(data: object, status: int = 200) -> Response:
    text = json.dumps(data, default=to_jsonable_python, separators=(",", ":"))
    return Response(text, status, {"cache-control": "no-store"}, "application/json")


def endpoint(method: str, path: str, function: Callable[..., Any]) -> Route:
    """A plain function runs in a thread."""
    fields: dict[str, Any] = {
        name: (given.annotation, ... if given.default is given.empty else given.default)
        for name, given in inspect.signature(function).parameters.items()
    }
    model = create_model("Arguments", **fields)

    async def call(body: bytes, query: dict[str, str]) -> object:
        try:
            arguments = dict(model.model_validate_json(body) if body else model.model_validate(query))
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInput(f"`{next(iter(first['loc']), 'body')}`: {first['msg']}.") from None
        try:
            if inspect.iscoroutinefunction(function):
                return await function(**arguments)
            return await asyncio.to_thread(function, **arguments)
        except NatsError as error:
            raise BrokerError(f"The broker did not answer ({describe(error)}).", "Try again.") from error

    async def handle(request: Request) -> Response:
        body = await request.body()
        try:
            return answer(await call(body, dict(request.query_params)))
        except MemstreamError as error:
            status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
            return answer(error.details(), status)
        except Exception as error:
            log.error("%s /api/%s failed: %s", method, path, type(error).__name__)
            return answer({"error": f"{describe(error)}."}, 500)

    return Route(f"/api/{path}", handle, methods=[method])
