"""A webhook receiver on loopback that can be down, slow or unwilling."""

import json
import socket
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    status: int
    at: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    def __init__(self):
        self.requests = []
        self.answer = lambda request: 200
        """Returns a status, or a status and headers."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler(), bind_and_activate=False)
        self._server.server_bind()  # Bound but not listening, connections are refused.
        self._server.handle_error = lambda *_: None
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"

    def _handler(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                body = self.rfile.read(length := int(self.headers["content-length"]))
                if len(body) < length:
                    return
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.path, headers, body, 0, time.perf_counter())
                answer = receiver.answer(request)
                request.status, extra = answer if isinstance(answer, tuple) else (answer, {})
                receiver.requests.append(request)
                self.send_response(request.status)
                for name, value in {**extra, "content-length": "0"}.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        return Handler

    def table(self, **settings):
        return {"type": "webhook", "url": self.url, **settings}

    @property
    def accepted(self):
        return [request.json for request in list(self.requests) if request.status == 200]

    def contents(self):
        return [payload["content"] for payload in self.accepted]

    def __enter__(self):
        self._server.server_activate()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
