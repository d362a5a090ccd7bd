"""A strict Notion on loopback: pages, markdown, the trash, limits, and writes that fail after saving."""

import json
import math
import re
import socket
import threading
import time
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.fakes import notion_markdown as dialect
from tests.fakes.notion_markdown import Invalid
from tests.fakes.notion_workspace import BOT, Workspace

VERSIONS = ("2025-09-03", "2026-03-11")
MAX_BYTES, MAX_BLOCKS = 500_000, 1000
CODES = {
    400: "validation_error",
    401: "unauthorized",
    403: "restricted_resource",
    404: "object_not_found",
    409: "conflict_error",
    429: "rate_limited",
    500: "internal_server_error",
    503: "service_unavailable",
    504: "gateway_timeout",
    529: "service_overload",
}


@dataclass
class Fault(Exception):
    """An answer other than success. With no status, the connection is dropped."""

    status: int | None
    message: str = "Injected."
    saved: bool = False
    """Whether the request takes effect all the same."""
    tells_id: bool = False
    html: bool = False
    retry_after: int = 0
    more: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: dict
    at: float
    status: int | None = None

    @property
    def is_create(self):
        return (self.method, self.path) == ("POST", "pages")


class FakeNotion(Workspace):
    def __init__(self, *, budget=None, window=60, latency=0):
        super().__init__()
        self.token = f"ntn_{uuid.uuid4().hex}"
        self.requests = []
        self.fault = lambda request: None
        """Returns a Fault to inject, or None."""
        self.listing_lag = 0
        """For how many requests a new page is missing from its parent's list."""
        self.awake = threading.Event()
        """Clear it, and every request hangs."""
        self.awake.set()
        self._budget, self._window, self._latency, self._spent = budget, window, latency, deque()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self._server.socket.listen(64)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()

    def table(self, **settings):
        fixed = {"token": self.token, "page": self.root.url, "base_url": self.url}
        return {"type": "notion", "requests_per_minute": 600_000, **fixed, **settings}

    # The API

    def answer(self, method, target, headers, payload):
        self.awake.wait()
        address = urlsplit(target)
        query, body = dict(parse_qsl(address.query)), json.loads(payload or "{}")
        request = Request(method, address.path.removeprefix("/v1/"), query, body, time.monotonic())
        try:
            with self.lock:
                self.requests.append(request)
                self._admit(request, headers, len(payload))
                if (fault := self.fault(request)) and not fault.saved:
                    raise fault
                try:
                    result = self._route(request)
                except Invalid as error:
                    raise Fault(400, str(error)) from None
            time.sleep(self._latency)
            if fault:
                if fault.tells_id and request.is_create:
                    fault.more = {"committed_resource_id": result["id"]}
                raise fault
        except Fault as failure:
            request.status = failure.status
            raise
        request.status = 200
        return result

    def _admit(self, request, headers, size):
        if headers.get("authorization") != f"Bearer {self.token}":
            raise Fault(401, "API token is invalid.")
        if headers.get("notion-version") not in VERSIONS:
            raise Fault(400, "Notion-Version header failed validation.")
        if size > MAX_BYTES:
            raise Fault(413, html=True)
        while self._spent and self._spent[0] <= request.at - self._window:
            self._spent.popleft()
        if self._budget and len(self._spent) >= self._budget:
            raise Fault(429, retry_after=math.ceil(self._spent[0] + self._window - request.at))
        self._spent.append(request.at)

    def _route(self, request):
        body = request.body
        match request.method, request.path.split("/"):
            case "GET", ["users", "me"]:
                return {"object": "user", "id": BOT, "type": "bot"}
            case "POST", ["pages"]:
                return self._object(self._create(body))
            case "GET", ["pages", page]:
                return self._object(self._find(page))
            case "PATCH", ["pages", page]:
                return self._object(self._update(self._find(page), body))
            case "GET", ["pages", page, "markdown"]:
                return self._markdown(self._find(page), request.query)
            case "PATCH", ["pages", page, "markdown"]:
                _only(body, "type", "replace_content", "markdown_version")
                command = body["replace_content"]
                _only(command, "new_str", "allow_deleting_content")
                blocks = _parse(command["new_str"], body)
                self._replace(_editable(self._find(page)), blocks, command.get("allow_deleting_content"))
                return self._markdown(self._find(page), body)
            case "GET", ["blocks", page, "children"]:
                return self._list(self._find(page), request.query)
        raise Fault(400, "Invalid request URL.")

    def _find(self, text):
        if not re.fullmatch("[0-9a-f]{32}", digits := text.replace("-", "")):
            raise Invalid("path.page_id should be a valid uuid")
        if digits not in self.pages:
            raise Fault(404, f"Could not find page with ID: {text}.")
        return self.pages[digits]

    def _create(self, body):
        _only(body, "parent", "properties", "markdown", "markdown_version")
        if "markdown_version" in body and "markdown" not in body:
            raise Invalid("markdown_version needs markdown")
        parent, title = _editable(self._find(body["parent"]["page_id"])), _title(body["properties"])
        blocks = _parse(body.get("markdown", ""), body)
        if blocks and (blocks[0].type, blocks[0].detail) == ("heading", 1):
            del blocks[0]
        page = self.add_page(title, "", parent, BOT, listed_from=len(self.requests) + self.listing_lag)
        self._replace(page, blocks, False)
        return page

    def _update(self, page, body):
        _only(body, "properties", "in_trash")
        if body.get("in_trash") is False and not (page.parent and page.parent.in_trash):
            page.trashed = False
        _editable(page)
        if "properties" in body:
            page.title = _title(body["properties"])
        page.trashed = body.get("in_trash", False)
        return page

    def _replace(self, page, blocks, may_delete):
        tags = [block for block in dialect.walk(blocks) if block.type.startswith("child_")]
        named = [_editable(self._find(tag.detail)) for tag in tags if tag.detail]
        if len({child.id for child in named}) < len(named):
            raise Invalid("A page can be in only one place.")
        kept = {child.id for child in named}
        dropped = [child for child in self.children(page) if child.id not in kept]
        if dropped and not may_delete:
            titles = ", ".join(child.title for child in dropped)
            raise Invalid(
                f"This operation would delete {len(dropped)} child page(s) or database(s): {titles}"
            )
        for child in dropped:
            child.trashed = True
        for child in named:
            if child.parent is not page:
                self.move(child, page)
        for tag in tags:
            tag.detail, tag.spans = tag.detail or self.add_page(tag.text, "", page, BOT).id, []
        in_trash = [b for b in page.blocks if b.type.startswith("child_") and self.pages[b.detail].trashed]
        page.blocks = blocks + in_trash

    def _markdown(self, page, parameters):
        if parameters.get("markdown_version") == "v2":
            text = dialect.write(self._shown(page), lambda child: self.pages[child].title)
        else:
            text = page.text
        return {
            "object": "page_markdown",
            "id": _dashed(page.id),
            "markdown": text,
            "truncated": False,
            "unknown_block_ids": [],
        }

    def _common(self, page):
        parent = (
            {"type": "page_id", "page_id": _dashed(page.parent.id)} if page.parent else {"type": "workspace"}
        )
        creator = {"object": "user", "id": page.creator}
        return {"id": _dashed(page.id), "parent": parent, "created_by": creator, "in_trash": page.in_trash}

    def _object(self, page):
        title = {"type": "title", "title": [{"type": "text", "plain_text": page.title}]}
        return {"object": "page", "url": page.url, "properties": {"title": title}, **self._common(page)}

    def _list(self, page, query):
        size, start = int(query.get("page_size", 100)), int(query.get("start_cursor", 0))
        if size > 100:
            raise Invalid("page_size should be ≤ 100")
        results = []
        for block in self._shown(page):
            if not block.type.startswith("child_"):
                results.append({"object": "block", "type": block.type, block.type: {}})
            elif (child := self.pages[block.detail]).listed_from <= len(self.requests):
                results.append(
                    {
                        "object": "block",
                        "type": block.type,
                        block.type: {"title": child.title},
                        **self._common(child),
                    }
                )
        has_more = start + size < len(results)
        cursor = str(start + size) if has_more else None
        return {
            "object": "list",
            "results": results[start : start + size],
            "has_more": has_more,
            "next_cursor": cursor,
        }


def _dashed(digits):
    return str(uuid.UUID(digits))


def _only(body, *keys):
    if extra := body.keys() - set(keys):
        raise Invalid(f"body.{min(extra)} should be not present")


def _editable(page):
    if page.in_trash:
        raise Invalid("Can't edit a block that is archived.")
    return page


def _title(properties):
    _only(properties, "title")
    parts = [part["text"]["content"] for part in properties["title"]]
    if any(len(part.encode("utf-16-le")) > 4000 for part in parts):
        raise Invalid("text.content.length should be ≤ 2000")
    return "".join(parts)


def _parse(markdown, body):
    blocks = (dialect.parse if body.get("markdown_version") == "v2" else dialect.parse_v1)(markdown)
    if sum(not block.type.startswith("child_") for block in dialect.walk(blocks)) > MAX_BLOCKS:
        raise Invalid("The request has too many blocks.")
    return blocks


def _handler(notion):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            payload = self.rfile.read(length := int(self.headers.get("content-length", 0)))
            self.close_connection = len(payload) < length
            if self.close_connection:
                return
            try:
                self.send(200, json.dumps(notion.answer(self.command, self.path, self.headers, payload)))
            except Fault as fault:
                code = CODES.get(fault.status, "internal_server_error")
                error = {"object": "error", "status": fault.status, "code": code, "message": fault.message}
                error |= {"additional_data": fault.more} if fault.more else {}
                self.close_connection = fault.status is None
                if fault.status:
                    self.send(
                        fault.status, "<html>Blocked</html>" if fault.html else json.dumps(error), fault
                    )

        do_GET = do_POST = do_PATCH = do_DELETE = respond

        def send(self, status, text, fault=None):
            with suppress(OSError):
                self.send_response(status)
                if status in (429, 529):
                    self.send_header("retry-after", str(fault.retry_after))
                self.send_header("content-length", str(len(text)))
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    return Handler
