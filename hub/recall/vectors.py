"""The vectors in the index: computing those that are missing, and comparing them with a query."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pygit2 import Oid

from hub.recall.encoder import Encoder, Vector
from hub.recall.index import Index, passages_of
from hub.store.repository import Store
from hub.store.trees import Entry

Mapper = Callable[[Callable[[str], bytes], list[str]], Iterator[bytes]]

_DIGEST_BYTES = 8
_BATCH_PASSAGES = 64


def embed_some(store: Store, index: Index, model: str, encoder: Encoder, each: Mapper = map) -> int:
    """Give vectors to the next few notes that have none, and return how many. No lock is held meanwhile."""
    generation, waiting = index.read(lambda db: _waiting(db, model), follow=False)
    known: dict[bytes, bytes] = {}
    texts: dict[bytes, str] = {}
    notes: list[tuple[int, str, list[bytes]]] = []
    for row, path, sha, digests, vectors in waiting:
        if digests:
            count = len(digests) // _DIGEST_BYTES
            known |= zip(_split(digests, count), _split(vectors, count), strict=True)
        passages = passages_of(store.load(path, Entry(Oid(hex=sha))))
        notes.append((row, path, [_digest(passage) for passage in passages]))
        texts |= zip(notes[-1][2], passages, strict=True)
        if len(texts) >= _BATCH_PASSAGES:
            break
    new = [digest for digest in texts if digest not in known]
    computed = each(lambda text: _quantize(encoder.encode(text)), [texts[digest] for digest in new])
    known |= zip(new, computed, strict=True)

    def save(db: sqlite3.Connection) -> None:
        with db:
            db.execute("BEGIN IMMEDIATE")
            advance = "UPDATE place SET embedded = ? WHERE generation = ?"
            if not db.execute(advance, (notes[-1][0], generation)).rowcount:
                return  # The index was rebuilt meanwhile.
            for row, path, digests in notes:
                values = (b"".join(digests), b"".join(known[digest] for digest in digests), row)
                if db.execute(
                    "REPLACE INTO vectors SELECT id, ?, ? FROM notes WHERE id = ?", values
                ).rowcount:
                    db.execute("DELETE FROM earlier_vectors WHERE path = ?", (path,))

    if notes:
        index.read(save, follow=False)
    return len(notes)


def _waiting(db: sqlite3.Connection, model: str) -> tuple[int, list[tuple[int, str, str, bytes, bytes]]]:
    if db.execute("SELECT model FROM place").fetchone()[0] != model:
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.execute("DELETE FROM vectors")
            db.execute("DELETE FROM earlier_vectors")
            db.execute("UPDATE place SET model = ?, embedded = 0, generation = random()", (model,))
    generation, embedded = db.execute("SELECT generation, embedded FROM place").fetchone()
    select = """SELECT id, path, sha, digests, vectors FROM notes LEFT JOIN earlier_vectors USING (path)
        WHERE id > ? ORDER BY id LIMIT ?"""
    return generation, db.execute(select, (embedded, _BATCH_PASSAGES)).fetchall()


def _digest(passage: str) -> bytes:
    return hashlib.blake2b(passage.encode(), digest_size=_DIGEST_BYTES).digest()


def _split(data: bytes, count: int) -> list[bytes]:
    size = len(data) // count
    return [data[start : start + size] for start in range(0, len(data), size)]


def _quantize(vector: Vector) -> bytes:
    """A byte for each number. Only the direction matters, so the scale is not kept."""
    return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def _unpack(rows: list[tuple[int, bytes]], width: int) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Each passage's note, and its vector."""
    notes = np.repeat([note for note, _ in rows], [len(data) // width for _, data in rows])
    return notes, np.frombuffer(b"".join(data for _, data in rows), np.int8).reshape(-1, width)


def _signs(vectors: NDArray[np.int8] | Vector) -> NDArray[np.uint64]:
    """One bit for each number: a column of 64-bit words for each vector."""
    bits = np.packbits(vectors > 0, axis=1)
    words = np.zeros((len(bits), -(-bits.shape[1] // 8) * 8), np.uint8)
    words[:, : bits.shape[1]] = bits
    return np.ascontiguousarray(words.view(np.uint64).T)


class Likeness(NamedTuple):
    """How alike a note and a query are, as cosines."""

    stretch: float
    """Of the best two passages in a row, which ranks better than one: a thought often runs over a break."""
    best: float
    passage: int
    """The number of the passage that `best` is of."""


class Vectors:
    """Only each vector's signs are in memory. They pick the notes whose whole vectors are worth reading."""

    def __init__(self) -> None:
        self._generation: int | None = None
        self._embedded = 0
        self._loaded = 0
        self._notes: NDArray[np.int64] = np.empty(0, np.int64)
        self._signs: NDArray[np.uint64] = np.empty((0, 0), np.uint64)

    def _follow(self, db: sqlite3.Connection, width: int) -> None:
        generation, embedded, count = db.execute("SELECT generation, embedded, notes FROM place").fetchone()
        # Replaced notes stay here, and are dropped from each result, until they are many.
        if generation != self._generation or self._loaded > 1.5 * count + 100:
            self._generation, self._embedded, self._loaded = generation, 0, 0
            self._notes, self._signs = np.empty(0, np.int64), _signs(np.empty((0, width), np.int8))
        if embedded == self._embedded:
            return
        notes, signs = [self._notes], [self._signs]
        cursor = db.execute("SELECT note, vectors FROM vectors WHERE note > ?", (self._embedded,))
        while rows := cursor.fetchmany(256):
            owners, vectors = _unpack(rows, width)
            notes.append(owners)
            signs.append(_signs(vectors))
            self._loaded += len(rows)
        self._notes, self._signs, self._embedded = np.concatenate(notes), np.hstack(signs), embedded

    def nearest(self, db: sqlite3.Connection, query: Vector) -> Iterator[int]:
        """Every note, roughly the most alike first."""
        self._follow(db, len(query))
        distances = np.bitwise_count(self._signs ^ _signs(query[None])).sum(axis=0, dtype=np.uint16)
        order, seen = np.argsort(distances, kind="stable"), set()
        for start in range(0, len(order), 256):
            for note in self._notes[order[start : start + 256]].tolist():
                if note not in seen:
                    seen.add(note)
                    yield note


def compare(db: sqlite3.Connection, query: Vector, notes: Collection[int]) -> dict[int, Likeness]:
    """Notes that have no vectors yet are left out."""
    select = "SELECT note, vectors FROM vectors WHERE note IN (SELECT value FROM json_each(?))"
    rows = db.execute(select, (json.dumps(list(notes)),)).fetchall()
    if not rows:
        return {}
    owners, packed = _unpack(rows, len(query))
    vectors = packed.astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    single = vectors @ query / lengths
    between = np.einsum("ij,ij->i", vectors[:-1], vectors[1:]) / (lengths[:-1] * lengths[1:])
    pairs = ((single[:-1] + single[1:]) / np.sqrt(2 + 2 * between)).tolist()
    singles, found, start = single.tolist(), {}, 0
    for end in [*(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(owners)]:
        best = max(singles[start:end])
        stretch = max(pairs[start : end - 1], default=best)
        found[int(owners[start])] = Likeness(stretch, best, singles.index(best, start) - start)
        start = end
    return found
