"""What a remote's URL says: who hosts it, what it is called, and where its commits can be seen."""

import hashlib
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from hub.store.repository import Store

_SCP_FORM = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.*)")


@dataclass(frozen=True)
class Address:
    host: str
    path: str

    @classmethod
    def parse(cls, url: str) -> "Address":
        if scp := _SCP_FORM.fullmatch(url):
            host, path = scp[1], scp[2]
        else:
            parts = urlsplit(url)
            host, path = parts.hostname or "", parts.path
        host = host.lower().rstrip(".")
        host = "github.com" if host in ("www.github.com", "ssh.github.com") else host
        return cls(host, path.strip("/").removesuffix(".git"))

    @property
    def on_github(self) -> bool:
        return self.host == "github.com"

    @property
    def on_this_machine(self) -> bool:
        return self.host in ("", "localhost", "127.0.0.1", "::1")

    @property
    def repo(self) -> str:
        """`owner/name`."""
        return "/".join(self.path.split("/")[-2:])

    def commit_url(self, commit: object) -> str | None:
        return f"https://github.com/{self.repo}/commit/{commit}" if self.on_github else None


def address_of(store: Store) -> Address | None:
    url = store.remote_url
    return Address.parse(url) if url else None


def store_id(store: Store) -> str:
    """The store's name on the broker, fixed at first use. Clones of one remote agree on it."""
    with store.lock():
        if not (name := store.setting("memstream.store")):
            address = address_of(store)
            seed = (
                f"{address.host}/{address.path}".lower() if address else f"{store.home.root} {store.head()}"
            )
            name = store.repo.config["memstream.store"] = hashlib.sha256(seed.encode()).hexdigest()[:12]
        return name
