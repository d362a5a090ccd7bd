"""A webhook receiver on loopback that misbehaves on a schedule."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hub.cli.demo.notes import REFUSED

CYCLE_SECONDS = 90
_OUTAGES = {503: range(4, 16), 401: range(35, 47)}
"""The seconds of each cycle in which /n8n gives this answer."""


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._began: float | None = None
        self._refused: set[str] = set()

    def status(self, path: str, body: bytes) -> int:
        self._began = self._began or time.monotonic()
        second = int(time.monotonic() - self._began) % CYCLE_SECONDS
        if path == "/n8n":
            return next((status for status, seconds in _OUTAGES.items() if second in seconds), 200)
        event = json.loads(body)
        if path == "/crm" and event["path"] == REFUSED and event["id"] not in self._refused:
            self._refused.add(event["id"])  # Only once, so that retrying the dead letter works.
            return 422
        return 200

    def handle_error(self, *_: object) -> None:
        """A sink that stops hangs up in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        status = self.server.status(self.path, self.rfile.read(int(self.headers["content-length"])))
        self.send_response(status)
        if status == 503:
            self.send_header("retry-after", "2")
        self.end_headers()

    def do_OPTIONS(self) -> None:
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """The hub's own log tells the story."""
