"""Withdrawals that the relay must repeat at a later commit.

When it publishes many commits at once, it withdraws a note's earlier name where the note left that name. A sink
may come from another stream, such as a lost one, with its place after that commit and before the one in which the
note turned private. So the name is withdrawn there too, as it is on a stream that grew one commit at a time.
"""

from collections.abc import Collection

from pygit2 import Oid

from hub.home import Home


class Due:
    """On disk, since a relay that starts again does not look at the commits behind it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._names: dict[str, list[str]] = home.load("withdrawals").get("due", {})
        self._is_saved = bool(self._names)

    def add(self, commits: Collection[Oid], name: str) -> None:
        if commits:
            for commit in map(str, commits):
                self._names[commit] = sorted({*self._names.get(commit, ()), name})
            self._save()

    def pop(self, commit: Oid) -> list[str]:
        return self._names.pop(str(commit), [])

    def clear(self) -> None:
        if self._is_saved:
            self._names = {}
            self._save()

    def _save(self) -> None:
        self._home.save("withdrawals", {"due": self._names})
        self._is_saved = bool(self._names)
