"""Search by meaning: whether it is ready, and getting it ready. The model is loaded on first use."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from hub.config import Table
from hub.errors import ConfigError, MemstreamError, describe
from hub.recall.index import Index
from hub.recall.model import TOKENIZER, Model, Settings, is_offline
from hub.store.repository import Store

if TYPE_CHECKING:
    from hub.recall.encoder import Encoder, Vector
    from hub.recall.vectors import Likeness, Mapper, Vectors

Use = Literal["always", "if_needed", "never"]
"""`if_needed` spares a short-lived process the model when some note holds every word of the query."""

_FAILURE = "model-failure"
_REINDEX = "Run `memstream reindex`."


@dataclass(frozen=True)
class State:
    search: Literal["hybrid", "mixed", "keyword"]
    notice: str = ""
    """Why it is not hybrid, and what to do."""
    model: str | None = None
    failed: bool = False

    def result(self) -> dict[str, str]:
        """Whoever switched the model off need not hear of it in every result."""
        is_news = self.notice and (self.model or self.failed)
        return {"search": self.search, **({"notice": self.notice} if is_news else {})}


def _by_keyword(why: str, model: str | None = None, *, failed: bool = False) -> State:
    return State("keyword", f"Search is by keyword only. {why}", model, failed)


@dataclass(frozen=True)
class Sense:
    """What a query means."""

    db: sqlite3.Connection
    vector: "Vector"
    vectors: "Vectors"
    understood: bool
    threshold: float

    def nearest(self) -> Iterator[int]:
        return self.vectors.nearest(self.db, self.vector)

    def compare(self, notes: Collection[int]) -> dict[int, "Likeness"]:
        from hub.recall.vectors import compare

        return compare(self.db, self.vector, notes)


class Meaning:
    def __init__(self, store: Store, index: Index, table: Callable[[], Table], use: Use) -> None:
        self.home = store.home
        self.use = use
        self._store = store
        self._index = index
        self._table = table
        self._model: tuple[Table, Model] | None = None
        self._loaded: tuple[str, Encoder, Vectors] | None = None

    def model(self) -> Model | None:
        """None when hybrid search is switched off."""
        table = self._table()
        if not self._model or self._model[0] != table:
            self._model = table, Model(self.home, Settings.read(table))
        model = self._model[1]
        return model if model.settings.hybrid else None

    def state(self) -> State:
        return self._index.read(self.state_in)

    def state_in(self, db: sqlite3.Connection) -> State:
        try:
            model = self.model()
        except ConfigError as error:
            return _by_keyword(str(error), failed=True)
        if model is None:
            return _by_keyword("`hybrid` is false under [search] in config.toml.")
        is_here = self._is_loaded(model) or model.weights()
        waiting, count = _waiting(db, model)
        if is_here and not waiting:
            return State("hybrid", model=model.name)
        if not is_here and model.settings.is_folder:
            why = f"{model.folder} must hold {TOKENIZER} and onnx/model.onnx."
            return _by_keyword(why, model.name, failed=True)
        if not is_here and is_offline():
            return _by_keyword("The model is not downloaded, and HF_HUB_OFFLINE is set.", model.name)
        if failure := self.home.load(_FAILURE).get(model.name):
            return _by_keyword(failure, model.name, failed=True)
        later = "A running server sees to that, and so does `memstream reindex`."
        if not is_here:
            return _by_keyword(f"The model is not downloaded yet. {later}", model.name)
        if waiting == count:
            return _by_keyword(f"The notes have no vectors yet. {later}", model.name)
        notice = f"{waiting:,} of {count:,} notes have no vectors yet, and are found by keyword only. {later}"
        return State("mixed", notice, model.name)

    def sense(self, db: sqlite3.Connection, query: str, words: list[str]) -> tuple[State, Sense | None]:
        """Called under the index's lock."""
        state = self.state_in(db)
        if state.search == "keyword" or not (model := self.model()):
            return state, None
        try:
            encoder, vectors = self._load(model)
        except MemstreamError as error:
            return _by_keyword(str(error), model.name, failed=True), None
        return state, Sense(
            db, encoder.encode(query), vectors, encoder.knows(words), model.settings.similarity
        )

    def _is_loaded(self, model: Model) -> bool:
        return self._loaded is not None and self._loaded[0] == model.name

    def _load(self, model: Model) -> tuple["Encoder", "Vectors"]:
        if self._loaded is None or not self._is_loaded(model):
            try:
                from hub.recall.encoder import Encoder
                from hub.recall.vectors import Vectors

                if not (weights := model.weights()):
                    raise FileNotFoundError(model.folder)
                encoder = Encoder(weights, model.tokenizer)
                encoder.encode("A model of another kind fails here.")
            except Exception as error:  # Native code raises kinds of its own.
                raise MemstreamError(f"The model cannot be loaded ({describe(error)}).", _REINDEX) from error
            self._loaded = model.name, encoder, Vectors()
        return self._loaded[1:]

    # Getting ready

    def has_work(self, *, download: bool) -> bool:
        try:
            model = self.model()
        except ConfigError:
            return False
        if model is None:
            return False
        if not model.weights():
            return download and not model.settings.is_folder and not is_offline()
        return self._index.read(lambda db: _waiting(db, model)[0], follow=False) > 0

    def work(self, each: "Mapper" = map) -> int:
        """Download the model if need be, give vectors to a few notes, and return to how many."""
        if not (model := self.model()):
            return 0
        try:
            encoder = self._fetch_and_load(model)
        except MemstreamError as error:
            self.home.save(_FAILURE, {model.name: str(error)})
            raise
        from hub.recall.vectors import embed_some

        if self.home.load(_FAILURE):
            self.home.save(_FAILURE, {})
        return embed_some(self._store, self._index, model.name, encoder, each)

    def _fetch_and_load(self, model: Model) -> "Encoder":
        if model.weights():
            try:
                return self._load(model)[0]
            except MemstreamError:
                if is_offline():
                    raise
                model.discard()
        if not model.settings.is_folder:
            try:
                model.download()
            except Exception as error:  # The client raises its HTTP library's errors as well as its own.
                raise MemstreamError(
                    f"{model.name} could not be downloaded ({type(error).__name__}).",
                    "Check the network and `model` under [search] in config.toml, then run `memstream reindex`.",
                ) from error
        return self._load(model)[0]


def _waiting(db: sqlite3.Connection, model: Model) -> tuple[int, int]:
    """How many notes have no vectors from this model, and how many there are."""
    select = (
        "SELECT iif(model IS ?, (SELECT count(*) FROM notes WHERE id > embedded), notes), notes FROM place"
    )
    waiting, count = db.execute(select, (model.name,)).fetchone()
    return waiting, count
