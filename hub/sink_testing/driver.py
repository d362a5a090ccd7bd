"""Playing the runner's part, one call at a time."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import from_json, to_json

from hub.delivery.contract import Drift, Feed, Mirror, Sink, State, View, send, takes
from hub.delivery.fold import UNKNOWN, Fold, unknown_in
from hub.notes.note import Note
from hub.stream.event import Checkpoint, Event, make_id


@dataclass
class Target:
    """What the `target` fixture returns: a sink, and an empty place for it to write to."""

    make: Callable[[], Sink]
    """A new instance of the sink, with the same settings each time."""
    read: Callable[[], str]
    """All the text that the target shows now, in any form. It must not go through the sink."""
    answer: Callable[[int | None], object] | None = None
    """For `HttpConformance`: answer every request with this status or, with None, as usual again."""


class Interrupted(BaseException):
    """Stands for the runner stopping a job."""


class Driver:
    """Changes an imaginary memory, and delivers the changes. Failures are raised, not retried."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.events: list[Event] = []
        self.sink = target.make()
        self._loop = asyncio.Runner()
        self._stored: dict[str, bytes] = {}
        self._is_open = False
        self._fold = Fold(self.sink)
        self._ledger: dict[str, str] = {}
        self._sent = 0
        self._commits = 0

    # The memory. Each call is one commit.

    def write(self, path: str, content: str) -> None:
        self._commits += 1
        self._add(path, content)

    def delete(self, path: str) -> None:
        self._commits += 1
        self._add(path, None)

    def rename(self, path: str, to: str) -> None:
        self._commits += 1
        self._add(to, self._fold.notes[path].content, previous_path=path)
        self._add(path, None)

    def make_private(self, path: str) -> None:
        self._commits += 1
        self._add(path, None, withdrawn=True)

    def _common(self, name: str) -> dict[str, Any]:
        commit = hashlib.sha1(str(self._commits).encode()).hexdigest()
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=self._commits)
        return {"id": make_id(commit, name), "store": "conformance", "commit": commit, "timestamp": moment}

    def _add(self, path: str, content: str | None, **more: Any) -> None:
        before = None if more.get("withdrawn") else self._fold.notes.get(path)
        data = (content or "").encode()
        sha = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
        after = None if content is None else Note(path, sha, content)
        shown = after or before
        event = Event(
            **self._common(path),
            op="delete" if not after else "update" if before else "create",
            path=path,
            content=content,
            sha=after.sha if after else None,
            previous_sha=before.sha if before else None,
            topic=shown.topic if shown else None,
            tags=shown.tags if shown else [],
            message=f"{'Update' if after else 'Delete'} {path}",
            author="conformance kit",
            origin="agent",
            **more,
        )
        self.events.append(event)
        self._fold.add(event)
        self._fold.commit()

    # The runner

    def deliver(self, *, interrupt: bool = False) -> None:
        """Deliver what is new. With `interrupt`, a mirror is stopped at its first `view.done`."""
        self._open()
        self._loop.run(self._apply(interrupt) if isinstance(self.sink, Mirror) else self._send())

    def forget_deliveries(self) -> None:
        """As if the runner had died before it could record any of them."""
        self._sent, self._ledger = 0, dict.fromkeys(self._ledger, UNKNOWN)

    def check(self) -> None:
        self._open()
        self._loop.run(self.sink.check())

    def verify(self) -> Drift | None:
        self._open()
        return self._loop.run(self.sink.verify(self.work()))

    def work(self) -> View | list[Event]:
        """A mirror's next view, or all of a feed's events that are still on the stream."""
        if isinstance(self.sink, Mirror):
            return self._view()
        return self._wanted(0)

    def restart(self) -> None:
        """A new instance, which has nothing of the old one but its `state`."""
        self._close()
        self.sink = self.target.make()

    def close(self) -> None:
        with self._loop:
            self._close()

    def _open(self) -> None:
        async def save(key: str, value: Any) -> None:
            self._stored[key] = to_json(value)

        if not self._is_open:
            values = {key: from_json(value) for key, value in self._stored.items() if value != b"null"}
            self.sink._state = State(values, save)
            self._loop.run(self.sink.open())
            self._is_open = True

    def _close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._loop.run(self.sink.close())

    def _wanted(self, start: int) -> list[Event]:
        assert isinstance(self.sink, Feed)
        withdrawn = {event.path: number for number, event in enumerate(self.events) if event.withdrawn}
        return [
            event
            for number, event in enumerate(self.events)
            if number >= max(start, withdrawn.get(event.path, 0)) and takes(self.sink, event)
        ]

    async def _send(self) -> None:
        assert isinstance(self.sink, Feed)
        events, size = self._wanted(self._sent), self.sink.batch_size
        for start in range(0, len(events), size):
            await send(self.sink, events[start : start + size])
        self._sent = len(self.events)

    def _view(self) -> View:
        return self._fold.view(Checkpoint(**self._common("checkpoint"), head=True), self._ledger)

    async def _apply(self, interrupt: bool) -> None:
        assert isinstance(self.sink, Mirror)
        view = self._view()
        self._ledger |= unknown_in(view)

        def record(path: str) -> None:
            self._ledger.pop(path, None)
            if path in view.notes:
                self._ledger[path] = view.notes[path].sha

        async def done(path: str) -> None:
            record(path)
            if interrupt:
                raise Interrupted

        view.on_done = done
        try:
            await self.sink.apply(view)
        except* Interrupted:
            view.refused = dict.fromkeys((*view.changed, *view.removed), "")
        for path in {*view.changed, *view.removed} - view.refused.keys():
            record(path)
