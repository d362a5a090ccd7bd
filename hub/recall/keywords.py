"""What the words and characters of a query find."""

import json
import math
import sqlite3
from collections.abc import Collection, Iterator
from itertools import pairwise

from hub.recall import text
from hub.recall.index import PASSAGE_BITS

_SCORED = 1000
"""About how many notes are scored for one query. Those with its rarest words go first."""
_TRIGRAMS = 12
_AMONG = "IN (SELECT value FROM json_each(?))"


def _any_of(terms: Collection[str]) -> str:
    return " OR ".join(map(text.quote, terms))


class Keywords:
    def __init__(self, db: sqlite3.Connection, query: str) -> None:
        self._db = db
        self._cursors: list[sqlite3.Cursor] = []
        self.query = query
        self.terms = text.terms(query)
        (self.note_count,) = db.execute("SELECT notes FROM place").fetchone()
        count = "SELECT count(*) FROM words WHERE words MATCH ?"
        self._counts = {term: db.execute(count, (text.quote(term),)).fetchone()[0] for term in self.terms}
        self._stored = sorted(filter(self._counts.get, self.terms), key=self._counts.__getitem__)
        # BM25 gives no weight to a word that most notes hold, and it is the slowest to score.
        common = max(self.note_count / 2, _SCORED)
        self._telling = [term for term in self._stored if self._counts[term] <= common] or self._stored

    def close(self) -> None:
        """A cursor that is not read to its end would keep the connection on an old snapshot."""
        for cursor in self._cursors:
            cursor.close()

    def _stream(self, select: str, values: list[str]) -> sqlite3.Cursor:
        self._cursors.append(self._db.execute(select, values))
        return self._cursors[-1]

    def notes(self) -> Iterator[tuple[int, float]]:
        """The notes that hold the rarer words, best first, each with its BM25 score."""
        if not self._telling:
            return iter(())
        rare: list[str] = []
        scored = 0
        for term in self._telling:
            scored += self._counts[term]
            if scored <= _SCORED or not rare:
                rare.append(term)
        return self._ranked(self._telling, rare)

    def other_notes(self) -> Iterator[int]:
        """Every note that holds any of the words. This is slow, and few searches page so far."""
        if sum(self._counts.values()) > _SCORED:
            yield from (row for row, _ in self._ranked(self._stored, self._stored))

    def _ranked(self, terms: list[str], required: list[str]) -> Iterator[tuple[int, float]]:
        select, values = "SELECT rowid, -bm25(words, 3, 1) FROM words WHERE words MATCH ?", [_any_of(terms)]
        if required != terms:  # The plus keeps SQLite from running the whole match again for each row.
            select += " AND +rowid IN (SELECT rowid FROM words WHERE words MATCH ?)"
            values.append(_any_of(required))
        return self._stream(f"{select} ORDER BY 2 DESC, 1 DESC", values)

    def passages(self, notes: Collection[int]) -> dict[int, dict[int, float]]:
        """The BM25 score of each matching passage, by note and by the passage's number."""
        found: dict[int, dict[int, float]] = {note: {} for note in notes}
        if self._telling and notes:
            terms = [term for term in self._telling if self._counts[term] <= _SCORED] or self._telling[:1]
            # Words that are neighbours in the query count again where they are neighbours in the text.
            pairs = [" ".join(pair) for pair in pairwise(self.terms) if set(pair) <= set(terms)]
            select = "SELECT rowid, -bm25(passages) FROM passages WHERE passages MATCH ?"
            select += f" AND rowid >> {PASSAGE_BITS} {_AMONG}"
            values = (_any_of(terms + pairs), json.dumps(list(notes)))
            for row, score in self._db.execute(select, values):
                note, number = divmod(row, 1 << PASSAGE_BITS)
                found[note][number] = score
        return found

    def coverage(self, note: int) -> float:
        """How much of the query a note holds, from 0 to 1. Rare words count for more."""
        holds = "SELECT 1 FROM words WHERE words MATCH ? AND rowid = ?"
        missing = [
            term
            for term in self.terms
            if not self._counts[term] or not self._db.execute(holds, (text.quote(term), note)).fetchone()
        ]
        return 1 - sum(map(self._weight, missing)) / sum(map(self._weight, self.terms)) if self.terms else 0

    def _weight(self, term: str) -> float:
        # The added notes keep a word of a tiny store from seeming common.
        weight = math.log((self.note_count + 20) / (self._counts[term] + 1))
        # Most pairs of characters in a Chinese sentence are no word, so their absence says little.
        return weight / 4 if text.is_unspaced(term) and not self._counts[term] else weight

    def holding(self, needle: str, notes: Collection[int]) -> set[int]:
        """Which of these notes hold a folded text exactly."""
        select = f"SELECT rowid FROM characters WHERE rowid {_AMONG} AND instr(content, ?)"
        return {row for (row,) in self._db.execute(select, (json.dumps(list(notes)), needle))}

    def all_holding(self, needle: str) -> Iterator[int]:
        """What PACK finds. An index narrows the notes down, and `instr` decides."""
        select, values = "SELECT rowid FROM characters WHERE instr(content, ?)", [needle]
        # Only the first and last word of an exact match can be parts of longer words.
        whole = [word for word in needle.split()[1:-1] if word in self._counts and word.isascii()]
        if whole and min(map(self._counts.__getitem__, whole)) <= _SCORED:
            select += " AND rowid IN (SELECT rowid FROM words WHERE words MATCH ?)"
            values.append(" AND ".join(map(text.quote, whole)))
        elif len(needle) >= 3:
            starts = {0, *range(len(needle) - 3, 0, -max(3, len(needle) // _TRIGRAMS))}
            select += " AND characters MATCH ?"
            values.append(" AND ".join(text.quote(needle[start : start + 3]) for start in starts))
        return (row for (row,) in self._stream(f"{select} ORDER BY rowid", values))
