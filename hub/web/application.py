"""The routes."""

from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hub import __version__
from hub.config import access_token, variables
from hub.daemon.pipeline import Pipeline
from hub.mcp.server import MAX_REQUEST_BYTES, build_server
from hub.memory.service import Memory
from hub.web.guard import Guard


class _Endpoint:
    """Starlette passes a raw ASGI call only to an endpoint that is not a function."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


def build_application(memory: Memory, pipeline: Pipeline, host: str) -> ASGIApp:
    server = build_server(memory)
    sessions = StreamableHTTPSessionManager(server, max_request_body_size=MAX_REQUEST_BYTES)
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

    routes = [
        Route("/health", health),
        Route("/ready", ready),
        Route("/mcp", StreamableHTTPASGIApp(sessions)),
        Route("/sse", _Endpoint(sse), methods=["GET"]),
        Route("/messages", _Endpoint(legacy.handle_post_message), methods=["POST"]),
    ]
    application = Starlette(routes=routes, lifespan=lambda _: sessions.run())
    hosts = [host, *variables(memory.home).get("MEMSTREAM_ALLOWED_HOSTS", "").split(",")]
    return Guard(application, token=access_token(memory.home), hosts=filter(None, hosts))
