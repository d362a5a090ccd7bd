"""Ranking: notes that hold the query exactly, then notes that hold its words, each by BM25."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from hub.errors import InvalidInput
from hub.recall import text
from hub.recall.listing import COLUMNS, MOST_TAGS, Filter, Summary

MAX_QUERY = 2000
_RANKED = 200
"""How many of the best word matches are checked for an exact match before the rest."""
_TRIGRAMS = 12


@dataclass(frozen=True)
class Hit:
    note: Summary
    snippet: str

    def result(self) -> dict[str, object]:
        return {**self.note.result(), "tags": self.note.tags[:MOST_TAGS], "snippet": self.snippet}


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    more: bool

    def method(self) -> dict[str, str]:
        return {"search": "keyword"}


def check_query(query: str) -> str:
    if len(query) > MAX_QUERY:
        raise InvalidInput(f"The query is longer than {MAX_QUERY} characters.", "Search for its key words.")
    return query.replace("\0", " ").encode(errors="replace").decode()


def rank(db: sqlite3.Connection, query: str, only: Filter, offset: int, limit: int) -> list[Summary]:
    seen: set[int] = set()
    unique = (row for row in _candidates(db, query) if row not in seen and not seen.add(row))  # type: ignore[func-returns-value]
    where, values = only.where()
    select = f"SELECT {COLUMNS} FROM notes WHERE id = ? AND {where}"
    with db:
        db.execute("BEGIN")  # One snapshot, whatever other processes write meanwhile.
        rows = (found for row in unique for found in db.execute(select, (row, *values)))
        return [Summary.from_row(row) for row in islice(rows, offset, offset + limit)]


def _candidates(db: sqlite3.Connection, query: str) -> Iterator[int]:
    """Row ids, best first and with repeats. Each later step runs only if the page is not yet full."""
    needle, terms = text.fold(query), [text.quote(term) for term in text.terms(query)]
    best = _by_words(db, " AND ".join(terms), _RANKED)
    holds = "SELECT instr(content, ?) FROM characters WHERE rowid = ?"
    yield from (row for row in best if db.execute(holds, (needle, row)).fetchone()[0])
    yield from _by_substring(db, needle)
    yield from best
    if len(best) == _RANKED:
        yield from _by_words(db, " AND ".join(terms))
    elif len(terms) > 1:
        yield from _by_words(db, " OR ".join(terms))


def _by_words(db: sqlite3.Connection, expression: str, limit: int = -1) -> list[int]:
    if not expression:
        return []
    select = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 3, 1), rowid DESC LIMIT ?"
    return [row for (row,) in db.execute(select, (expression, limit))]


def _by_substring(db: sqlite3.Connection, needle: str) -> Iterator[int]:
    """What PACK finds. Trigrams narrow the notes down, and `instr` decides."""
    select, values = "SELECT rowid FROM characters WHERE instr(content, ?)", [needle]
    if len(needle) >= 3:
        starts = range(len(needle) - 3, -1, -max(1, len(needle) // _TRIGRAMS))
        select += " AND characters MATCH ?"
        values.append(" AND ".join(text.quote(needle[start : start + 3]) for start in starts))
    for (row,) in db.execute(f"{select} ORDER BY rowid DESC", values):
        yield row
