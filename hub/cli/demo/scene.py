"""The demo's home, and the agents that write to it."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from threading import Event, Thread

import pygit2

from hub import launcher
from hub.cli.demo import notes
from hub.cli.demo.receiver import Receiver
from hub.config import save_table
from hub.home import Home, write_private
from hub.memory import editing
from hub.memory.joining import join
from hub.memory.service import Memory
from hub.memory.transaction import Transaction, Written
from hub.store.repository import Author

_AGENTS = [Author(name, "agent") for name in ("claude-code", "codex", "cursor")]
_WRITES_PER_REFUSAL = 80


@contextmanager
def playing(home: Home) -> Iterator[Callable[[], None]]:
    """Fill the home. Call the result when its hub runs: an earlier write would start another."""
    stop = Event()
    with Memory(home) as memory, Receiver() as receiver:
        _furnish(memory, receiver.url)
        Thread(target=receiver.serve_forever, daemon=True).start()
        writer = Thread(target=_write, args=(memory, stop), daemon=True)
        try:
            yield writer.start
        finally:
            stop.set()
            if writer.is_alive():
                writer.join()
            receiver.shutdown()


def _furnish(memory: Memory, url: str) -> None:
    home = memory.home
    write_private(home.config, "[search]\nhybrid = false  # So that nothing is downloaded.\n")
    for path, text in notes.SAMPLES.items():
        memory.update(path, text, author=_AGENTS[0], message=f"Create {path}")
    remote, vault = home.root.with_name("demo-remote.git"), home.root.with_name("reading")
    pygit2.init_repository(remote, bare=True, initial_head=memory.store.branch)
    join(home, str(remote))
    vault.mkdir()
    for name, text in notes.IMPORTED.items():
        (vault / name).write_text(text, encoding="utf-8")
    save_table(home, "sources", "reading", {"type": "markdown", "path": str(vault)})
    for name, version in (("n8n", 2), ("crm", 2), ("digest", 1)):
        save_table(home, "sinks", name, {"type": "webhook", "url": f"{url}/{name}", "version": version})


def _add_line(transaction: Transaction, path: str, first: str, line: str) -> Written:
    """The visitor may have deleted the note, and a demo that is left running must not outgrow the limit."""
    note = transaction.read(path)
    if note is None or len(note.content) > 2000:
        transaction.put(path, first)
    return editing.append(transaction, path, f"- {line}.")


def _write(memory: Memory, stop: Event) -> None:
    for number in count():
        if number % _WRITES_PER_REFUSAL == 1:
            path, first, line = notes.REFUSED, notes.PRICING, f"Try {5 + number % 7}% off a second order"
        else:
            name, line = notes.PROGRESS[number % len(notes.PROGRESS)]
            path = f"projects/shop/{name}.md"
            first = notes.SAMPLES[path]
        line += f" (#{400 + number})"
        memory.write(partial(_add_line, path=path, first=first, line=line), line, random.choice(_AGENTS))
        launcher.ring(memory.home, launcher.SYNC_NOW)  # Or the push would wait for a pause in the writes.
        if stop.wait(random.uniform(0.3, 2.5)) or not launcher.is_running(memory.home):
            return
