"""A copy of the sinks' records outside JetStream.

With it, a lost broker neither drops a backlog or a dead letter, nor sends history again.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js.errors import KeyNotFoundError, NotFoundError
from nats.js.kv import KeyValue

from hub.delivery.records import Control, Place, load_keys
from hub.home import Home
from hub.stream.layout import FORMAT
from hub.stream.reader import Stream
from hub.stream.replicas import default_replicas, replicate

_RESTORED = "format"
"""Written last, so its absence means that the bucket is new or half restored."""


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
    def __init__(self, home: Home, stream: Stream) -> None:
        self._stream = stream
        self._file = _file(home, stream.layout.store)
        self._changes: dict[str, bytes | None] = {}
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def kept(self, replicas: int) -> AsyncIterator[None]:
        """Make the bucket, refill it if it is new, and copy its changes until the block ends."""
        with closing(sqlite3.connect(self._file)) as db:
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
            )
            bucket = await self._restore(db, replicas)
            await self._stream.client.subscribe(f"$KV.{self._stream.layout.bucket}.>", cb=self._note)
            await self._copy_all(db, bucket)
            try:
                async with asyncio.TaskGroup() as tasks:
                    copying = tasks.create_task(self._copy_changes(db))
                    yield
                    copying.cancel()
            finally:
                with suppress(Exception):
                    await self._stream.client.flush(1)
                self._write(db)

    async def _restore(self, db: sqlite3.Connection, replicas: int) -> KeyValue:
        js, name = self._stream.js, self._stream.layout.bucket
        try:
            bucket = await js.key_value(name)
            await replicate(js, self._stream.layout.bucket_stream, replicas)
        except NotFoundError:
            bucket = await js.create_key_value(
                bucket=name, replicas=replicas or default_replicas(self._stream.client)
            )
        try:
            await bucket.get(_RESTORED)
        except KeyNotFoundError:
            rows = db.execute("SELECT key, value FROM records WHERE key != ?", (_RESTORED,))
            while some := rows.fetchmany(200):
                await asyncio.gather(*(bucket.put(key, value) for key, value in some))
            await bucket.put(_RESTORED, str(FORMAT).encode())
        return bucket

    async def _note(self, message: Msg) -> None:
        key = message.subject.split(".", 2)[2]
        if not key.endswith(".pulse"):
            self._changes[key] = message.data or None
            self._changed.set()

    async def _copy_all(self, db: sqlite3.Connection, bucket: KeyValue) -> None:
        stored = await load_keys(bucket, ">")
        with db:
            db.execute("DELETE FROM records")
            db.executemany(
                "INSERT INTO records VALUES (?, ?)",
                (i for i in stored.items() if not i[0].endswith(".pulse")),
            )

    async def _copy_changes(self, db: sqlite3.Connection) -> None:
        while await self._changed.wait():
            self._changed.clear()
            self._write(db)
            await asyncio.sleep(0.02)

    def _write(self, db: sqlite3.Connection) -> None:
        changes, self._changes = self._changes, {}
        with db:
            for key, value in changes.items():
                if value is None:
                    db.execute("DELETE FROM records WHERE key = ?", (key,))
                else:
                    db.execute("REPLACE INTO records VALUES (?, ?)", (key, value))
