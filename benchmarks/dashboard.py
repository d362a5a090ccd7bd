"""How long each page of the dashboard takes to open in Chromium, on a large store with a blocked sink."""

import statistics
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.kit import fill, marker, note_path, note_text, show
from hub.daemon.report import open_stream
from hub.web.sessions import sign_in_link
from tests.fakes.receiver import Receiver
from tests.harness import AGENT, User, eventually
from tests.web.browser import chromium

TARGET_MS = 300
PER_COMMIT = 10

_WATCH = """
new MutationObserver((_, observer) => {
  if (!document.querySelector(sessionStorage.getItem("awaited"))) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.paintedAt = performance.now())));
}).observe(document, { childList: true, subtree: true });
"""


def _opening_ms(page: Page, url: str, awaited: str) -> float:
    """From the start of a full page load until its content is painted, on the browser's clock."""
    page.evaluate("selector => sessionStorage.setItem('awaited', selector)", awaited)
    page.goto("about:blank")
    page.goto(url)
    return float(eventually(lambda: page.evaluate("window.paintedAt")))


def _write_events(user: User, notes: int, events: int) -> None:
    """Note 0 is never changed again, so its event and its history lie at the far end."""
    for start in range(notes, events, PER_COMMIT):
        with user.memory.transaction() as transaction:
            for number in range(start, start + PER_COMMIT):
                target = 1 + number % (notes - 1)
                transaction.put(note_path(target), f"{note_text(target)}Change {number}.\n")
            transaction.commit(f"Change {start}", AGENT)
    user.memory.settle()
    user.memory.index.catch_up()


async def _oldest_event_id(user: User) -> str:
    async with open_stream(user.home) as stream:
        return (await anext(stream.history(stream.layout.file(note_path(0))))).message.id


def run(scratch: Path, notes: int = 10_000, events: int = 100_000) -> None:
    user = User(scratch / "home")
    try:
        with Receiver() as receiver, chromium() as browser:
            user.configure(search={"hybrid": False})
            fill(user.home, notes)
            _write_events(user, notes, events)
            receiver.answer = lambda _: 401
            user.configure(search={"hybrid": False}, sinks={"hook": receiver.table()})
            user.up()
            user.write("last.md", "The sink is stuck on this.")
            eventually(lambda: user.sink("hook").state == "blocked", timeout=900)
            first = user.wait(_oldest_event_id(user))
            url, page = user.home.load("hub")["url"], browser.new_page()
            page.goto(sign_in_link(user.home, url))
            page.wait_for_selector(".verdict")
            page.add_init_script(_WATCH)
            for label, address, awaited in (
                ("Pipeline", "", ".sink .trouble"),
                ("Events", "events", ".events li:nth-child(50)"),
                ("the oldest event", f"event?path={note_path(0)}&id={first}", ".fates li"),
                ("Dead letters", "letters", ".control"),
                ("Memory", "memory", ".notes li:nth-child(50)"),
                ("a search", f"memory?q={marker(notes // 2)}", ".notes mark"),
                ("deleted notes", "memory?view=deleted", ".empty"),
                ("a note", f"note?path={note_path(0)}", ".markdown p"),
                ("the oldest note's history", f"note?path={note_path(0)}&tab=history", ".revision"),
            ):
                median = statistics.median(_opening_ms(page, f"{url}/#/{address}", awaited) for _ in range(7))
                size = f"{notes:,} notes, {events:,} events"
                show(f"open {label}; {size}", f"{median:.0f} ms", f"{TARGET_MS} ms", median <= TARGET_MS)
    finally:
        user.close()
