from pathlib import Path

from hub.sink import Mirror, View


class Folder(Mirror):
    """Keep a copy of every synced note in a folder."""

    folder: Path
    """Where the copies go."""

    target_setting = "folder"

    def apply(self, view: View) -> None:
        for path in view.removed:
            (self.folder / path).unlink(missing_ok=True)
        for path in view.changed:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(view.notes[path].content.encode())
