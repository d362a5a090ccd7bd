"""Who may use the HTTP front. It wraps the whole application, so a new route is closed by default."""

import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

OPEN_PATHS = ("/health", "/ready")


class Guard:
    def __init__(self, app: ASGIApp, *, token: str, hosts: Iterable[str]) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {"localhost", "host.docker.internal", *(host.strip().lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = (
            None
            if scope["type"] == "lifespan" or scope["path"] in OPEN_PATHS
            else self._refusal(Headers(scope=scope))
        )
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_our_host(host):
            return JSONResponse({"error": "Unknown Host. Add its name to MEMSTREAM_ALLOWED_HOSTS."}, 403)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"error": "Requests from other origins are refused."}, 403)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self._token):
            message = "Send the header `Authorization: Bearer TOKEN`. `memstream token` prints the token."
            return JSONResponse({"error": message}, 401, {"www-authenticate": "Bearer"})
        return None

    def _is_our_host(self, host: str) -> bool:
        """DNS rebinding needs a name, so any plain address is safe."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
