"""Talking to the git remote, and saying in plain words why it refused."""

import base64
import re
import tempfile
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from pygit2 import Oid

from hub.errors import RemoteError
from hub.store import git
from hub.store.address import Address
from hub.store.repository import Store

TOKEN = "MEMSTREAM_GIT_TOKEN"
USER = "MEMSTREAM_GIT_USER"
_TIMEOUT = 600


class Unreachable(RemoteError):
    """It will pass without anyone's help."""


class RemoteMoved(RemoteError):
    """Someone else pushed first."""


_REFUSALS = (
    (
        r"push protection|cannot contain secrets|secret scanning|secret detect",
        "The remote's push protection found a secret in an unpushed commit.",
        "Take it out of the note, then run `memstream repair`.",
    ),
    (
        r"GH001|exceeds .*size limit|large files detected",
        "The remote refused an unpushed commit because a file in it is too large.",
        "Delete that file with git, then run `memstream repair`.",
    ),
    (
        r"GH006|GH013|protected branch|rule violations|not allowed to push",
        "The remote's branch is protected.",
        "Allow direct pushes to it, or use another: `memstream init --remote {url} --branch memory`.",
    ),
    (
        r"hook declined|\[remote rejected\]",
        "The remote refused the push.",
        "Mend what it names; if that is in an unpushed commit, run `memstream repair` afterwards.",
    ),
    (
        r"permission denied \(|host key verification",
        "SSH could not sign in to the remote.",
        "Make `git ls-remote {url}` work without a prompt, then run `memstream sync`.",
    ),
    (
        r"authentication failed|could not read (username|password)|error: 40[13]"
        r"|access .*(not granted|denied)|permission to",
        "The remote refused the credentials: the token is missing, has expired or may not write.",
        f"Put one with read and write access to its contents in {{env}} as {TOKEN}, then run `memstream sync`.",
    ),
    (
        r"repository .*not found|does not appear to be a git repository",
        "The remote repository does not exist, or these credentials cannot see it.",
        f"Check {{url}}, and {TOKEN} in {{env}}.",
    ),
)


def token_for(url: str, variables: dict[str, str]) -> str | None:
    """GITHUB_TOKEN is often set for other programs, so it never goes to another host."""
    address = Address.parse(url)
    may_have_github_token = address.on_github or address.on_this_machine
    return variables.get(TOKEN) or (variables.get("GITHUB_TOKEN") if may_have_github_token else None) or None


class Remote:
    def __init__(self, store: Store, url: str, variables: dict[str, str]) -> None:
        self._store = store
        self.url = url
        self._token = token_for(url, variables)
        self._basic = base64.b64encode(
            f"{variables.get(USER) or 'x-access-token'}:{self._token}".encode()
        ).decode()

    @cached_property
    def _environment(self) -> dict[str, str]:
        """Settings travel in the environment, which keeps the token off the disk and the command line."""
        settings = {
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "30",
            "gc.auto": "0",
            "maintenance.auto": "false",
        }
        if self._token:
            actual = urlsplit(
                git.run(self._store.work.root, "ls-remote", "--get-url", self.url).stdout.strip()
            )
            if actual.scheme in ("http", "https"):
                settings[f"http.{actual.scheme}://{actual.netloc}/.extraHeader"] = (
                    f"Authorization: Basic {self._basic}"
                )
        environment = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment

    def _git(self, *arguments: str) -> str:
        result = git.run(self._store.work.root, *arguments, environment=self._environment, timeout=_TIMEOUT)
        if result.returncode:
            raise self._explain(result.stderr + result.stdout)
        return result.stdout

    def _explain(self, output: str) -> RemoteError:
        if self._token:
            output = output.replace(self._basic, "…").replace(self._token, "…")
        if re.search(
            r"stale info|fetch first|non-fast-forward|cannot lock ref|failed to update ref|incorrect old value",
            output,
        ):
            return RemoteMoved("The remote keeps changing.", "It is tried again by itself.")
        lines = [
            line.removeprefix("remote:").strip(" \t-—")
            for line in output.splitlines()
            if line.startswith("remote:")
        ]
        said = "; ".join(line for line in lines if line)[:400] or output.strip().partition("\n")[0][:200]
        said = said.encode(errors="replace").decode()
        for pattern, cause, fix in _REFUSALS:
            if re.search(pattern, output, re.IGNORECASE):
                return RemoteError(
                    f"{cause} (git: {said})", fix.format(url=self.url, env=self._store.home.env)
                )
        return Unreachable(
            f"The remote cannot be reached. (git: {said})", "It catches up by itself when it can."
        )

    def default_branch(self) -> str | None:
        listing = self._git("ls-remote", "--symref", self.url, "HEAD", "refs/heads/*")
        if head := re.search(r"^ref: refs/heads/(\S+)\tHEAD", listing, re.MULTILINE):
            return head[1]
        if branches := re.findall(r"\trefs/heads/(\S+)", listing):
            return str(min(branches, key=lambda name: name not in ("main", "master")))
        with tempfile.TemporaryDirectory() as folder:  # Only a clone is told an empty repository's branch.
            self._git("-c", "init.defaultBranch=main", "clone", "--quiet", "--bare", self.url, folder)
            return git.run(Path(folder), "symbolic-ref", "--short", "HEAD").stdout.strip() or None

    def fetch(self, branch: str) -> Oid | None:
        """The remote branch's tip, or None when it has no such branch."""
        tracking = f"refs/remotes/origin/{branch}"
        self._store.clear_stale_lock(tracking)
        try:
            self._git(
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                self.url,
                f"+refs/heads/{branch}:{tracking}",
            )
        except Unreachable as error:
            if "couldn't find remote ref" in error.cause:
                return None
            raise
        return self._store.ref(tracking)

    def push(self, commit: Oid, branch: str, expected: Oid | None) -> None:
        """Fast-forward the branch, but only from where we last saw it.

        The lease never forces anything, since `commit` descends from `expected`. It stops a plain
        push from restoring commits that someone has just removed from the end of the branch.
        """
        assert expected is None or self._store.descends(commit, expected)
        self.swap(f"refs/heads/{branch}", commit, expected)
        self._store.set_ref(f"refs/remotes/origin/{branch}", commit)

    def check_push(self) -> None:
        """Raises unless these credentials may write. Nothing is sent."""
        self._git("push", "--dry-run", "--no-verify", self.url, f"{self._store.head()}:refs/memstream/check")

    def swap(self, ref: str, commit: Oid, expected: Oid | None) -> None:
        """Set a ref on the remote if it is still at `expected`; otherwise raise RemoteMoved."""
        lease = f"--force-with-lease={ref}:{expected or ''}"
        self._git("push", "--porcelain", "--no-verify", lease, self.url, f"{commit}:{ref}")
