"""Who may use the HTTP front. It wraps the whole application, so a new route is closed by default."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.web import pages
from hub.web.sessions import Sessions, cookie_name, cookie_of

OPEN_PATHS = ("/health", "/ready")
SIGN_IN_PATH = "/api/session"


def bearer(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(self, app: ASGIApp, *, sessions: Sessions, hosts: Iterable[str]) -> None:
        self.app = app
        self._sessions = sessions
        self._hosts = {"localhost", "host.docker.internal", *(host.strip().lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in pages.HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        is_open = scope["type"] == "lifespan" or scope["path"] in OPEN_PATHS
        refusal = None if is_open else self._refusal(Request(scope))
        await (refusal or self.app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_our_host(host):
            return JSONResponse({"error": "Unknown Host. Add its name to MEMSTREAM_ALLOWED_HOSTS."}, 403)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"error": "Requests from other origins are refused."}, 403)
        if self._is_allowed(request, host):
            return None
        challenge = {"www-authenticate": "Bearer"}
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return pages.sign_in(challenge)
        message = "Send the header `Authorization: Bearer TOKEN`. `memstream token` prints the token."
        return JSONResponse({"error": message}, 401, challenge)

    def _is_allowed(self, request: Request, host: str) -> bool:
        sessions, path, given = self._sessions, request.scope["path"], bearer(request)
        if sessions.is_token(given):
            return True
        if path == SIGN_IN_PATH and request.method == "POST":
            return sessions.redeem(given)
        if path.startswith("/api/"):
            return sessions.has(cookie_of(given))
        is_file = path == "/" or path.startswith("/static/")
        return is_file and sessions.has(request.cookies.get(cookie_name(host), ""))

    def _is_our_host(self, host: str) -> bool:
        """DNS rebinding needs a name, so any plain address is safe."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
