"""An incoming webhook and chat.postMessage, which also note whom a message would ping and what it would unfurl."""

import json
import math
import re
import time

from werkzeug import Response

from tests.fakes.service import Service

HOOK = "/services/T000/B000/hook-s3cr3t"
TOKEN = "xoxb-fake-s3cr3t"
BURST = 5


def _texts(value):
    """Every text object in some blocks."""
    if isinstance(value, dict) and value.get("type") in ("plain_text", "mrkdwn"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


class Slack(Service):
    def __init__(self):
        super().__init__()
        self.messages = []
        self.pings = []
        self.unfurled = []
        self.links = []
        self.archived = False
        self.throttled = 0
        self._allowance, self._at = BURST, time.monotonic()

    def table(self, *, bot=False, **settings):
        way = {"token": TOKEN, "channel": "C123", "base_url": self.url} if bot else {"url": self.url + HOOK}
        return {"type": "slack", **way, **settings}

    def shown(self):
        """Each message as a reader sees it."""
        texts = (
            "\n".join(t["text"] for t in _texts(m.get("blocks", []))) or m["text"] for m in self.messages
        )
        return [text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") for text in texts]

    def handle(self, request):
        if request.path == "/api/chat.postMessage":
            status, code = self._bot(request)
            body = json.dumps({"ok": True, "ts": "1.1"} if code == "ok" else {"ok": False, "error": code})
            response = Response(body, 429 if status == 429 else 200, content_type="application/json")
        else:
            status, code = self._post(request.json) if request.path == HOOK else (404, "no_service")
            if code == "is_archived":
                code = "channel_is_archived"
            response = Response(code, status)
        if status == 429:
            response.headers["Retry-After"] = str(math.ceil(1 - self._allowance))
        return response

    def _bot(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return 200, "invalid_auth"
        return (
            self._post(request.json) if request.json.get("channel") == "C123" else (200, "channel_not_found")
        )

    def _post(self, message):
        now = time.monotonic()
        self._allowance, self._at = min(BURST, self._allowance + now - self._at), now
        if self._allowance < 1:
            self.throttled += 1
            return 429, "rate_limited"
        self._allowance -= 1
        if self.archived:
            return 410, "is_archived"
        blocks = message.get("blocks", [])
        sizes = [len(text["text"].encode("utf-16-le")) // 2 for text in _texts(blocks)]
        if not message.get("text"):
            return 400, "no_text"
        if len(blocks) > 50 or not all(0 < size <= 3000 for size in sizes):
            return 400, "invalid_blocks"
        if sum(sizes) > 13_000 or len(message["text"]) > 4000:
            return 400, "msg_blocks_too_long"
        self._render(message)
        self.messages.append(message)
        return 200, "ok"

    def _render(self, message):
        parses = message.get("link_names") or message.get("parse") == "full"
        for text in [{"text": message["text"], "verbatim": not parses}, *_texts(message.get("blocks", []))]:
            self.pings += re.findall(r"<[!@#][^>]*>", text["text"])
            self.links += re.findall(r"<(\w+:[^>|]*)", text["text"])
            if text.get("type") != "plain_text" and not text.get("verbatim"):
                self.pings += re.findall(r"[@#]\w+", text["text"])
            if message.get("unfurl_links", True) or message.get("unfurl_media", True):
                self.unfurled += re.findall(r"https?://\S+", text["text"])
