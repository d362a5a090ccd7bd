"""Google's OAuth endpoints and the Docs API, as strict as they are documented to be."""

import base64
import copy
import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlencode

from googleapiclient.discovery_cache import get_static_doc
from werkzeug import Response
from werkzeug.utils import redirect

from tests.fakes.service import Service

CLIENT_ID = "1234-fake.apps.example.invalid"
CLIENT_SECRET = "client-s3cr3t"
REFRESH_TOKEN = "refresh-s3cr3t"
SCOPES = "https://www.googleapis.com/auth/"


class Invalid(Exception):
    pass


@cache
def _schemas():
    return json.loads(get_static_doc("docs", "v1"))["schemas"]


def _check_shape(value, schema):
    """Against Google's own discovery document."""
    schema = _schemas()[schema["$ref"]] if "$ref" in schema else schema
    kind = {"object": dict, "array": list, "string": str, "integer": int}.get(schema["type"], object)
    if not isinstance(value, kind) or value not in schema.get("enum", [value]):
        raise Invalid("Invalid value")
    for name, item in value.items() if kind is dict else ():
        if name not in schema["properties"]:
            raise Invalid(f'Unknown name "{name}"')
        _check_shape(item, schema["properties"][name])
    for item in value if kind is list else ():
        _check_shape(item, schema["items"])


@dataclass
class Document:
    text: str = ""
    """Without the final newline, which is always there."""
    styles: set = field(default_factory=set)
    """Of text, paragraph and bullets: what inserted text inherits until it is reset."""
    ranges: set = field(default_factory=set)
    has_picture: bool = False
    editable: bool = True
    made_by_app: bool = False
    revision: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def units(self):
        return ("\ufffc" * self.has_picture + self.text).encode("utf-16-le")

    def edit(self, text):
        self.text, self.revision = text, secrets.token_hex(8)

    def _store(self, units):
        try:
            text = units.decode("utf-16-le")
        except UnicodeDecodeError:
            raise Invalid("The range splits a surrogate pair") from None
        self.has_picture = self.has_picture and text.startswith("\ufffc")
        self.text = text[self.has_picture :]

    def apply(self, kind, request):
        units = self.units
        end = len(units) // 2 + 2
        if span := request.get("range"):
            start, stop = span["startIndex"], span["endIndex"]
            if not 1 <= start < stop <= end:
                raise Invalid("The range is empty or outside the segment")
        if kind == "deleteContentRange":
            if stop == end:
                raise Invalid("The range cannot include the newline character at the end of the segment")
            self._store(units[: 2 * start - 2] + units[2 * stop - 2 :])
            self.ranges = self.ranges if self.text else set()
        elif kind == "insertText":
            index = request["location"]["index"]
            if not request["text"] or not 1 <= index < end:
                raise Invalid("Insert text requests must specify text to insert, inside a paragraph")
            text = re.sub("[\x00-\x08\x0c-\x1f\ue000-\uf8ff]", "", request["text"])
            self._store(units[: 2 * index - 2] + text.encode("utf-16-le") + units[2 * index - 2 :])
        elif kind in ("updateTextStyle", "updateParagraphStyle", "deleteParagraphBullets"):
            if kind.startswith("update") and not request.get("fields"):
                raise Invalid("At least one field must be listed in 'fields'")
            if start == 1 and stop >= end - 1:
                self.styles.discard(
                    {"updateTextStyle": "text", "updateParagraphStyle": "paragraph"}.get(kind, "bullets")
                )
        elif kind == "createNamedRange":
            self.ranges.add(request["name"])
        elif kind == "deleteNamedRange":
            self.ranges.discard(request["name"])
        else:
            raise Invalid(f"This fake does not know {kind}")

    def resource(self, fields):
        content, index = [{"endIndex": 1, "sectionBreak": {}}], 1
        for number, line in enumerate(self.text.split("\n")):
            picture = [{"inlineObjectElement": {}}] * (self.has_picture and not number)
            start, index = index, index + len(picture) + len(line.encode("utf-16-le")) // 2 + 1
            paragraph = {"elements": [*picture, {"textRun": {"content": line + "\n"}}]}
            content.append({"startIndex": start, "endIndex": index, "paragraph": paragraph})
        if "body(content(endIndex))" in fields:
            content = [{"endIndex": block["endIndex"]} for block in content]
        whole = {
            "body": {"content": content},
            "revisionId": self.editable and self.revision,
            "namedRanges": {name: {"name": name} for name in self.ranges},
        }
        names = [name.partition("(")[0] for name in fields.split(",")] if fields else whole
        return {name: whole[name] for name in names if whole[name]}


def _json(data, status=200):
    return Response(json.dumps(data), status, content_type="application/json")


class Google(Service):
    def __init__(self):
        super().__init__()
        self.documents = {"doc-1": Document()}
        self.refresh_tokens = {REFRESH_TOKEN: SCOPES + "documents"}
        self.consents = True
        self.limit = 1_020_000
        self._access_tokens = {}
        self._codes = {}

    @property
    def document(self):
        return self.documents["doc-1"]

    @property
    def docs_requests(self):
        return [request for request in self.requests if " /v1/" in request]

    def table(self, **settings):
        return {
            "type": "google-docs",
            "document": "https://docs.google.com/document/d/doc-1/edit?tab=t.0",
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
            "refresh_token": REFRESH_TOKEN,
            "base_url": self.url,
            **settings,
        }

    def failure(self, status, message="Failed"):
        return _json({"error": {"code": status, "message": message}}, status)

    def handle(self, request):
        if request.path == "/o/oauth2/auth":
            return self._consent(request.args)
        if request.path == "/token":
            return self._token(request)
        scope = self._access_tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        if not scope:
            return self.failure(401)
        if (request.method, request.path) == ("POST", "/v1/documents"):
            self.documents[name := secrets.token_urlsafe(33)] = Document(made_by_app=True)
            return _json({"documentId": name, "title": request.json["title"]})
        name, _, action = request.path.removeprefix("/v1/documents/").partition(":")
        document = self.documents.get(name)
        if not document or not (document.made_by_app or scope == SCOPES + "documents"):
            return self.failure(404)
        if (request.method, action) == ("GET", ""):
            return _json(document.resource(request.args.get("fields", "")))
        if (request.method, action) != ("POST", "batchUpdate"):
            return self.failure(404)
        if not document.editable:
            return self.failure(403)
        try:
            return self._update(name, request.json)
        except Invalid as error:
            return self.failure(400, str(error))

    def _update(self, name, body):
        _check_shape(body, {"$ref": "BatchUpdateDocumentRequest"})
        draft = copy.deepcopy(self.documents[name])
        if body.get("writeControl", {}).get("requiredRevisionId", draft.revision) != draft.revision:
            raise Invalid("The required revision ID does not match the latest revision")
        if not body["requests"]:
            raise Invalid("Must specify at least one request")
        for request in body["requests"]:
            ((kind, details),) = request.items()
            draft.apply(kind, details)
        if len(draft.units) // 2 > self.limit:
            raise Invalid("Precondition check failed")
        draft.edit(draft.text)
        self.documents[name] = draft
        replies = [{}] * len(body["requests"])
        return _json(
            {"documentId": name, "replies": replies, "writeControl": {"requiredRevisionId": draft.revision}}
        )

    def _consent(self, query):
        if query["client_id"] != CLIENT_ID or not query["redirect_uri"].startswith("http://127.0.0.1:"):
            return self.failure(400)
        self._codes[code := secrets.token_hex(8)] = query
        outcome = {"code": code} if self.consents else {"error": "access_denied"}
        return redirect(f"{query['redirect_uri']}?{urlencode({**outcome, 'state': query['state']})}")

    def _token(self, request):
        form, basic = request.form, request.authorization
        client = (basic.username, basic.password) if basic else (form["client_id"], form["client_secret"])
        if client != (CLIENT_ID, CLIENT_SECRET):
            return _json({"error": "invalid_client"}, 401)
        reply = {"access_token": secrets.token_hex(8), "expires_in": 3599, "token_type": "Bearer"}
        if form["grant_type"] == "refresh_token":
            scope = self.refresh_tokens.get(form["refresh_token"])
        else:
            asked = self._codes.pop(form["code"])
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            scope = proof.decode().rstrip("=") == asked["code_challenge"] and asked["scope"]
            if (asked.get("access_type"), asked.get("prompt")) == ("offline", "consent"):
                reply["refresh_token"] = f"1//{secrets.token_hex(8)}"
                self.refresh_tokens[reply["refresh_token"]] = scope
        if not scope:
            return _json({"error": "invalid_grant"}, 400)
        self._access_tokens[reply["access_token"]] = scope
        return _json({**reply, "scope": scope})
