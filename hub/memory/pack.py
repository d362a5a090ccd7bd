"""Taking over from PACK: its settings, its single-file layout, and its checks."""

import json
import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from hub.config import Table, load_config, read_env_file, save_table, save_variable
from hub.errors import ConfigError, InvalidInput, NotFound
from hub.home import Home
from hub.memory.service import Memory
from hub.notes import frontmatter, index_file, paths
from hub.notes.note import Note, today
from hub.notes.outline import outline
from hub.store.repository import Author, Store

SETTINGS_FILE = "~/.pack.env"


def hint(home: Home) -> str:
    """Finding PACK's settings changes nothing: trying memstream must not touch anyone's real targets."""
    if os.path.exists(os.path.expanduser(SETTINGS_FILE)) and not Store(home).remote_url:
        return f"\nFound {SETTINGS_FILE}. To take over from PACK, run `memstream init --from-pack`."
    return ""


class PackSettings:
    def __init__(self, file: str) -> None:
        path = Path(file).expanduser()
        if file != SETTINGS_FILE and not path.exists():
            raise ConfigError(f"{path} does not exist.", "Give the path of PACK's settings file.")
        self._source = f"{path} or the environment"
        merged = {**os.environ, **read_env_file(path)}
        self._values = {name: value.strip() for name, value in merged.items() if value.strip()}
        self.token = self._values.get("GITHUB_TOKEN")
        self._secrets: dict[str, str] = {}
        self.sinks = self._sinks()

    def _need(self, name: str) -> str:
        if name not in self._values:
            raise ConfigError(f"{name} is not set in {self._source}.", "Add it there, as PACK needs it too.")
        return self._values[name]

    def _secret(self, name: str) -> str:
        self._secrets[name] = self._need(name)
        return f"${{{name}}}"

    @property
    def remote(self) -> str:
        return f"https://github.com/{self._need('GITHUB_OWNER')}/{self._need('GITHUB_REPO')}.git"

    def _sinks(self) -> dict[str, Table]:
        """PACK already overwrites these targets, so there is nobody's own content to protect."""
        values = self._values
        sinks: dict[str, Table] = {}
        if "NOTION_SYNC_PAGE_ID" in values:
            sinks["notion"] = {
                "type": "notion",
                "token": self._secret("NOTION_TOKEN"),
                "page": values["NOTION_SYNC_PAGE_ID"],
                "mode": "multi" if values.get("NOTION_SYNC_MODE", "").lower() == "multi" else "single",
                "overwrite": values["NOTION_SYNC_PAGE_ID"],
            }
        if "GOOGLE_DOC_ID" in values:
            sinks["google-docs"] = {
                "type": "google-docs",
                "document": values["GOOGLE_DOC_ID"],
                "client_id": self._need("GOOGLE_CLIENT_ID"),
                "client_secret": self._secret("GOOGLE_CLIENT_SECRET"),
                "refresh_token": self._secret("GOOGLE_REFRESH_TOKEN"),
                "overwrite": values["GOOGLE_DOC_ID"],
            }
        if "PACK_WEBHOOK_URL" in values:
            version = 1 if values.get("PACK_WEBHOOK_VERSION") == "1" else 2
            sinks["webhook"] = {
                "type": "webhook",
                "url": self._secret("PACK_WEBHOOK_URL"),
                "version": version,
            }
        return sinks

    def adopt(self, store: Store) -> list[str]:
        """Write the sinks, once the repository is here. One that is configured already is left alone."""
        home = store.home
        existing, notes = load_config(home).sinks, []
        for name, value in self._secrets.items():
            save_variable(home, name, value)
        if self._values.get("MCP_SSE_PORT", "3005") != "3005":
            save_variable(home, "MEMSTREAM_PORT", self._values["MCP_SSE_PORT"])
        for name, table in self.sinks.items():
            if name not in existing:
                save_table(
                    home,
                    "sinks",
                    name,
                    table | (_notion_pages(store) if table.get("mode") == "multi" else {}),
                )
                notes.append(f"Added the sink {name}.")
        single = self._values.get("GITHUB_MEMORY_PATH", "MEMORY.md")
        if store.entry(store.head(), single):
            notes.append(f"To split {single} into notes, run `memstream migrate {single}`.")
        return notes


def _notion_pages(store: Store) -> Table:
    """PACK's map of pages. Without it, the sink makes new ones and leaves PACK's alone."""
    entry = store.entry(store.head(), ".notion-pages.json")
    try:
        stored = json.loads(store.data(entry)) if entry else {}
        found = {
            "pack_export_page": stored.get("full_export_page_id"),
            "pack_pages": dict(stored.get("pages", {})),
        }
    except (ValueError, TypeError, AttributeError):
        return {}
    return {key: value for key, value in found.items() if value}


def migrate(memory: Memory, source: str, *, dry_run: bool, author: Author) -> list[str]:
    """Split a single-file memory at its `## ` headings, and keep the original under legacy/."""
    with memory.transaction() as transaction:
        original = transaction.read(source)
        if original is None:
            raise NotFound(f"There is no {source} to migrate.", "This memory already has a file per topic.")
        lines, headings = outline(original.body)
        cuts = [
            heading
            for heading in headings
            if heading.level == 2 and lines[heading.start].lstrip().startswith("#")
        ]
        sections = [("general", "".join(lines[: cuts[0].start if cuts else None]))]
        ends = [*(cut.start for cut in cuts[1:]), len(lines)]
        sections += [
            (cut.title or "untitled", "".join(lines[cut.end : end]))
            for cut, end in zip(cuts, ends, strict=False)
        ]
        created = []
        for number, (title, text) in enumerate(sections):
            if number or text.strip():
                stem = "context/" + ("-".join(re.findall(r"\w+", title.lower()))[:60] or "untitled")
                path = next(name for name in paths.numbered(stem) if not transaction.read(name))
                fields = {
                    "topic": title,
                    "tags": original.tags,
                    "created": original.field("created") or today(),
                    **{key: original.fields.get(key) for key in ("project", "type", "ttl", "pinned")},
                    "updated": today(),
                    "sync": not original.private,
                }
                transaction.put(path, frontmatter.compose(fields, text.strip("\r\n") + "\n"))
                created.append(path)
        transaction.retire(source)
        if not dry_run:
            transaction.commit(f"Split the memory into {len(created)} notes", author)
    return created


@dataclass(frozen=True)
class Finding:
    level: str
    path: str
    message: str


def validate(memory: Memory) -> list[Finding]:
    problems = memory.absorb() + memory.index.odd_files()
    findings = [
        Finding("error", problem["where"], f"{problem['cause']} {problem['fix']}") for problem in problems
    ]
    notes = memory.notes()
    for note in notes:
        findings += [Finding("error", note.path, message) for message in _faults(note)]
        if note.expires and note.expires.isoformat() < today():
            findings.append(
                Finding("warning", note.path, f"It expired on {note.expires}; see `memstream prune`.")
            )
    head = memory.store.head()
    index = frontmatter.read(memory.store.index_text(head))
    count = memory.committer.catalog.count(head)
    is_listed = count > index_file.FULL_TABLE_LIMIT or {note.path for note in notes} <= set(
        index.get("sync_order") or ()
    )
    if index.get("file_count") != str(count) or not is_listed:
        findings.append(
            Finding("warning", paths.INDEX, "It does not match the notes; the next write renews it.")
        )
    return findings


def _faults(note: Note) -> list[str]:
    faults = [f"`{key}` is missing." for key in ("topic", "created", "updated") if not note.field(key)]
    for key in ("created", "updated"):
        try:
            date.fromisoformat((note.field(key) or today())[:10])
        except ValueError:
            faults.append(f"`{key}` is not a date like 2027-01-31.")
    if isinstance(note.fields.get("tags"), str):
        faults.append("`tags` is not a list like [a, b].")
    if "sync" in note.fields and (note.field("sync") or "").lower() not in ("true", "false"):
        faults.append(
            f"`sync` is neither true nor false; the note counts as {'private' if note.private else 'synced'}."
        )
    if note.field("ttl") and not note.expires:
        faults.append("`ttl` is neither a date nor days like 90d.")
    try:
        frontmatter.refuse_alias_bomb(note.content)
    except InvalidInput as error:
        faults.append(error.cause)
    return faults
