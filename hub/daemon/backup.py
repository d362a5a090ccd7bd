"""A copy of the sinks' records outside JetStream.

With it, a lost broker neither drops a backlog or a dead letter, nor sends history again.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js.errors import KeyWrongLastSequenceError, NotFoundError
from nats.js.kv import KeyValue

from hub.delivery.records import Control, Place, load_entries
from hub.home import Home
from hub.stream.layout import FORMAT
from hub.stream.reader import Stream
from hub.stream.replicas import default_replicas, replicate

_PARALLEL = 200


def _file(home: Home, store: str | None) -> Path:
    return home.state / f"sinks-{store}-{FORMAT}.sqlite"


class Progress(NamedTuple):
    place: Place | None = None
    paused: bool = False
    fingerprint: int = 0
    """Changes whenever the sink stores anything."""


def progress_of(home: Home, store: str | None, sink: str) -> Progress:
    """From the copy, so it needs no broker."""
    if not _file(home, store).exists():
        return Progress()
    with closing(sqlite3.connect(_file(home, store))) as db:
        place, control, newest = db.execute(
            # A replaced row gets a higher rowid. "/" is the character after ".".
            """SELECT (SELECT value FROM records WHERE key = :sink || '.place'),
                      (SELECT value FROM records WHERE key = :sink || '.control'),
                      (SELECT max(rowid) FROM records WHERE key > :sink || '.' AND key < :sink || '/')""",
            {"sink": sink},
        ).fetchone()
    return Progress(
        Place.model_validate_json(place) if place else None,
        bool(control) and Control.model_validate_json(control).paused,
        newest or 0,
    )


def delivered_commit(home: Home, store: str | None, sink: str) -> str | None:
    """How far a sink had got when a hub last ran."""
    if place := progress_of(home, store, sink).place:
        return place.commit
    commit: str | None = home.load("starts").get("sinks", {}).get(sink, {}).get("commit")
    return commit


class Backup:
    def __init__(self, home: Home, stream: Stream, is_damaged: Callable[[], bool]) -> None:
        """A damaged broker passes over events that it has lost, so the places that follow are not kept."""
        self._stream = stream
        self._is_damaged = is_damaged
        self._file = _file(home, stream.layout.store)
        self._changes: dict[str, bytes | None] = {}
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def kept(self, replicas: int) -> AsyncIterator[None]:
        """Make the bucket, put back what it has lost, and copy its changes until the block ends."""
        with closing(sqlite3.connect(self._file)) as db:
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
            )
            bucket = await self._open(replicas)
            await self._stream.client.subscribe(f"$KV.{self._stream.layout.bucket}.>", cb=self._note)
            await self._reconcile(db, bucket)
            try:
                async with asyncio.TaskGroup() as tasks:
                    copying = tasks.create_task(self._copy_changes(db))
                    yield
                    copying.cancel()
            finally:
                with suppress(Exception):
                    await self._stream.client.flush(1)
                self._write(db)

    async def _open(self, replicas: int) -> KeyValue:
        js, name = self._stream.js, self._stream.layout.bucket
        try:
            bucket = await js.key_value(name)
            await replicate(js, self._stream.layout.bucket_stream, replicas)
        except NotFoundError:
            bucket = await js.create_key_value(
                bucket=name, replicas=replicas or default_replicas(self._stream.client)
            )
        return bucket

    async def _note(self, message: Msg) -> None:
        key = message.subject.split(".", 2)[2]
        if not key.endswith(".pulse"):
            self._changes[key] = message.data or None
            self._changed.set()

    async def _reconcile(self, db: sqlite3.Connection, bucket: KeyValue) -> None:
        """A deleted key leaves a marker. One with no trace was lost, with all of the broker's data or a part."""

        async def put_back(key: str, value: bytes) -> None:
            with suppress(KeyWrongLastSequenceError):  # A runner has written it meanwhile.
                await bucket.update(key, value, last=0)

        stored = await load_entries(bucket, ">")
        kept = {"format": str(FORMAT).encode(), **dict(db.execute("SELECT key, value FROM records"))}
        lost = [item for item in kept.items() if item[0] not in stored]
        for start in range(0, len(lost), _PARALLEL):
            await asyncio.gather(*(put_back(*item) for item in lost[start : start + _PARALLEL]))
        newer = {key: value for key, value in stored.items() if value != kept.get(key)}
        self._changes = {key: newer[key] for key in newer if not key.endswith(".pulse")} | self._changes
        self._write(db)

    async def _copy_changes(self, db: sqlite3.Connection) -> None:
        while await self._changed.wait():
            self._changed.clear()
            self._write(db)
            await asyncio.sleep(0.02)

    def _write(self, db: sqlite3.Connection) -> None:
        changes, self._changes = self._changes, {}
        if self._is_damaged():
            return
        with db:
            for key, value in changes.items():
                if value is None:
                    db.execute("DELETE FROM records WHERE key = ?", (key,))
                else:
                    db.execute("REPLACE INTO records VALUES (?, ?)", (key, value))
