"""Compares every target with git. It uses none of memstream's code: only the `git` program and what targets hold."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass

TOKEN = re.compile(r"(?:pub|sec)0[A-Za-z0-9]+")
SECRET = re.compile(rb"sec0[a-z]+[0-9A-Z][A-Za-z0-9]*0[a-z]+\d+")


def tokens(text):
    return frozenset(TOKEN.findall(text or ""))


@dataclass(frozen=True)
class Version:
    commit: str
    path: str
    content: str | None

    @property
    def private(self):
        return "\nsync: false\n" in (self.content or "").partition("\n---\n")[0] + "\n"

    @property
    def note(self):
        """What the versions of a note have in common, wherever it was moved."""
        return re.sub(r"^(?:moved|agent\w+)/(\w+)(?:-\d+)?\.md$", r"\1", self.path)


def read_history(repository):
    """Every version of every note, oldest first."""
    git = ["git", "-C", repository]
    log = ["log", "--first-parent", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--format=%H"]
    versions, commit = [], None
    with subprocess.Popen(
        [*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as blobs:
        for row in filter(None, subprocess.check_output([*git, *log], text=True).split("\n")):
            facts, _, path = row.partition("\t")
            commit = commit if path else row
            if path.endswith(".md") and path != "index.md":
                content = None
                if not facts.endswith("D"):
                    blobs.stdin.write(facts.split()[3].encode() + b"\n")
                    blobs.stdin.flush()
                    content = blobs.stdout.read(int(blobs.stdout.readline().split()[2]) + 1)[:-1].decode()
                versions.append(Version(commit, path, content))
    return versions


class Checker:
    def __init__(self, repository):
        self.findings = []
        self.history = read_history(repository)
        self.files = {version.path: version for version in self.history}
        self.synced = {path: v.content for path, v in self.files.items() if v.content and not v.private}
        last_private = {version.note: at for at, version in enumerate(self.history) if version.private}
        public = [(at, v) for at, v in enumerate(self.history) if v.content and not v.private]
        self.owed = [version for at, version in public if at > last_private.get(version.note, -1)]
        """The versions that every feed and archive must get."""
        self.allowed = frozenset().union(*(tokens(version.content) for version in self.owed))
        self._position = {(version.commit, version.path): at for at, version in enumerate(self.history)}

    def expect_none(self, finding, cases):
        if cases := sorted(map(str, cases)):
            self.findings.append(f"{finding}: {len(cases)}, such as {cases[:3]}")

    def writer(self, writer):
        stored = frozenset().union(*(tokens(version.content) for version in self.history))
        self.expect_none(f"{writer.name}: acknowledged but not in git", set(writer.acknowledged) - stored)
        ends = {path: tokens(version.content) for path, version in self.files.items()}
        wrong = (path for path, token in writer.expected.items() if ends.get(path, set()) != {token} - {None})
        self.expect_none(f"{writer.name}: the last write was undone", wrong)

    def no_secrets(self, name, data):
        """For what cannot be recalled: text that was private from the start."""
        self.expect_none(f"{name}: private text", set(SECRET.findall(data)))

    def nothing_withdrawn(self, name, text):
        self.expect_none(f"{name}: private text", tokens(text) - self.allowed)

    def feed(self, name, requests):
        accepted = [request.json for request in requests if request.status == 200]
        keys = [(payload["commit"], payload["path"]) for payload in accepted]
        # A version that the receiver refused is not sent again once a later one has arrived.
        refused = {(r.json["commit"], r.json["path"]) for r in requests if r.status in (400, 413)}
        self.expect_none(f"{name}: lost", {(v.commit, v.path) for v in self.owed} - set(keys) - refused)
        ids, firsts = defaultdict(set), defaultdict(list)
        for key, payload in zip(keys, accepted, strict=True):
            if key not in ids and payload["content"]:
                firsts[payload["path"]].append(self._position.get(key, -1))
            ids[key].add(payload["id"])
        self.expect_none(f"{name}: a repeat with a new id", (key for key in ids if len(ids[key]) > 1))
        self.expect_none(f"{name}: out of order", (path for path, at in firsts.items() if at != sorted(at)))
        self._as_in_git(name, accepted)
        last = {payload["path"]: payload["content"] for payload in accepted}
        self._same(name, {path: content for path, content in last.items() if content}, self.synced)
        self.no_secrets(name, b"".join(request.body for request in requests))

    def events(self, name, payloads):
        """The stream or the archive."""
        events = [event for event in map(json.loads, payloads) if event.get("event") == "memory_update"]
        held = {(event["commit"], event["path"]) for event in events}
        self.expect_none(f"{name}: lost", {(version.commit, version.path) for version in self.owed} - held)
        self._as_in_git(name, events)
        self.nothing_withdrawn(name, "\n".join(payloads))
        return events

    def stream(self, payloads):
        last = {event["path"]: event["content"] for event in self.events("stream", payloads)}
        self._same("stream", {path: content for path, content in last.items() if content}, self.synced)

    def _as_in_git(self, name, events):
        def in_git(event):
            at = self._position.get((event["commit"], event["path"]))
            return at is not None and self.history[at].content == event["content"]

        self.expect_none(
            f"{name}: not as in git", (e["path"] for e in events if e["content"] and not in_git(e))
        )

    def _same(self, name, found, wanted):
        self.expect_none(
            f"{name}: differs in the end", (p for p in found | wanted if found.get(p) != wanted.get(p))
        )

    def document(self, name, text):
        """A mirror that holds the whole memory as one text."""
        self._same(
            name, Counter(TOKEN.findall(text)), Counter(TOKEN.findall("\n".join(self.synced.values())))
        )

    def pages(self, name, texts):
        """A mirror with one page for each note."""
        found, wanted = (Counter(filter(None, map(tokens, side))) for side in (texts, self.synced.values()))
        self._same(name, found, wanted)

    def chat(self, name, messages, last_path):
        """Digests name only some of their notes, so not every change can be looked for."""
        named = set(re.findall(r"\b(?:agent\w+|moved|hand|shared)/[\w.-]+\.md", "\n".join(messages)))
        self.expect_none(
            f"{name}: a private path", named - {v.path for v in self.history if v.content and not v.private}
        )
        self.expect_none(f"{name}: lost", [last_path] * (last_path not in "".join(messages[-1:])))
        self.no_secrets(name, "\n".join(messages).encode())
