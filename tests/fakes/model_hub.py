"""A model hub on loopback that serves one folder as one repository."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class ModelHub:
    def __init__(self, name, folder):
        self.requests = []
        self.open = threading.Event()
        """Requests wait until this is set."""
        hub, prefix = self, f"/{name}/resolve/main/"

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                hub.requests.append((self.path, dict(self.headers)))
                hub.open.wait(120)
                file = Path(folder, self.path.removeprefix(prefix))
                found = self.path.startswith(prefix) and file.is_file()
                data = file.read_bytes() if found else b""
                self.send_response(200 if found else 404)
                self.send_header("Content-Length", str(len(data)))
                self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
                self.send_header("X-Repo-Commit", "0" * 40)
                self.end_headers()
                return data

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()
