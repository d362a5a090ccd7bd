"""Posting through an incoming webhook or with a bot token."""

import asyncio
import hashlib
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import HttpUrl, PositiveFloat, PrivateAttr, SecretStr, field_validator, model_validator
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from hub.sink import Blocked, Event, Failure, Feed, RateLimit, Refused, Retry, View, http_failure
from sinks.slack import message
from sinks.slack.diff import Differ

_PASSING = {
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "internal_error",
    "fatal_error",
    "service_unavailable",
}
_PAYLOAD = {
    "no_text",
    "invalid_payload",
    "invalid_blocks",
    "invalid_arguments",
    "msg_too_long",
    "msg_blocks_too_long",
    "too_many_attachments",
}


class Slack(Feed):
    """Say in a Slack channel who changed what."""

    url: SecretStr | None = None
    """An incoming webhook's address. Or use token and channel."""
    token: SecretStr | None = None
    """A bot token with chat:write."""
    channel: str | None = None
    """With a token: the channel's id or name."""
    diff: bool = False
    """Show a few changed lines. This sends notes' text to Slack, from where it cannot be recalled."""
    base_url: HttpUrl | None = None
    """In place of Slack's hosts."""
    timeout: PositiveFloat = 30
    """Seconds to wait for an answer."""

    batch_size = 20_000
    linger = 2.0
    target_setting = "channel"
    asks = ("url", "token", "channel")

    _differ: Differ = PrivateAttr(default_factory=Differ)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        try:
            return SecretStr(str(HttpUrl(url.get_secret_value())))
        except ValueError:
            raise ValueError("must be a webhook's address: https://hooks.slack.com/services/…") from None

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not all("!" <= character <= "~" for character in token.get_secret_value()):
            raise ValueError("must be a bot token, xoxb-…, with no spaces")
        return token

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.url and (self.token or self.channel):
            raise ValueError("A webhook has its own channel: give either `url`, or `token` and `channel`")
        if not self.url and not (self.token and self.channel):
            raise ValueError("Give either `url`, an incoming webhook, or `token` and `channel`")
        return self

    def target(self) -> str:
        """A webhook's address is a secret."""
        return self.channel or f"webhook {hashlib.sha256(self._webhook.encode()).hexdigest()[:12]}"

    @property
    def _webhook(self) -> str:
        url = self.url.get_secret_value() if self.url else ""
        return str(self.base_url).rstrip("/") + urlsplit(url).path if self.base_url else url

    async def check(self) -> None:
        """Slack looks at the credential before the message, and posts nothing for an empty one."""
        try:
            await self._post(message.bare(""))
        except Refused:
            return

    def estimate(self, work: View | Sequence[Event]) -> tuple[int, float]:
        assert not isinstance(work, View)
        digests = -(-len(work) // self.batch_size)
        return digests, digests

    async def deliver(self, event: Event) -> None:
        await self.deliver_batch([event])

    async def deliver_batch(self, events: Sequence[Event]) -> None:
        if changes := message.changes_in(events):
            await self._announce(changes)
        if self.diff:
            for event in {event.path: event for event in events}.values():
                await self._differ.remember(self.state, event)

    async def _announce(self, changes: Sequence[message.Change]) -> None:
        diffs = {
            change.last.path: self._differ.diff(self.state, change.first, change.last)
            for change in (changes if self.diff and len(changes) <= message.DIFFS else ())
            if change.last.content is not None and not change.first.previous_path
        }
        try:
            await self._post(message.compose(changes, {path: diff for path, diff in diffs.items() if diff}))
        except Refused:
            # Otherwise the runner would look for the culprit by posting each event of a digest singly.
            await self._post(message.bare(message.headline(changes)))

    async def _post(self, payload: dict[str, Any]) -> None:
        await RateLimit.shared(f"slack {self.base_url} {self.target()}", 1, 3).wait()
        try:
            status, code, headers = await asyncio.to_thread(self._send, payload)
        except (OSError, HTTPException) as error:
            raise Retry(f"No answer from Slack ({type(error).__name__}).") from None
        if (status, code) != (200, "ok"):
            retry_after = next((v for name, v in headers.items() if name.lower() == "retry-after"), None)
            raise self._failure(status, code, retry_after)

    def _send(self, payload: dict[str, Any]) -> tuple[int, str, dict[str, Any]]:
        options: dict[str, Any] = {"timeout": self.timeout, "retry_handlers": []}
        if not self.token:
            reply = WebhookClient(self._webhook, **options).send_dict(payload)
            return reply.status_code, reply.body.strip(), reply.headers
        base_url = f"{str(self.base_url or 'https://slack.com').rstrip('/').removesuffix('/api')}/api/"
        client = WebClient(self.token.get_secret_value(), base_url=base_url, **options)
        try:
            client.api_call("chat.postMessage", json={**payload, "channel": self.channel})
        except SlackApiError as error:
            return error.response.status_code, str(error.response.get("error")), error.response.headers
        return 200, "ok", {}

    def _failure(self, status: int, code: str, retry_after: str | None) -> Failure:
        # A reply that is not one of Slack's codes may echo the message, or be a proxy's page.
        is_code = code.isidentifier() and code.islower() and len(code) < 60
        cause = f"Slack answered {code if is_code else status}."
        fix = (
            "Check the token, its chat:write scope and `channel`, and invite the app to that channel."
            if self.token
            else "Make a new incoming webhook for a channel that is not archived, and set `url` to it."
        )
        if code in _PAYLOAD:
            return Refused(cause)
        if code in _PASSING:
            status = 429
        elif is_code and status < 429:
            return Blocked(cause, fix=fix)
        return http_failure(status, cause, fix=fix, retry_after=retry_after)
