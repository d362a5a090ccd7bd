"""Mirrors the memory to Notion: all of it on one page, or a page for each note."""

import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, HttpUrl, PrivateAttr, SecretStr, field_validator

from hub.sink import Drift, Event, Mirror, View
from sinks.notion import layout, readback
from sinks.notion.api import Api, pace
from sinks.notion.audit import audit
from sinks.notion.job import Jobs, Target
from sinks.notion.plan import Plan, Renderings, Text
from sinks.notion.records import EXPORT, ROOT, Part, Records
from sinks.notion.survey import inspect_root

__all__ = ["Notion"]


class Notion(Mirror):
    """Mirror the memory to a Notion page."""

    token: SecretStr
    """The connection's token, from notion.so/profile/integrations."""
    page: str
    """The address or id of a page that is shared with the connection."""
    mode: Literal["single", "multi"] = "single"
    """single puts the whole memory on the page; multi makes a page for each note, an index and an export."""
    overwrite: bool | str = Field(default=False, union_mode="left_to_right")
    """Let the first sync replace someone's own content: on the page with this id or, if true, on any."""
    requests_per_minute: int = Field(default=180, ge=2)
    """Notion's budget for the connection: 180, or 600 on Business and Enterprise plans."""
    base_url: HttpUrl = HttpUrl("https://api.notion.com")
    """Where Notion's API is."""
    pack_pages: dict[str, str] = {}
    """The pages that PACK made, to be taken over: each note's path and its page's id."""
    pack_export_page: str | None = None
    """The id of PACK's export page, to be taken over."""

    target_setting = "page"
    target_bound = ("overwrite", "pack_pages", "pack_export_page")
    asks = ("mode",)
    settle = 1.0

    _api: Api = PrivateAttr()
    _jobs: Jobs | None = PrivateAttr(None)

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", text := token.get_secret_value().strip()):
            raise ValueError("must be the token alone, which usually starts with ntn_")
        return SecretStr(text)

    @field_validator("mode", mode="before")
    @classmethod
    def _any_case(cls, mode: object) -> object:
        return mode.strip().lower() if isinstance(mode, str) else mode

    @field_validator("page")
    @classmethod
    def _page_as_id(cls, page: str) -> str:
        parts = urlsplit(page.strip())
        is_notion = re.search(r"(^|\.)notion\.(com|so|site)$", parts.hostname or "notion.com")
        # A page that is open in a side peek is named by `p`, and the path names the one behind it.
        found = readback.page_id(parse_qs(parts.query).get("p", [parts.path])[0])
        if not is_notion or not found:
            raise ValueError("must be a Notion page's address or id; in Notion, choose Share > Copy link")
        return found

    @field_validator("overwrite")
    @classmethod
    def _overwrite_as_id(cls, overwrite: bool | str) -> bool | str:
        return cls._page_as_id(overwrite) if isinstance(overwrite, str) else overwrite

    def target(self) -> str:
        return f"{self.page} ({self.mode})"

    @property
    def _target(self) -> Target:
        names = {**self.pack_pages, EXPORT: self.pack_export_page or ""}
        from_pack = {found: name for name, page in names.items() if (found := readback.page_id(page))}
        return Target(self.page, self.mode == "multi", self.overwrite in (True, self.page), from_pack)

    async def open(self) -> None:
        self._api = Api(
            self.token.get_secret_value(), str(self.base_url).rstrip("/"), self.requests_per_minute
        )
        self._jobs = None

    async def close(self) -> None:
        await self._api.close()

    async def check(self) -> None:
        may_replace = self._target.overwrite or Records(self.state).progress.is_claimed
        await inspect_root(self._api, self.page, may_replace=may_replace)

    async def apply(self, view: View) -> None:
        self._jobs = self._jobs or Jobs(self._api, self.state, self._target)
        await self._jobs.apply(view)

    async def verify(self, expected: View | Sequence[Event]) -> Drift:
        assert isinstance(expected, View)
        return await audit(self._api, self.state, self._target, expected)

    def estimate(self, work: View | Sequence[Event]) -> tuple[int, float]:
        assert isinstance(work, View)
        documents, changed = Records(self.state).documents, set(work.changed)
        plan = Plan(work.notes, documents, Renderings(), multi=self.mode == "multi")

        def writes(text: Text) -> int:
            known = documents.get(text.name)
            pages = layout.arrange(text.pieces, known.parts if known else [Part()])
            count = sum(not part.digest or any(piece.path in changed for piece in own) for part, own in pages)
            # A new page that continues is written again once its subpages exist.
            return count + (not known and text.name != ROOT and len(pages) > 1)

        requests = 2 + (ROOT not in documents) + writes(plan.root())
        if self.mode == "multi":
            requests += 1 + len(documents) // 100 + writes(plan.export()) + 2 * len(work.removed)
            # Links can be made only once the pages that they lead to exist.
            linking = sum(path not in documents and plan.has_links(path) for path in changed)
            requests += sum(writes(plan.note(path)) for path in changed)
            requests += linking + min(linking, writes(plan.export()))
        return requests, requests / pace(self.requests_per_minute)[0]
