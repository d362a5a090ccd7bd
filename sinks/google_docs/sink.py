"""Replacing the document's text: one read, and one atomic batch under a revision guard."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, HttpUrl, PositiveFloat, PrivateAttr, SecretStr, field_validator

from hub.sink import Blocked, Drift, Event, Mirror, RateLimit, Refused, Retry, View
from sinks.google_docs.api import Docs, OAuthClient
from sinks.google_docs.text import compare, render, text_of, units

_MARK = "memstream"
"""A named range over our text. Readers do not see it, and it tells any hub that the document is ours."""
_OUTLINE = "revisionId,namedRanges,body(content(endIndex))"
_EVERYTHING = "revisionId,namedRanges,body"


class GoogleDocs(Mirror):
    """Keep the whole memory in a Google document, as plain markdown."""

    document: str
    """The document's address or id."""
    client_id: str = Field(min_length=1)
    """Of your OAuth client."""
    client_secret: SecretStr
    """Of your OAuth client."""
    refresh_token: SecretStr
    """From `memstream auth google`."""
    overwrite: bool | str = Field(False, union_mode="left_to_right")
    """Let the first sync replace someone's own text: in the document with this id or, if true, in any."""
    scope: Literal["documents", "drive.file"] = "documents"
    """What a sign-in asks for. drive.file reaches only a document that memstream created."""
    max_characters: int = Field(1_000_000, ge=1000)
    """Notes that do not fit are left out, and named. Google's limit is about 1.02 million."""
    base_url: HttpUrl | None = None
    """In place of Google's hosts, for the sign-in too."""
    timeout: PositiveFloat = 60
    """Seconds to wait for an answer."""

    settle = 1.0
    target_setting = "document"

    _docs: Docs = PrivateAttr()
    _writes: RateLimit = PrivateAttr()

    @field_validator("document")
    @classmethod
    def _document_id(cls, document: str) -> str:
        address = urlsplit(document.strip())
        found = re.fullmatch(
            r"(?:[\w./]{0,60}/document/(?:u/\d+/)?d/)?([\w-]{2,200})(?:/\w*)?", address.path, re.ASCII
        )
        if not found:
            raise ValueError(
                "must be a document's id, or its address: https://docs.google.com/document/d/ID/edit"
            )
        if parse_qs(address.query).get("tab", ["t.0"]) != ["t.0"]:
            raise ValueError("names a tab, but only a document's first tab is written; leave out `?tab=`")
        return found[1]

    @field_validator("overwrite")
    @classmethod
    def _overwrite_as_id(cls, overwrite: bool | str) -> bool | str:
        return cls._document_id(overwrite) if isinstance(overwrite, str) else overwrite

    @property
    def _client(self) -> OAuthClient:
        base_url = str(self.base_url).rstrip("/") if self.base_url else None
        return OAuthClient(self.client_id, self.client_secret.get_secret_value(), base_url)

    def target(self) -> str:
        return f"{self._client.base_url or 'https://docs.google.com'}/document/d/{self.document}"

    async def open(self) -> None:
        token = self.refresh_token.get_secret_value()
        self._docs = await asyncio.to_thread(Docs, self._client, token, self.timeout)
        # Google allows a user 60 writes a minute.
        self._writes = RateLimit.shared(hashlib.sha256(token.encode()).hexdigest(), 0.8, 10)

    async def close(self) -> None:
        self._docs.close()

    async def check(self) -> None:
        await self._read_own(None)

    def estimate(self, work: View | Sequence[Event]) -> tuple[int, float]:
        return 2, 1 / 0.8

    async def apply(self, view: View) -> None:
        rendering = await asyncio.to_thread(render, view.notes, self.max_characters)
        await self._writes.wait()
        document = await self._read_own(rendering.text)
        await self._replace(document, rendering.text)
        if not self.state.get("ours"):
            await self.state.set("ours", True)
        for path in rendering.left_out:
            view.refuse(path, f"The document is full ({self.max_characters:,} characters).")

    async def verify(self, expected: View | Sequence[Event]) -> Drift:
        assert isinstance(expected, View)
        rendering = render(expected.notes, self.max_characters)
        drift = compare(rendering, text_of((await self._read(_EVERYTHING))["body"]["content"]))
        drift.missing += rendering.left_out
        return drift

    async def _read(self, fields: str) -> dict[str, Any]:
        return await asyncio.to_thread(self._docs.read, self.document, fields)

    async def _read_own(self, text: str | None) -> dict[str, Any]:
        """The document, if it may be replaced with this text."""
        is_ours = self.overwrite in (True, self.document) or self.state.get("ours")
        document = await self._read(_OUTLINE if is_ours else _EVERYTHING)
        if "revisionId" not in document:
            raise Blocked(
                "The account may read the document but not edit it.",
                fix="Share it with that account as Editor.",
            )
        if not is_ours and _MARK not in document.get("namedRanges", {}):
            found = text_of(document["body"]["content"])
            if found.strip() and found != text:
                raise Blocked(
                    "The document holds text that memstream did not write, so it is left as it is.",
                    fix=f'Empty it, or confirm with `overwrite = "{self.document}"` among the settings of this sink.',
                )
        return document

    async def _replace(self, document: dict[str, Any], text: str) -> None:
        revision, end = document["revisionId"], document["body"]["content"][-1]["endIndex"]
        # The final newline cannot be deleted, and Google refuses an empty range or insertion.
        words: list[dict[str, Any]] = []
        if end > 2:
            words.append({"deleteContentRange": {"range": {"startIndex": 1, "endIndex": end - 1}}})
        if text:
            words.append({"insertText": {"location": {"index": 1}, "text": text}})
        if not words:
            return
        unmark = [{"deleteNamedRange": {"name": _MARK}}] if _MARK in document.get("namedRanges", {}) else []
        try:
            await self._update(revision, unmark + words + _trimmings(text))
        except Refused:
            # A stale revision is a 400 like any other.
            if (await self._read("revisionId")).get("revisionId") != revision:
                raise Retry("Someone changed the document during the update.") from None
            try:  # Styles must never keep a private note's text in the document.
                await self._update(revision, words)
            except Refused as refusal:
                raise Blocked(refusal.cause, fix="If the memory is large, lower `max_characters`.") from None

    async def _update(self, revision: str, requests: list[dict[str, Any]]) -> None:
        await asyncio.to_thread(self._docs.update, self.document, revision, requests)

    # For `memstream auth google`, which has no refresh token yet, and perhaps no document.

    def sign_in(self, *, port: int, browser: bool, seconds: float) -> str:
        """Run the OAuth flow, and return the new refresh token."""
        token = self._client.sign_in(self.scope, port=port, browser=browser, seconds=seconds)
        self.refresh_token = SecretStr(token)
        return token

    def create_document(self, title: str) -> str:
        """Make an empty document, and return its address."""
        docs = Docs(self._client, self.refresh_token.get_secret_value(), self.timeout)
        try:
            return f"https://docs.google.com/document/d/{docs.create(title)}/edit"
        finally:
            docs.close()


def _trimmings(text: str) -> list[dict[str, Any]]:
    """Inserted text takes on the style of what was there, so that is reset."""
    if not text:
        return []
    span = {"startIndex": 1, "endIndex": 1 + units(text)}
    normal = {"namedStyleType": "NORMAL_TEXT"}
    layout = "namedStyleType,alignment,indentStart,indentFirstLine"
    return [
        {"deleteParagraphBullets": {"range": span}},
        {"updateParagraphStyle": {"range": span, "paragraphStyle": normal, "fields": layout}},
        {"updateTextStyle": {"range": span, "textStyle": {}, "fields": "*"}},
        {"createNamedRange": {"name": _MARK, "range": span}},
    ]
