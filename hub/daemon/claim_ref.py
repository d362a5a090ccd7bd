"""The side ref on the remote that says which machine delivers each sink.

It is one commit with no parent and one file. A sink appears there as a digest, and its place as a commit id.
"""

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pygit2 import Oid

from hub.errors import RemoteError
from hub.store.remote import Remote
from hub.store.repository import Author, Store

REF = "refs/memstream/claims"
FORMAT = 1
_FILE = "claims.json"


class Claim(BaseModel):
    model_config = ConfigDict(frozen=True)

    holder: str
    """The id of a broker. Runners that share one need no claim between them: they have the lease."""
    host: str = Field(pattern=r"^[\w.-]{0,64}$")
    commit: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")
    """The last commit that is delivered in full."""
    time: float = 0
    term: int = 0
    """How often the holder has changed."""
    beat: int = 0
    """Raised to show life while the place cannot move."""
    paused: bool = False
    released: bool = False
    """The holder no longer has this sink."""


class _Document(BaseModel):
    format: int
    sinks: dict[str, Claim]


def last_seen(store: Store) -> dict[str, Claim]:
    commit = store.ref(REF)
    return _read(store, commit) if commit else {}


def _read(store: Store, commit: Oid) -> dict[str, Claim]:
    entry = store.entry(commit, _FILE)
    try:
        document = _Document.model_validate_json(store.data(entry) if entry else b"")
    except ValidationError:
        document = None
    if not document or document.format > FORMAT:
        raise RemoteError(
            f"{REF} on the remote is damaged, or was written by a newer memstream.",
            f"Upgrade memstream here, or run `git push origin :{REF}` in {store.home.clone}.",
        )
    return document.sinks


class ClaimRef(Remote):
    def look(self) -> tuple[Oid | None, dict[str, Claim], Oid | None]:
        """The ref's commit and claims, and the branch's tip at the same moment."""
        store, branch = self._store, f"refs/heads/{self._store.branch}"
        lines = (line.split("\t") for line in self._git("ls-remote", self.url, REF, branch).splitlines())
        refs = {name: Oid(hex=commit) for commit, name in lines}
        if (commit := refs.get(REF)) is None:
            return None, {}, refs.get(branch)
        if not store.has(commit):
            self._git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", self.url, REF)
            if not store.has(commit):  # It moved in between.
                return self.look()
        claims = _read(store, commit)
        if commit != store.ref(REF):
            store.set_ref(REF, commit)
        return commit, claims, refs.get(branch)

    def replace(self, expected: Oid | None, claims: dict[str, Claim]) -> Oid:
        """Raises RemoteMoved unless the ref is still at `expected`."""
        store, text = self._store, _Document(format=FORMAT, sinks=claims).model_dump_json(indent=1)
        commit = store.write_commit(
            None, {_FILE: store.blob(text.encode())}, "Claims", Author("memstream", "cli")
        )
        self.swap(REF, commit, expected)
        store.set_ref(REF, commit)
        return commit
