from pathlib import Path

from hub.sink import Event, Feed, Refused


class Log(Feed):
    """Add a line to a file for each change."""

    file: Path
    """The log."""
    longest: int = 10_000
    """Refuse notes with more characters than this."""

    def deliver(self, event: Event) -> None:
        if len(event.content or "") > self.longest:
            raise Refused(f"The note has over {self.longest} characters.")
        with self.file.open("a", encoding="utf-8") as log:
            print(event.id, event.op, event.path, file=log)
