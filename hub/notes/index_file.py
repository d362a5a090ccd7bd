"""The generated `index.md`, in PACK's format, and the order of files that it records."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime

from hub.notes import frontmatter, paths
from hub.notes.note import timestamp

FULL_TABLE_LIMIT = 300
"""Past this many notes the file is a summary, so that a write's cost does not grow with the store."""
SUMMARY_FOLDERS = 50

TITLE = "# Memory Index"
_FIRST_FOLDERS = {"context": 0, "projects": 1, "profiles": 2, "contacts": 3}


def is_generated(text: str) -> bool:
    fields = frontmatter.read(text)
    return "file_count" in fields and ("version" in fields or "sync_order" in fields)


def ordered(files: Collection[str], chosen: Sequence[str]) -> list[str]:
    """Files in the chosen order and then alphabetically; with no choice, PACK's usual folders first."""
    if not chosen:
        return sorted(files, key=lambda path: (_FIRST_FOLDERS.get(paths.top_folder(path), 4), path))
    first = dict.fromkeys(path for path in chosen if path in files)
    return [*first, *sorted(path for path in files if path not in first)]


def chosen_order(text: str) -> list[str]:
    """The `sync_order` of an index, or nothing when it is just the default order of all files."""
    fields = frontmatter.read(text)
    order = fields.get("sync_order")
    if not isinstance(order, list) or (
        fields.get("file_count") == str(len(order)) and order == ordered(order, ())
    ):
        return []
    if len(order) > FULL_TABLE_LIMIT:
        # PACK lists every file. An alphabetical tail says nothing that leaving it out does not.
        while len(order) > 1 and order[-2] < order[-1]:
            order.pop()
    return order


def row(name: str, topic: str, tags: Iterable[str], updated: str | None) -> str:
    cells = (name, topic, ", ".join(tags), updated or "unknown")
    return "| " + " | ".join(" ".join(cell.split("\n")).replace("|", "\\|") for cell in cells) + " |"


def heading(folder: str) -> str:
    return f"\n## {folder or '.'}/\n\n| File | Topic | Tags | Updated |\n|------|-------|------|---------|"


def full(rows: Mapping[str, Mapping[str, str]], order: Sequence[str]) -> str:
    """The index of a small store, from each top folder's rows by path."""
    lines = []
    for folder, files in sorted(rows.items()):
        lines += [heading(folder), *(files[path] for path in sorted(files))]
    return _document(sum(map(len, rows.values())), order, lines)


def summary(counts: Mapping[str, int], order: Sequence[str]) -> str:
    shown = sorted(sorted(counts, key=lambda folder: (-counts[folder], folder))[:SUMMARY_FOLDERS])
    lines = [
        "\nToo many notes for a table: use `memory_list` or `memstream list`.\n\n| Folder | Files |\n|---|---|"
    ]
    lines += [f"| {(folder or '.').replace('|', '&#124;')}/ | {counts[folder]} |" for folder in shown]
    if len(counts) > len(shown):
        lines.append(f"\nAnd {len(counts) - len(shown)} smaller folders.")
    return _document(sum(counts.values()), order, lines)


def _listed(path: str) -> str:
    """Bare, as PACK reads it, unless it would then read back as something else."""
    return json.dumps(path, ensure_ascii=False) if path[0] in "#\"'" or path[0].isspace() else path


def _document(count: int, order: Sequence[str], lines: list[str]) -> str:
    listed = "".join(f"\n  - {_listed(path)}" for path in order) or " []"
    head = (
        f"version: 2\nfile_count: {count}\nlast_updated: {timestamp(datetime.now(UTC))}\nsync_order:{listed}"
    )
    return "\n".join([f"---\n{head}\n---\n{TITLE}", *lines, ""])
