"""POSTs PACK's payloads: version 2 for each changed note, version 1 with the whole memory."""

import asyncio
import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

import httpx
from pydantic import HttpUrl, PositiveFloat, PrivateAttr, SecretStr, field_validator
from standardwebhooks.webhooks import Webhook as Signer

from hub.sink import Event, Failure, Feed, Mirror, Retry, Sink, View, http_failure, timestamp, whole_text


class Webhook(Sink):
    """POST each change as JSON."""

    url: HttpUrl
    """Where to POST."""
    version: Literal[1, 2] = 2
    """2 sends each changed note; 1 sends the whole memory as one text."""
    secret: SecretStr | None = None
    """Sign requests as Standard Webhooks does: `whsec_` and a key in base64."""
    headers: dict[str, SecretStr] = {}
    """More request headers, such as Authorization."""
    deletes: bool = False
    """Send deletes, as `memory_delete`. PACK's receivers would take them for content."""
    timeout: PositiveFloat = 30
    """Seconds to wait for an answer."""

    target_setting = "url"

    _client: httpx.AsyncClient = PrivateAttr()

    @classmethod
    def configure(cls, settings: Mapping[str, Any]) -> Sink:
        return (WholeMemory if settings.get("version") in (1, "1") else EachNote).model_validate(settings)

    @field_validator("version", mode="before")
    @classmethod
    def _version_as_number(cls, version: object) -> object:
        return int(version) if version in ("1", "2") else version

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        # The library decodes leniently, so a plain password would sign with a key that no receiver has.
        if secret is not None:
            key = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
            if not re.fullmatch(r"[A-Za-z0-9+/]{8,}", key) or len(key) % 4 == 1:
                raise ValueError(
                    "must be whsec_ and base64; make one with `echo whsec_$(openssl rand -base64 32)`"
                )
        return secret

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(
                r"[!-~]([ -~]*[!-~])?", value.get_secret_value()
            ):
                raise ValueError(f"{name!r} must have a plain name and one line of ASCII as its value")
        return headers

    async def open(self) -> None:
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        self._client = httpx.AsyncClient(
            headers={"content-type": "application/json", "user-agent": "memstream"}, timeout=self.timeout
        )
        self._client.headers.update(headers)

    async def close(self) -> None:
        await self._client.aclose()

    async def check(self) -> None:
        """Asks with OPTIONS, since PACK's receivers store whatever is POSTed. Few implement it, so most answers pass."""
        response = await self._request("OPTIONS")
        if response.status_code in (401, 410, 502, 503, 504) or response.is_redirect:
            raise self._failure(response)

    async def post(self, message_id: str, payload: dict[str, object]) -> None:
        body, now = json.dumps(payload, ensure_ascii=False).encode(), datetime.now(UTC)
        headers = {"webhook-id": message_id, "webhook-timestamp": str(int(now.timestamp()))}
        if self.secret:
            headers["webhook-signature"] = Signer(self.secret.get_secret_value()).sign(message_id, now, body)
        response = await self._request("POST", content=body, headers=headers)
        if not response.is_success:
            raise self._failure(response)

    # Only the host is ever named: the rest of the URL may be a secret, and a reply may echo the note.

    async def _request(self, method: str, **parts: Any) -> httpx.Response:
        try:
            async with asyncio.timeout(self.timeout):
                return await self._client.request(method, str(self.url), **parts)
        except (httpx.TransportError, TimeoutError) as error:
            raise Retry(f"No answer from {self.url.host} ({type(error).__name__}).") from None

    def _failure(self, response: httpx.Response) -> Failure:
        return http_failure(
            response.status_code,
            f"{self.url.host} answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}.",
            fix="Check the receiver, and this sink's url, secret and headers. Redirects are not followed.",
            retry_after=response.headers.get("retry-after"),
        )


class EachNote(Webhook, Feed):
    def wants(self, event: Event) -> bool:
        return self.deletes or event.op != "delete"

    async def deliver(self, event: Event) -> None:
        payload = event.model_dump(mode="json") | {"file": event.path}
        await self.post(event.id, payload | {"event": "memory_delete"} if event.op == "delete" else payload)


class WholeMemory(Webhook, Mirror):
    async def apply(self, view: View) -> None:
        checkpoint, last, content = view.checkpoint, view.last_event, whole_text(view.notes.values())
        payload: dict[str, object] = {
            "event": "memory_update",
            "content": content,
            "message": last.message if last else "Update memory",
            "repo": checkpoint.repo,
            "sha": last and last.sha,
            "commit_url": checkpoint.commit_url,
            "timestamp": timestamp(checkpoint.timestamp),
        }
        await self.post(hashlib.sha256(f"{checkpoint.commit}{content}".encode()).hexdigest()[:32], payload)
