"""The Pipeline, Events and Dead letters pages."""

import asyncio
from typing import Annotated, Literal

from pydantic import Field
from starlette.routing import Route

from hub.daemon.monitor import KEPT_SECONDS, Monitor
from hub.daemon.pipeline import Pipeline
from hub.delivery import control, fate, replays
from hub.delivery.records import DeadLetter, Records
from hub.errors import BrokerError, NotFound
from hub.memory.service import Memory
from hub.recall.text import fold
from hub.store.address import Address
from hub.stream.browse import browse
from hub.stream.event import Event
from hub.stream.reader import Stream
from hub.web.api.endpoint import endpoint
from hub.web.api.notes import Result, diff_of

PAGE = 50
MOST_LETTERS = 200

Sequence = Annotated[int, Field(ge=0)]
_IN_A_ROW = {"id", "op", "path", "message", "author", "timestamp", "withdrawn"}


class Delivery:
    def __init__(self, memory: Memory, pipeline: Pipeline, monitor: Monitor) -> None:
        self._memory = memory
        self._pipeline = pipeline
        self._monitor = monitor
        self._replays = replays.Replays()

    def routes(self) -> list[Route]:
        return [
            endpoint("GET", "status", self.status),
            endpoint("GET", "events", self.events),
            endpoint("GET", "event", self.event),
            endpoint("GET", "letters", self.letters),
            endpoint("POST", "letters/retry", self.retry),
            endpoint("POST", "letters/drop", self.drop),
            endpoint("POST", "sink/pause", self.pause),
            endpoint("POST", "sink/skip", self.skip),
            endpoint("POST", "sink/replay", self.replay),
            endpoint("POST", "sink/stop-replay", self.stop_replay),
        ]

    @property
    def _stream(self) -> Stream:
        if self._pipeline.stream is None:
            raise BrokerError("The hub is not connected to its stream.", "The Pipeline page says why.")
        return self._pipeline.stream

    async def _sinks(self, name: str | None = None) -> list[Records]:
        """The named sink or, with no name, all."""
        configured = list(self._memory.committer.config.sinks)
        if name is None:
            return await control.all_records(self._stream, configured)
        return [await control.find_sink(self._stream, configured, name)]

    async def status(
        self, span: Annotated[int, Field(gt=0, le=KEPT_SECONDS, multiple_of=300)] = 300
    ) -> Result:
        report = await self._monitor.report()
        remote = Address.parse(report.store.remote) if report.store.remote else None
        return {
            **dict(report),
            "remote": remote
            and (f"{remote.host}/{remote.repo}" if remote.host else remote.path.split("/")[-1]),
            "charts": self._monitor.charts(span),
            "replays": {sink.name: self._replays.progress(sink.name) for sink in report.sinks},
        }

    async def events(
        self,
        q: str = "",
        op: Literal["create", "update", "delete"] | None = None,
        origin: str | None = None,
        after: Sequence = 0,
        before: Sequence | None = None,
    ) -> Result:
        words = fold(q).split()

        def wanted(event: Event) -> bool:
            if op not in (None, event.op) or origin not in (None, event.origin):
                return False
            text = fold(" ".join([event.path, event.author, event.message, *event.tags])) if words else ""
            return all(word in text for word in words)

        stream = self._stream
        end = await stream.last_sequence()
        after = after if after <= end else 0  # The stream was rebuilt.
        page = await browse(stream, wanted, after=after, before=min(before or end + 1, end + 1), size=PAGE)
        rows = [{"sequence": number, **event.model_dump(include=_IN_A_ROW)} for number, event in page.events]
        return {"events": rows, "before": page.before, "end": end}

    async def event(self, path: str, id: str) -> Result:
        if not (found := await self._stream.find_event(path, id)):
            raise NotFound("The stream does not hold this event.", "Its note may have turned private.")
        sequence, event = found
        return {
            "event": event.model_dump(exclude={"content"}),
            "diff": await asyncio.to_thread(diff_of, self._memory, path, event.previous_sha, event.sha),
            "fates": await asyncio.gather(
                *(fate.fate_of(sink, sequence, event) for sink in await self._sinks())
            ),
        }

    async def _letters(self, sink: str | None, id: str | None) -> list[tuple[Records, DeadLetter]]:
        return await control.find_letters(await self._sinks(sink), [] if id is None else [id])

    async def letters(self, sink: str | None = None) -> Result:
        letters = [letter for _, letter in await self._letters(sink, None)]
        letters.sort(key=lambda letter: letter.parked_at)
        return {"letters": letters[:MOST_LETTERS], "total": len(letters)}

    async def retry(self, sink: str | None = None, id: str | None = None) -> Result:
        letters = await self._letters(sink, id)
        left = await control.retry_letters(letters)
        return {"cleared": len(letters) - len(left), "refused": [letter.cause for letter in left]}

    async def drop(self, sink: str | None = None, id: str | None = None) -> Result:
        letters = await self._letters(sink, id)
        await control.drop_letters(letters)
        return {"dropped": len(letters)}

    async def pause(self, name: str, paused: bool) -> Result:
        await control.set_paused((await self._sinks(name))[0], paused)
        return {"paused": paused}

    async def skip(self, name: str) -> Result:
        return {"skipped": await control.skip((await self._sinks(name))[0])}

    async def replay(
        self, name: str, since: str = "", history: bool = False, dry_run: bool = False
    ) -> Result:
        """Only into the sink's own target: a page must not be able to send the memory somewhere new."""
        (sink,) = await self._sinks(name)
        job = await replays.plan(
            self._stream, kind="replay", since=since.strip() or None, history=history, dry_run=dry_run
        )
        await self._replays.start(sink, job)
        return {"started": name}

    async def stop_replay(self, name: str) -> Result:
        await self._replays.stop(name)
        return {"stopped": name}
