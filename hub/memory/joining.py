"""Giving a store a remote, at the start or later."""

import os
import re
import subprocess
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import pygit2

from hub.config import read_env_file, save_variable, variables
from hub.errors import InvalidInput
from hub.home import Home
from hub.memory.replica import Replica
from hub.notes import paths
from hub.store import github, maintenance
from hub.store.address import Address
from hub.store.remote import TOKEN, USER, Remote, token_for
from hub.store.repository import FINAL_REF, Author, Store


def join(
    home: Home,
    url: str,
    *,
    branch: str | None = None,
    token: str | None = None,
    allow_public: bool = False,
    assume_private: bool = False,
) -> list[str]:
    """Merge with the remote and push. Until it has answered, nothing changes. Returns what the user should know."""
    url, credentials = _split_credentials(url)
    if token:
        credentials.setdefault(TOKEN, token)
    # Someone who runs this with a token in the environment means that one, not an older one on file.
    if fresh := token_for(url, dict(os.environ)):
        credentials.setdefault(TOKEN, fresh)
    replica = Replica(home)
    store, address = replica.store, _real_address(url)
    known = variables(home)
    changes_host = (
        bool(store.remote_url) and Address.parse(store.remote_url or "").host != Address.parse(url).host
    )
    if changes_host:  # The old host's token must not go to the new one.
        credentials = {TOKEN: "", USER: ""} | credentials
    known |= credentials
    if url.startswith("http://") and token_for(url, known) and not address.on_this_machine:
        raise InvalidInput("Over http:// the token would travel unencrypted.", "Use https:// or SSH.")
    if address.on_github:
        github.require_private(
            address,
            token_for("https://github.com", known),
            known,
            allow_public=allow_public,
            assume_private=assume_private,
        )
    remote = Remote(store, url, known)
    default = remote.default_branch()
    branch = branch or (store.branch if url == store.remote_url else default) or store.branch
    if not pygit2.reference_is_valid_name(f"refs/heads/{branch}") or branch.startswith("-"):
        raise InvalidInput(f"{branch!r} is not a branch name.", "Choose another, such as memory.")
    with replica.alone():
        tip = remote.fetch(branch)
        for name, value in credentials.items():
            if value != read_env_file(home.env).get(name, ""):
                save_variable(home, name, value)
        with store.lock():
            if tip is None or (url, branch) != (store.remote_url, store.branch):
                _point_at(store, url, branch)
        home.save("remote", {})
        replica.integrate(tip, {})
        with store.lock():
            if not store.setting(
                "memstream.store"
            ):  # No stream yet: for feeds, "now" is after the remote's past.
                home.save("starts", {})
                replica.committer.fix_starting_points()
            head = store.head()
            moved = replica.committer.rescue_index(head, store.entry(head, paths.INDEX), {})
            if moved:
                replica.committer.commit(
                    {}, "Make room for the generated index.md", Author("memstream", "cli")
                )
    replica.sync(fetch=False, push=True)
    maintenance.start(home.clone)
    return [f"The repository's own index.md is now {path}, because index.md is generated." for path in moved]


def _split_credentials(url: str) -> tuple[str, dict[str, str]]:
    """A URL that is safe to keep, and the credentials that were in it."""
    url = url.strip()
    if not url or url.startswith("-") or re.match(r"\w+::", url) or not url.isprintable():
        raise InvalidInput(
            "That is not a git URL.",
            "Use one like https://github.com/OWNER/NAME or git@github.com:OWNER/NAME.",
        )
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return os.path.abspath(url) if os.path.exists(url) else url, {}
    clean = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    user = unquote(parts.username or "")
    if parts.password:
        return clean, {USER: user, TOKEN: unquote(parts.password)}
    return clean, {TOKEN: user} if len(user) >= 20 else {}  # GitHub takes a token in place of the user name.


def _real_address(url: str) -> Address:
    """An SSH host may be the user's own alias for GitHub."""
    address = Address.parse(url)
    if (
        address.host
        and not address.on_github
        and not url.startswith("http")
        and not address.host.startswith("-")
    ):
        with suppress(OSError, subprocess.SubprocessError):
            settings = subprocess.run(
                ["ssh", "-G", address.host], capture_output=True, text=True, timeout=5
            ).stdout
            if host := re.search(r"^hostname (\S+)", settings, re.MULTILINE):
                return Address.parse(f"{host[1]}:{address.path}")
    return address


def _point_at(store: Store, url: str, branch: str) -> None:
    if interruption := store.interruption():
        raise interruption
    config = store.repo.config
    # Until our notes are on the remote, its tip would look to the sinks as if they had been deleted.
    store.joining.touch()
    with suppress(KeyError):
        store.repo.references.delete(FINAL_REF)
    if branch != store.branch:
        old = f"refs/heads/{store.branch}"
        store.set_ref(f"refs/heads/{branch}", store.head())
        store.repo.set_head(f"refs/heads/{branch}")
        store.branch = config["memstream.branch"] = branch
        store.repo.references.delete(old)
    config["memstream.remote"] = config["remote.origin.url"] = url
    config["remote.origin.fetch"] = "+refs/heads/*:refs/remotes/origin/*"
    config[f"branch.{branch}.remote"] = "origin"
    config[f"branch.{branch}.merge"] = f"refs/heads/{branch}"
