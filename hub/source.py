"""The public source API: everything that a source, built in or anyone's own, imports from memstream."""

from hub.importer.contract import (
    AbsolutePath,
    Bad,
    File,
    Item,
    LeftOut,
    NoteType,
    Record,
    Removed,
    Source,
    SourceError,
)
from hub.notes.note import MAX_BYTES, timestamp

__all__ = [
    "MAX_BYTES",
    "AbsolutePath",
    "Bad",
    "File",
    "Item",
    "LeftOut",
    "NoteType",
    "Record",
    "Removed",
    "Source",
    "SourceError",
    "timestamp",
]
