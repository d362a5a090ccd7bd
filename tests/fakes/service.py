"""What the fakes of Google, Slack and S3 share: a server on loopback that counts, fails and hangs on demand."""

import logging
import threading

from werkzeug import Request, Response
from werkzeug.serving import make_server

logging.getLogger("werkzeug").setLevel(logging.ERROR)


class Service:
    def __init__(self):
        self.requests = []
        """Each as "METHOD /path"."""
        self.before = lambda request: None
        """May return a response to give in place of the usual one."""
        self.after = lambda request: None
        """The same, once the request has taken effect."""
        self.awake = threading.Event()
        """Clear it, and every request hangs."""
        self.awake.set()
        self._lock = threading.Lock()
        self._server = make_server("127.0.0.1", 0, Request.application(self._answer), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def handle(self, request):
        raise NotImplementedError

    def failure(self, status):
        return Response(status=status)

    def answer(self, status):
        """Fail every request with this status, or none."""
        self.before = lambda _: status and self.failure(status)

    def _answer(self, request):
        request.get_data()
        self.requests.append(f"{request.method} {request.path}")
        self.awake.wait()
        if early := self.before(request):
            return early
        with self._lock:
            response = self.handle(request)
        return self.after(request) or response

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.awake.set()
        self._server.shutdown()


def once(condition, respond):
    """For `before` and `after`: act on the first request that meets the condition."""
    waiting = [True]
    return lambda request: respond() if waiting and condition(request) and waiting.pop() else None
