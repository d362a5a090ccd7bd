"""Folding the stream into the notes that it describes."""

from collections.abc import Mapping

from hub.delivery.contract import Sink, View
from hub.notes import index_file
from hub.notes.note import Note
from hub.stream.event import AnyMessage, Checkpoint, Event, Order

UNKNOWN = "?"
"""In place of a delivered sha while a job is under way. For a rename, the old path follows it."""


class Fold:
    """The notes that a sink selects. Events take effect at a `commit`, so half a commit never shows."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.notes: dict[str, Note] = {}
        self.order: list[str] = []
        self.last_event: Event | None = None
        self._earlier_names: dict[str, list[str]] = {}
        self._waiting: list[Event | Order] = []

    def add(self, message: AnyMessage) -> None:
        if not isinstance(message, Checkpoint):
            self._waiting.append(message)

    def commit(self) -> None:
        for message in self._waiting:
            if isinstance(message, Order):
                self.order = message.paths
                continue
            path = message.path
            if message.content is not None and message.sha and self._sink.selects(path, message.tags):
                self.notes[path] = Note(path, message.sha, message.content)
                self.last_event = message
                if was := message.previous_path:
                    self._earlier_names[path] = [was, *self._earlier_names.get(was, [])]
            elif self.notes.pop(path, None) or message.withdrawn:
                self._earlier_names.pop(path, None)
                self.last_event = message if message.content is None and not message.withdrawn else None
        self._waiting = []

    def view(self, checkpoint: Checkpoint, delivered: Mapping[str, str]) -> View:
        """How the notes differ from `delivered`, which gives each path's sha."""
        notes = {path: self.notes[path] for path in index_file.ordered(self.notes, self.order)}
        changed = [path for path, note in notes.items() if delivered.get(path) != note.sha]
        removed = [path for path in delivered if path not in notes]
        unclaimed = set(removed)
        by_sha = {delivered[path]: path for path in removed}
        renamed = {}
        for path in changed:
            if path in delivered:
                names: tuple[str | None, ...] = (delivered[path].removeprefix(UNKNOWN),)
            else:
                names = (*self._earlier_names.get(path, ()), by_sha.get(notes[path].sha))
            if was := next((name for name in names if name in unclaimed), None):
                renamed[path] = was
                unclaimed.remove(was)
        return View(notes, changed, removed, renamed, checkpoint, self.last_event)


def unknown_in(view: View) -> dict[str, str]:
    """What may be said of a target while this view is being applied."""
    changed = {path: UNKNOWN + view.renamed.get(path, "") for path in view.changed}
    return changed | dict.fromkeys(view.removed, UNKNOWN)
