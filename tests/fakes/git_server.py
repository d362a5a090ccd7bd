"""A real `git http-backend` behind Basic authentication on loopback, with GitHub's repository endpoint."""

import base64
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness import git


class GitServer:
    def __init__(self, root, branch="main"):
        self.root = root
        self.repository = root / "owner" / "memory.git"
        self.repository.mkdir(parents=True)
        git(self.repository, "init", "--bare", "-b", branch)
        self.token = "t0k" + os.urandom(12).hex()
        self.private = True
        """What the API says. None makes it answer 404."""
        self.down = False
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.handle_error = lambda *_: None
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/owner/memory.git"

    @property
    def pushes(self):
        return sum(request.startswith("POST") and "receive-pack" in request for request in self.requests)

    def refuse(self, message, when="true"):
        """Decline pushes as GitHub's rules do. `when` is a shell condition on $old and $new."""
        hook = self.repository / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\nread old new ref\nif {when}; then echo '{message}' >&2; exit 1; fi\n")
        hook.chmod(0o755)

    def clone(self, folder):
        git(self.root, "clone", "--quiet", self.repository, folder)
        return folder

    def _handler(self):
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append(f"{self.command} {self.path}")
                server.answering.wait(120)
                given = self.headers.get("authorization", "")
                if server.down:
                    self._answer(503)
                elif self.path.startswith("/repos/"):
                    known = server.private is False or (server.private and given == f"Bearer {server.token}")
                    self._answer(200 if known else 404, json.dumps({"private": server.private}).encode())
                elif (
                    base64.b64decode(given.removeprefix("Basic ")).decode().partition(":")[2] != server.token
                ):
                    self._answer(401, headers=['WWW-Authenticate: Basic realm="git"'])
                else:
                    self._run_backend()

            do_POST = do_GET

            def _body(self):
                if self.headers.get("transfer-encoding") != "chunked":
                    return self.rfile.read(int(self.headers.get("content-length", 0)))
                chunks = []
                while size := int(self.rfile.readline(), 16):
                    chunks.append(self.rfile.read(size + 2)[:-2])
                return b"".join(chunks)

            def _run_backend(self):
                path, _, query = self.path.partition("?")
                environment = {
                    "PATH": os.environ["PATH"],
                    "GIT_PROJECT_ROOT": str(server.root),
                    "GIT_HTTP_EXPORT_ALL": "1",
                    "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
                    "REMOTE_USER": "user",
                    "PATH_INFO": path,
                    "QUERY_STRING": query,
                    "REQUEST_METHOD": self.command,
                    "CONTENT_TYPE": self.headers.get("content-type", ""),
                    "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
                }
                output = subprocess.run(
                    ["git", "http-backend"], input=self._body(), env=environment, capture_output=True
                )
                head, _, body = output.stdout.partition(b"\r\n\r\n")
                headers = head.decode().split("\r\n")
                self._answer(
                    int(headers[0].split()[1]) if headers[0].startswith("Status") else 200, body, headers
                )

            def _answer(self, status, body=b"", headers=()):
                self.send_response(status)
                for line in (*headers, f"Content-Length: {len(body)}"):
                    self.send_header(*line.split(": ", 1))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
