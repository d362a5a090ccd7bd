"""The one way onto the branch: hand edits first, `index.md` included, the hub told afterwards."""

import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

import pygit2
from pygit2 import Oid

from hub import launcher
from hub.config import Config, config_version, load_config
from hub.errors import ConfigError, InvalidInput, Problem
from hub.memory.catalog import Catalog
from hub.memory.merge import make_private
from hub.notes import frontmatter, index_file, paths, secrets
from hub.notes.note import MAX_BYTES, decode, keep_private
from hub.store.repository import Author, Store
from hub.store.trees import Entry

BY_HAND = Author("editor", "hand-edit")
FORCE_PUSH_NOTICE_SECONDS = 7 * 86400
MASS_DELETION = 20
"""Losing more notes than this, and over half of all, looks like an accident."""


class Committer:
    def __init__(self, store: Store, *, starts_hub: bool = True) -> None:
        self.store = store
        self.catalog = Catalog(store)
        self.config_error: ConfigError | None = None
        self._config = Config()
        self._config_version: tuple[int, ...] | None = None
        self._order: tuple[bytes, list[str]] = (b"", [])
        self._hub_started = float("-inf" if starts_hub else "inf")

    @property
    def config(self) -> Config:
        """The current settings. A broken file must not fail a write, so the last good ones stay in force."""
        version = config_version(self.store.home)
        if version != self._config_version:
            try:
                self._config, self.config_error = load_config(self.store.home), None
                self.fix_starting_points()
            except ConfigError as error:
                self.config_error = error
            self._config_version = version
        return self._config

    def fix_starting_points(self) -> None:
        """A new feed starts "now". Note that commit before the next write, in case no hub runs yet."""
        sinks = load_config(self.store.home).sinks
        if not sinks:
            return
        with self.store.lock():
            starts = self.store.home.load("starts").get("sinks", {})
            now = self.store.commit_at(self.store.final() or self.store.head())
            new = {name: {"commit": str(now.id), "time": now.commit_time} for name in sinks}
            if new.keys() != starts.keys():
                self.store.home.save("starts", {"sinks": {name: starts.get(name, new[name]) for name in new}})

    def commit(
        self,
        entries: Mapping[str, Entry | None],
        message: str,
        author: Author,
        *,
        moves: Mapping[str, str] | None = None,
        keep: Collection[str] = (),
        leave: Collection[str] = (),
    ) -> Oid:
        """Called under the store's lock."""
        _ = self.config
        head = self.store.head()
        index = self._index_on_disk(head)
        if index != self._order[0]:
            text = index.decode(errors="replace")
            if not index_file.is_generated(text):
                entries = {**entries, **self.rescue_index(head, self.store.blob(index), entries)}
                text = self.store.index_text(head)
            order = index_file.chosen_order(text)
        else:
            order = self._order[1]
        order = [(moves or {}).get(path, path) for path in order]
        commit = self.catalog.commit(head, entries, order, message, author)
        self.store.advance(head, commit, keep=keep, leave=leave)
        self._order = (self._index_on_disk(commit), order)
        self.wake_hub()
        return commit

    def _index_on_disk(self, head: Oid) -> bytes:
        """`index.md` as the user may have edited it: with their `sync_order`, or as a note of their own."""
        with suppress(InvalidInput):
            if data := self.store.work.read(paths.INDEX):
                return data
        entry = self.store.entry(head, paths.INDEX)
        return self.store.data(entry) if entry and entry.is_file else b""

    def rescue_index(
        self, commit: Oid, index: Entry | None, taken: Collection[str]
    ) -> dict[str, Entry | None]:
        """A new path for an `index.md` that is someone's own note, before a generated one replaces it."""
        text = self.store.data(index).decode(errors="replace") if index and index.is_file else ""
        if not text.strip() or index_file.is_generated(text):
            return {}
        for path in paths.numbered("index-note"):
            if (there := self.store.entry(commit, path)) == index:
                break
            if not there and path not in taken and not (self.store.work.root / path).exists():
                return {path: index}
        return {}

    def remote_problems(self) -> list[Problem]:
        """What the last exchange with the remote found. Being offline is left to `status`."""
        state = self.store.home.load("remote")
        found = [state["problem"]] if state.get("blocked") else []
        if state.get("forced") and time.time() - state["forced_at"] < FORCE_PUSH_NOTICE_SECONDS:
            found.append(state["forced"])
        return found

    def wake_hub(self) -> None:
        """Tell the hub that there is work, and start one if there is anywhere to send it."""
        home = self.store.home
        if launcher.ring(home) or time.monotonic() - self._hub_started < 3:
            return
        if self.config.needs_hub or self.store.remote_url:
            self._hub_started = time.monotonic()
            with suppress(OSError):  # The commit stands; `status` shows that no hub runs.
                launcher.start(home)

    def is_edited(self, path: str, entry: Entry | None) -> bool:
        data = self.store.work.read(path)
        return (None if data is None else pygit2.hash(data)) != (entry and entry.id)

    def absorb(self, suspects: Iterable[str] | None = None) -> list[Problem]:
        """Commit the hand edits among these paths, or among all, and report those left as they are."""
        store = self.store
        with store.lock():
            if interruption := store.interruption():
                return [interruption.problem("store")]
            head = store.head()
            edits: dict[str, Entry | None] = {}
            problems: list[Problem] = []
            reordered = False
            is_complete = suspects is None
            suspects = store.work.suspects() if suspects is None else list(suspects)
            for path in suspects:
                if path == paths.INDEX:
                    reordered = self._index_is_edited(head)
                elif paths.is_note(path):
                    try:
                        edits |= self._hand_edit(path, store.entry(head, path))
                    except InvalidInput as error:
                        problems.append(error.problem(path))
                        self._follow_privacy(path)
                        head = store.head()
            gone = [path for path, entry in edits.items() if entry is None]
            if gone and not is_complete:
                return self.absorb()  # Only the whole picture tells a rename or an accident from a deletion.
            if problem := self._mass_deletion(head, gone, len(edits) - len(gone)):
                problems.append(problem)
                edits = {path: entry for path, entry in edits.items() if entry}
            if edits or reordered:
                verb = "Delete" if gone and len(edits) == len(gone) else "Update"
                subject = next(iter(edits), paths.INDEX) if len(edits) < 2 else f"{len(edits)} notes"
                self.commit(edits, f"{verb} {subject}", BY_HAND, keep=edits)
            elif paths.INDEX in suspects:
                self._restore_index(head)
            return problems

    def work_tree_is_whole(self) -> None:
        """Nothing is missing any more, so the next deletion is judged afresh."""
        if self.store.home.load("missing"):
            self.store.home.save("missing", {})

    def _restore_index(self, head: Oid) -> None:
        """Other edits of `index.md` mean nothing. A writer that was killed can leave one."""
        entry = self.store.entry(head, paths.INDEX)
        with suppress(InvalidInput):
            if entry and self.store.work.read(paths.INDEX) and self.is_edited(paths.INDEX, entry):
                self.store.work.write(paths.INDEX, self.store.data(entry), entry.mode, durable=False)

    def _index_is_edited(self, head: Oid) -> bool:
        text, committed = self._index_on_disk(head).decode(errors="replace"), self.store.index_text(head)
        if text == committed or not text.strip():
            return False
        return not index_file.is_generated(text) or index_file.chosen_order(text) != index_file.chosen_order(
            committed
        )

    def _hand_edit(self, path: str, entry: Entry | None) -> dict[str, Entry | None]:
        previous = self.store.note(path, entry)
        try:
            if not self.is_edited(path, entry):
                return {}
        except InvalidInput:
            if entry and previous is None:
                return {}  # Odd in git too; the search index reports those.
            raise
        data = self.store.work.read(path)
        if data is None:
            return {path: None}
        if entry is None and self.store.repo.path_is_ignored(path):
            raise InvalidInput(
                f"{path} is a file in the clone that git is told to ignore.",
                "Choose another path, or take it out of .gitignore.",
            )
        text = decode(path, data)
        frontmatter.refuse_alias_bomb(text)
        self._refuse_secrets(path, text)
        return {path: self.store.blob(keep_private(text, previous).encode())}

    def _follow_privacy(self, path: str) -> None:
        """An edit that cannot be committed still turns its note private."""
        store = self.store
        with suppress(InvalidInput):
            # Without its zero bytes, even UTF-16 shows that line.
            text = (store.work.read(path, MAX_BYTES) or b"").replace(b"\0", b"").decode(errors="ignore")
            note = store.note(path, store.entry(store.head(), path))
            if note and not note.private and frontmatter.sync_setting(text) is False:
                entry = store.blob(make_private(note.content).encode())
                self.commit({path: entry}, f"Update {path}", BY_HAND, leave=[path])

    def _refuse_secrets(self, path: str, text: str) -> None:
        if self.config.mask_secrets and (found := secrets.mask(text)[1]):
            raise InvalidInput(
                f"The hand edit of {path} holds a credential ({', '.join(sorted(set(found)))}), so it is not committed.",
                f"Take it out of {self.store.work.root / path}.",
            )

    def _mass_deletion(self, head: Oid, gone: list[str], written: int) -> Problem | None:
        if not gone:
            return None
        clone, home = self.store.work.root, self.store.home
        total, lost = self.catalog.count(head), len(gone) - written
        emptied = len(gone) == total and (lost > 1 or not (clone / paths.INDEX).exists())
        # Later writes make the loss a smaller share of the store, but no less of an accident.
        held = set(home.load("missing").get("paths", ()))
        if not held or len(held.intersection(gone)) < len(held) / 2:
            if not emptied and not (lost > MASS_DELETION and lost > total / 2):
                return None
            home.save("missing", {"paths": gone})
        return Problem(
            where="store",
            cause=f"{len(gone)} of {total} notes are missing from {clone}. They are still in memory.",
            fix=f"Bring them back with `git -C {clone} restore .`, or confirm with `git -C {clone} commit -a`.",
        )
