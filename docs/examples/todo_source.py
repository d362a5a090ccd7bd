from collections.abc import Iterator

from hub.source import AbsolutePath, Item, Record, Removed, Source


class Todos(Source):
    """A todo.txt file: one task a line, with `x ` before those that are done."""

    path: AbsolutePath

    def read(self) -> Iterator[Item]:
        for line in self.path.read_text(encoding="utf-8-sig").splitlines():
            if line.startswith("x "):
                yield Removed(id=line[2:], why="done")
            elif line.strip():
                yield Record(id=line, text=line, type="todo")
