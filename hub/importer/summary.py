"""What became of each record."""

from dataclasses import dataclass, field
from typing import NamedTuple

EDITED_HERE = "edited here since it was imported"
DELETED_HERE = "deleted or moved here since it was imported"
PATH_TAKEN = "another note has its path"
OLDER = "older than the version imported before"
KEPT = (EDITED_HERE, DELETED_HERE, PATH_TAKEN, OLDER)
"""The reasons for which the note here won."""


class Passed(NamedTuple):
    """A record that was not imported."""

    where: str
    why: str
    id: str = ""
    path: str = ""


@dataclass
class Summary:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    left_out: list[Passed] = field(default_factory=list)
    bad: list[Passed] = field(default_factory=list)
    masked: int = 0
    """Secrets, in the notes that were written."""
    remarks: list[str] = field(default_factory=list)

    @property
    def changed(self) -> int:
        return self.created + self.updated + self.deleted

    @property
    def kept(self) -> list[Passed]:
        return [passed for passed in self.left_out if passed.why in KEPT]

    def counts(self) -> dict[str, int]:
        """Each record is in exactly one of these."""
        return {
            "created": self.created,
            "updated": self.updated,
            "unchanged": self.unchanged,
            "deleted": self.deleted,
            "left_out": len(self.left_out),
            "bad": len(self.bad),
        }

    def line(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in self.counts().items())

    def result(self) -> dict[str, object]:
        return {
            "records": sum(self.counts().values()),
            **self.counts(),
            "masked": self.masked,
            "left_out_records": [passed._asdict() for passed in self.left_out],
            "bad_records": [passed._asdict() for passed in self.bad],
            "remarks": self.remarks,
        }
