"""Ranking: notes that hold the query exactly, then those that share its words or its meaning.

The best few by words and by meaning are scored together. Scores are added, not ranks: fusing ranks forgets
how far ahead a clear match is, and does worse than words alone.
"""

import json
import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

from hub.errors import InvalidInput
from hub.notes.note import Note
from hub.recall import text
from hub.recall.keywords import Keywords
from hub.recall.listing import COLUMNS, MOST_TAGS, Filter, Summary
from hub.recall.meaning import Meaning, State

if TYPE_CHECKING:
    from hub.recall.vectors import Likeness

MAX_QUERY = 2000
_POOL = 30
"""How many notes words and meaning each put forward."""
_NEXT_BEST = 200
_NOTE_WEIGHT, _PASSAGE_WEIGHT, _MEANING_WEIGHT, _IDENTIFIER_WEIGHT = 0.5, 0.5, 1.4, 2.0
_JUDGED = 5
_ENOUGH_WORDS = 0.35
"""The share of a query that some note must hold, where meaning cannot vouch for it."""
_ENOUGH_OF_BOTH = 1.2
"""Or else: that share, plus its likeness as a share of what would do alone."""
_CHANCE = 0.06
"""The more notes there are, the more alike one of them is by chance: by this much for ten times as many."""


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
    state: State


def check_query(query: str) -> str:
    if len(query) > MAX_QUERY:
        raise InvalidInput(f"The query is longer than {MAX_QUERY} characters.", "Search for its key words.")
    return query.replace("\0", " ").encode(errors="replace").decode()


def find(
    db: sqlite3.Connection,
    query: str,
    only: Filter,
    page: slice,
    meaning: Meaning,
    load: Callable[[Summary], Note],
    *,
    loose: bool,
) -> Found:
    with db:
        db.execute("BEGIN")  # One snapshot, whatever other processes write meanwhile.
        with closing(Keywords(db, query)) as keywords:
            return _Ranking(db, keywords, only, meaning, loose).page(page, load)


class _Ranking:
    """One query's results. Their order does not depend on the page that is asked for."""

    def __init__(
        self, db: sqlite3.Connection, keywords: Keywords, only: Filter, meaning: Meaning, loose: bool
    ) -> None:
        self._db = db
        self._where, self._values = only.where()
        self._loose = loose
        self._needle = text.fold(keywords.query)
        self._identifiers = text.identifiers(keywords.query)
        self._keywords = keywords
        self._scores: dict[int, float] = {}
        self._by_words = self._allowed(self._noting_scores(keywords.notes()))
        self._pool = list(islice(self._by_words, _POOL))
        self._likeness: dict[int, Likeness] = {}
        self._exact: set[int] = set()
        self._threshold = 1.0
        self._understood = False
        self._state = State("keyword")
        if keywords.terms and self._needs(meaning):
            self._add_meaning(meaning)
        self._passages = keywords.passages(self._pool) if len(self._pool) > 1 else {}

    def _noting_scores(self, scored: Iterable[tuple[int, float]]) -> Iterator[int]:
        for row, score in scored:
            self._scores[row] = score
            yield row

    def _allowed(self, rows: Iterable[int]) -> Iterator[int]:
        select = f"SELECT id FROM notes WHERE id IN (SELECT value FROM json_each(?)) AND {self._where}"
        rows, size = iter(rows), _POOL + 2
        while batch := list(islice(rows, size)):
            passed = {row for (row,) in self._db.execute(select, (json.dumps(batch), *self._values))}
            yield from (row for row in batch if row in passed)
            size = min(size * 2, 4096)

    def _needs(self, meaning: Meaning) -> bool:
        if meaning.use != "if_needed":
            return meaning.use == "always"
        if any(self._keywords.coverage(row) == 1 for row in self._pool[:_JUDGED]):
            return False
        return next(self._allowed(self._keywords.all_holding(self._needle)), None) is None

    def _add_meaning(self, meaning: Meaning) -> None:
        words = [term.replace(" ", "") if text.is_unspaced(term) else term for term in self._keywords.terms]
        self._state, sense = meaning.sense(self._db, self._keywords.query, words)
        if sense is None:
            return
        self._understood = sense.understood
        self._threshold = sense.threshold + _CHANCE * math.log10(max(1, self._keywords.note_count / 10))
        near = list(islice(self._allowed(sense.nearest()), _POOL)) if sense.understood else []
        self._likeness = sense.compare({*self._pool, *near})
        self._pool += [row for row in near if row not in self._pool and self._is_alike(row)]

    def _is_alike(self, row: int) -> bool:
        return row in self._likeness and self._likeness[row].best >= self._threshold

    def _scored_pool(self) -> list[int]:
        pool = self._pool
        if len(pool) < 2:
            return pool
        notes = _shares({row: self._scores.get(row, 0) for row in pool})
        passages = _shares({row: max(self._passages[row].values(), default=0) for row in pool})
        named = [self._keywords.holding(name, pool) for name in self._identifiers]
        most_alike = max((likeness.stretch for likeness in self._likeness.values()), default=0)

        def score(row: int) -> float:
            words = _NOTE_WEIGHT * notes[row] + _PASSAGE_WEIGHT * passages[row]
            # A note that is too new to have vectors is taken to mean what its words say.
            alike = self._likeness[row].stretch if row in self._likeness else most_alike * words
            return words + _MEANING_WEIGHT * alike + _IDENTIFIER_WEIGHT * sum(row in held for held in named)

        return sorted(pool, key=score, reverse=True)

    def _is_convincing(self, row: int) -> bool:
        """Whether a note is about the query at all. One stray word in common is not enough."""
        if self._understood and self._is_alike(row):
            return True
        if any(self._keywords.holding(name, [row]) for name in self._identifiers):
            return True
        coverage = self._keywords.coverage(row)
        if self._understood and row in self._likeness:
            return coverage > 0.9 or coverage + self._likeness[row].best / self._threshold >= _ENOUGH_OF_BOTH
        return coverage >= _ENOUGH_WORDS

    def _rows(self) -> Iterator[int]:
        """Best first, with repeats. Each later step runs only if the page is not yet full."""
        keywords, pool = self._keywords, self._scored_pool()
        holding = self._allowed(keywords.all_holding(self._needle))
        exact = list(islice(holding, _POOL + 1))
        following = list(islice(self._by_words, _NEXT_BEST)) if exact else []
        ranked = pool + following
        self._exact = set(exact) | (keywords.holding(self._needle, ranked) if len(exact) > _POOL else set())
        yield from filter(self._exact.__contains__, ranked)
        for row in chain(exact, holding):
            self._exact.add(row)
            yield row
        if exact or self._loose or any(map(self._is_convincing, pool[:_JUDGED])):
            yield from chain(ranked, self._by_words, self._allowed(keywords.other_notes()))

    def page(self, page: slice, load: Callable[[Summary], Note]) -> Found:
        results = _without_repeats(self._rows())
        rows = list(islice(results, page.start, page.stop))
        more = next(results, None) is not None
        unread = [row for row in rows if row not in self._exact and row not in self._passages]
        self._passages |= self._keywords.passages(unread)
        hits = []
        for row in rows:
            found = self._db.execute(f"SELECT {COLUMNS} FROM notes WHERE id = ?", (row,)).fetchone()
            summary = Summary.from_row(found)
            hits.append(Hit(summary, self._snippet(row, load(summary))))
        return Found(hits, more, self._state)

    def _snippet(self, row: int, note: Note) -> str:
        body, scores = note.body, self._passages.get(row, {})
        for needle in [self._needle] if row in self._exact else self._identifiers:
            for whole in (body, note.content):
                if span := text.around(whole, needle):
                    return text.excerpt(whole, span)
        if not body.strip():
            return text.excerpt(note.content, (0, text.SNIPPET_CHARACTERS))
        if row in self._likeness:
            scores, number = _shares(scores), self._likeness[row].passage
            scores[number] = scores.get(number, 0) + self._likeness[row].best
        number = max(scores, key=scores.__getitem__, default=0)
        return text.excerpt(body, next(islice(text.passages(body), number, None)))


def _shares(scores: dict[int, float]) -> dict[int, float]:
    """BM25 has no scale of its own, so each score is taken as a share of the best."""
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _without_repeats(rows: Iterable[int]) -> Iterator[int]:
    seen = set()
    for row in rows:
        if row not in seen:
            seen.add(row)
            yield row
