"""Notes as MCP resources, with change notifications in both the protocol's styles."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
)
from pygit2 import Oid

from hub.errors import MemstreamError
from hub.memory.service import Memory
from hub.notes import paths

Context = ServerRequestContext[Any]

_PREFIX = "memory:///"
_MARKDOWN = "text/markdown"
_PAGE = 200
_POLL_SECONDS = 0.25
_MOST_CLIENTS = 256


def uri_of(path: str) -> str:
    return _PREFIX + quote(path)


def path_of(uri: str) -> str:
    return unquote(uri.removeprefix(_PREFIX))


@dataclass
class _Client:
    """A client of the older protocol, which subscribes one resource at a time."""

    session: ServerSession
    uris: dict[str, str] = field(default_factory=dict)


class Resources:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._clients: dict[int, _Client] = {}
        self._watching: asyncio.Task[None] | None = None

    def handlers(self) -> dict[str, Any]:
        return {
            "on_list_resources": self._list,
            "on_list_resource_templates": self._templates,
            "on_read_resource": self._read,
            "on_subscribe_resource": self._subscribe,
            "on_unsubscribe_resource": self._unsubscribe,
            "on_subscriptions_listen": self._on_listen,
        }

    async def _list(
        self, context: Context, page: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        cursor = (page and page.cursor) or "0"
        if not cursor.isdecimal() or len(cursor) > 9:
            raise MCPError(types.INVALID_PARAMS, "That cursor is not one of ours.")
        if context.session.can_send_request:
            self._client(context)
        listing = await asyncio.to_thread(self._memory.list, offset=int(cursor), limit=_PAGE)
        end = int(cursor) + _PAGE
        return types.ListResourcesResult(
            resources=[
                types.Resource(uri=uri_of(note.path), name=note.path, title=note.topic, mime_type=_MARKDOWN)
                for note in listing.notes
            ],
            next_cursor=str(end) if end < listing.total else None,
        )

    async def _templates(self, *_: object) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(uri_template=_PREFIX + "{+path}", name="note", mime_type=_MARKDOWN)
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def _read(self, _: Context, request: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        try:
            note = await asyncio.to_thread(self._memory.get, path_of(request.uri))
        except MemstreamError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from error
        if note is None:
            raise MCPError(types.INVALID_PARAMS, f"File not found: {path_of(request.uri)}")
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=request.uri, mime_type=_MARKDOWN, text=note.content)]
        )

    async def _subscribe(self, context: Context, request: types.SubscribeRequestParams) -> types.EmptyResult:
        self._client(context).uris[path_of(request.uri)] = request.uri
        return types.EmptyResult()

    async def _unsubscribe(
        self, context: Context, request: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        self._client(context).uris.pop(path_of(request.uri), None)
        return types.EmptyResult()

    async def _on_listen(self, context: Context, request: types.SubscriptionsListenRequestParams) -> Any:
        self._start_watching()
        return await self._listen(context, request)

    def _client(self, context: Context) -> _Client:
        self._start_watching()
        # The SDK makes a session for each request; the handshake's parameters last as long as the connection.
        key = id(context.session.client_params)
        self._clients[key] = self._clients.pop(key, _Client(context.session))
        if len(self._clients) > _MOST_CLIENTS:  # Nothing says when a client has left.
            del self._clients[next(iter(self._clients))]
        return self._clients[key]

    def _start_watching(self) -> None:
        self._watching = self._watching or asyncio.create_task(self._watch(self._memory.store.head()))

    async def _watch(self, seen: Oid) -> None:
        """Follows the branch, so that changes by every process and machine count."""
        store = self._memory.store
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(MemstreamError):
                if (head := store.head()) != seen:
                    changes = [change for change in store.changes(seen, head) if paths.is_note(change.path)]
                    seen = head
                    await self._announce(
                        [change.path for change in changes], any(not (c.old and c.new) for c in changes)
                    )

    async def _announce(self, changed: list[str], list_changed: bool) -> None:
        for path in changed:
            await self._bus.publish(ResourceUpdated(uri_of(path)))
        if list_changed:
            await self._bus.publish(ResourcesListChanged())
        for key, client in list(self._clients.items()):
            try:
                async with asyncio.timeout(5):
                    for path in client.uris.keys() & set(changed):
                        await client.session.send_resource_updated(client.uris[path])
                    if list_changed:
                        await client.session.send_resource_list_changed()
            except Exception:
                self._clients.pop(key, None)
