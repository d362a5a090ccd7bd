"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hub import __version__
from hub.config import access_token, variables
from hub.daemon.monitor import Monitor
from hub.daemon.pipeline import Pipeline
from hub.mcp.server import MAX_REQUEST_BYTES, build_server
from hub.memory.service import Memory
from hub.web import pages
from hub.web.api.delivery import Delivery
from hub.web.api.endpoint import answer
from hub.web.api.notes import Notes
from hub.web.guard import SIGN_IN_PATH, Guard, bearer
from hub.web.metrics import Metrics
from hub.web.sessions import SESSION_SECONDS, Sessions, cookie_name, cookie_of


class _Endpoint:
    """Starlette passes a raw ASGI call only to an endpoint that is not a function."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


def build_application(memory: Memory, pipeline: Pipeline, host: str) -> Guard:
    server = build_server(memory)
    sessions, monitor = Sessions(memory.home, access_token(memory.home)), Monitor(memory)
    streamable = StreamableHTTPSessionManager(server, max_request_body_size=MAX_REQUEST_BYTES)
    legacy = SseServerTransport("/messages", max_request_body_size=MAX_REQUEST_BYTES)

    async def sse(scope: Scope, receive: Receive, send: Send) -> None:
        async with legacy.connect_sse(scope, receive, send) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def health(_: Request) -> JSONResponse:
        return JSONResponse({"status": "ok", "version": __version__})

    async def ready(_: Request) -> JSONResponse:
        return (
            JSONResponse({"status": "ready"})
            if pipeline.stream
            else JSONResponse({"status": "not ready"}, 503)
        )

    async def metrics(request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        status = await monitor.report(max_age=1)
        return Response(encode(Metrics(status, monitor.writes)), headers={"content-type": media_type})

    async def sign_in(request: Request) -> Response:
        key = sessions.start()
        response = answer({"key": key})
        name = cookie_name(request.headers["host"])
        response.set_cookie(name, cookie_of(key), max_age=SESSION_SECONDS, httponly=True, samesite="lax")
        return response

    async def sign_out(request: Request) -> Response:
        sessions.end(cookie_of(bearer(request)))
        response = answer({"signed_out": True})
        response.delete_cookie(cookie_name(request.headers["host"]))
        return response

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with streamable.run(), asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(monitor.run())
            yield
            watching.cancel()

    routes = [
        Route("/health", health),
        Route("/ready", ready),
        Route("/metrics", metrics),
        Route("/mcp", StreamableHTTPASGIApp(streamable)),
        Route("/sse", _Endpoint(sse), methods=["GET"]),
        Route("/messages", _Endpoint(legacy.handle_post_message), methods=["POST"]),
        *pages.routes(),
        Route(SIGN_IN_PATH, sign_in, methods=["POST"]),
        Route("/api/sign-out", sign_out, methods=["POST"]),
        *Delivery(memory, pipeline, monitor).routes(),
        *Notes(memory).routes(),
    ]
    application = Starlette(routes=routes, lifespan=lifespan, max_body_size=MAX_REQUEST_BYTES)
    hosts = [host, *variables(memory.home).get("MEMSTREAM_ALLOWED_HOSTS", "").split(",")]
    return Guard(application, sessions=sessions, hosts=filter(None, hosts))
