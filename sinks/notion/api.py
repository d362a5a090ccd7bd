"""The few Notion calls that the sink makes, and what each failure means."""

import asyncio
import hashlib
import json
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from notion_client import AsyncClient
from notion_client.errors import HTTPResponseError, RequestTimeoutError

from hub.sink import Blocked, Failure, RateLimit, Retry, http_failure
from sinks.notion import readback

T = TypeVar("T")

VERSION = "2026-03-11"
_FIREWALL_TRIES = 3

# The SDK logs Notion's error messages, which may quote a note.
_SILENT = logging.Logger(__name__)
_SILENT.disabled = True


class Missing(Blocked):
    """The page is gone, or not shared with the connection."""


class Rejected(Retry):
    """Notion did not take this request. The cause may be the text, the trash or a subpage."""

    def __init__(self, cause: str, *, is_about_text: bool = False) -> None:
        super().__init__(cause)
        self.is_about_text = is_about_text


class Unsure(Retry):
    """A write may have been saved all the same."""

    def __init__(self, cause: str, *, after: float | None = None, created: str | None = None) -> None:
        super().__init__(cause, after=after)
        self.created = created


@dataclass(frozen=True)
class Page:
    id: str
    title: str
    parent: str | None
    creator: str
    in_trash: bool


def _page(found: dict[str, Any]) -> Page:
    """From a page object, or the block that stands for it in its parent."""
    if "child_page" in found:
        title = found["child_page"]["title"]
    else:
        parts = (part for value in found["properties"].values() for part in value.get("title", []))
        title = "".join(part["plain_text"] for part in parts)
    parent = readback.page_id(found["parent"].get("page_id", ""))
    return Page(found["id"].replace("-", ""), title, parent, found["created_by"]["id"], found["in_trash"])


def _title(title: str) -> dict[str, Any]:
    return {"title": [{"text": {"content": title}}]}


def pace(per_minute: int) -> tuple[float, int]:
    """Requests a second, and a burst, that together keep any one minute within the budget."""
    burst = max(1, min(per_minute // 30, 20))
    return (per_minute - burst) / 60, burst


class Api:
    def __init__(self, token: str, base_url: str, per_minute: int) -> None:
        self._client = AsyncClient(
            auth=token,
            base_url=base_url,
            notion_version=VERSION,
            retry=False,
            logger=_SILENT,
            timeout_ms=70_000,
        )
        self._limit = RateLimit.shared(hashlib.sha256(token.encode()).hexdigest(), *pace(per_minute))
        self._me = ""
        self._parallel = min(max(per_minute // 30, 1), 20)
        """Requests under way at once: enough to use the budget when each takes up to two seconds."""

    async def close(self) -> None:
        await self._client.aclose()

    async def each(self, items: Iterable[T], action: Callable[[T], Awaitable[None]]) -> None:
        """Several at once. After a failure, those under way finish, so that their outcome is known."""
        queue = iter(items)
        failures: list[BaseException] = []

        async def work() -> None:
            try:
                for item in queue:
                    await action(item)
                    await asyncio.sleep(0)  # Most notes need no request, and the heartbeat must get its turn.
                    if failures:
                        return
            except asyncio.CancelledError:
                raise
            except BaseException as failure:  # `view.done` stops a job with one that is no Exception.
                failures.append(failure)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._parallel):
                tasks.create_task(work())
        if failures:
            raise max(
                failures,
                key=lambda failure: (not isinstance(failure, Exception), getattr(failure, "after", 0) or 0),
            )

    async def me(self) -> str:
        self._me = self._me or (await self._call("GET", "users/me"))["id"]
        return self._me

    async def page(self, page: str) -> Page | None:
        try:
            return _page(await self._call("GET", f"pages/{page}"))
        except Missing:
            return None

    async def subpages(self, page: str) -> list[Page]:
        found: list[Page] = []
        query: dict[str, Any] = {"page_size": 100}
        while True:
            answer = await self._call("GET", f"blocks/{page}/children", query=query)
            found += (_page(block) for block in answer["results"] if "child_page" in block)
            if not answer["has_more"]:
                return found
            query["start_cursor"] = answer["next_cursor"]

    async def read(self, page: str) -> readback.Content:
        answer = await self._call("GET", f"pages/{page}/markdown", query={"markdown_version": "v2"})
        return readback.read(answer["markdown"])

    async def create(self, parent: str, title: str, markdown: str) -> str:
        body = {"parent": {"page_id": parent}, "properties": _title(title)}
        try:
            answer = await self._call(
                "POST", "pages", body | {"markdown": markdown, "markdown_version": "v2"}
            )
        except Unsure as failure:
            if failure.created:
                return failure.created
            raise
        return str(answer["id"]).replace("-", "")

    async def replace(self, page: str, markdown: str) -> None:
        """Never with `allow_deleting_content`, so Notion itself guards every subpage."""
        body = {"type": "replace_content", "replace_content": {"new_str": markdown}, "markdown_version": "v2"}
        await self._call("PATCH", f"pages/{page}/markdown", body)

    async def update(self, page: str, *, title: str | None = None, in_trash: bool | None = None) -> None:
        body = {"properties": title and _title(title), "in_trash": in_trash}
        await self._call(
            "PATCH", f"pages/{page}", {key: value for key, value in body.items() if value is not None}
        )

    async def _call(
        self, method: str, path: str, body: dict[str, Any] | None = None, query: dict[str, Any] | None = None
    ) -> Any:
        # The SDK's own page methods drop `markdown_version`, and Notion would then read another dialect.
        for _ in range(_FIREWALL_TRIES):
            await self._limit.wait()
            try:
                return await self._client.request(path, method, query=query, body=body)
            except (httpx.TransportError, RequestTimeoutError) as error:
                raise Unsure(f"No answer from Notion ({type(error).__name__}).") from None
            except HTTPResponseError as error:
                details = _details(error.body)
                if error.status != 403 or details:
                    if error.status == 409:  # Writes got in each other's way.
                        self._parallel = max(self._parallel // 2, 1)
                    raise _failure(error.status, details, error.headers.get("retry-after")) from None
        # A firewall that says the same each time has taken some of the text for an attack.
        raise Rejected("The firewall in front of Notion stopped a request.", is_about_text=True)


def _details(body: str) -> dict[str, Any]:
    try:
        details = json.loads(body)
    except ValueError:
        return {}
    return details if isinstance(details, dict) else {}


def _failure(status: int, details: dict[str, Any], retry_after: str | None) -> Failure:
    cause = f"Notion answered {status} {details.get('code', '')}".rstrip() + "."
    more = details.get("additional_data") or {}
    if status == 404:
        return Missing(
            "Notion does not show this page to the connection.",
            fix="Check `page`, and add the connection to that page in Notion: ••• > Connections.",
        )
    if status in (400, 413):
        message = str(details.get("message"))
        rejection = Rejected(cause, is_about_text=status == 413 or message.startswith("Markdown errors"))
        if "would delete" in message:
            rejection.fix = "Move your own subpages and databases out of memstream's pages."
        return rejection
    if more.get("block_limit"):
        return Blocked(
            "This Notion workspace has used up its free blocks.", fix="Upgrade it, or use another."
        )
    if more.get("rate_limit_reason") == "public_api_request_blocked":
        return Blocked(
            "Notion has blocked this connection.", fix="Ask Notion's support, or use another token."
        )
    fix = "Check `token`, and that the connection may read, update and insert content."
    failure = http_failure(status, cause, fix=fix, retry_after=retry_after)
    if isinstance(failure, Retry) and status not in (429, 529):
        return Unsure(
            cause, after=failure.after, created=readback.page_id(more.get("committed_resource_id", ""))
        )
    return failure
