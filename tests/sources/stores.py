"""Small Pathmark stores, and importing without a process."""

import json
from contextlib import closing

from hub.importer.importer import Importer
from hub.importer.registry import build_source

DAY = "2026-07-01T09:00:00.000Z"


def line(id, text, **fields):
    row = {
        "id": id,
        "kind": "memory",
        "text": text,
        "tags": [],
        "source": "mcp",
        "createdAt": DAY,
        "updatedAt": DAY,
    }
    return json.dumps(row | fields)


def write_store(folder, *lines):
    """As Pathmark does: a new file, renamed into place."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / ".memory.tmp"
    draft.write_text("".join(f"{text}\n" for text in lines))
    return draft.replace(folder / "memory.jsonl")


def importer(memory, kind, *, dry_run=False, **settings):
    return Importer(
        memory, build_source(memory.home, {"type": kind, **settings}), kind, kind, dry_run=dry_run
    )


def run_import(memory, kind, **settings):
    job = importer(memory, kind, **settings)
    with closing(job.source):
        return job.run()


def counts(summary):
    return {name: count for name, count in summary.counts().items() if count}


def by_id(memory):
    return {note.field("origin_id"): note for note in memory.notes()}
