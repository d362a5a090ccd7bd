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
        self._names = {
            commit: set(names) for commit, names in home.load("withdrawals").get("due", {}).items()
        }
        self._is_saved = True

    def at(self, commit: Oid) -> list[str]:
        return sorted(self._names.get(str(commit), ()))

    def add(self, commits: Collection[Oid], name: str) -> None:
        for commit in commits:
            self._names.setdefault(str(commit), set()).add(name)
            self._is_saved = False

    def discard(self, commit: Oid) -> None:
        self._is_saved &= not self._names.pop(str(commit), None)

    def clear(self) -> None:
        self._is_saved &= not self._names
        self._names = {}

    def save(self) -> None:
        if not self._is_saved:
            self._home.save(
                "withdrawals", {"due": {commit: list(names) for commit, names in self._names.items()}}
            )
            self._is_saved = True
