"""Lost answers, refusals and interruptions."""

import random
from contextlib import suppress

import pytest

from hub.sink import Blocked, Drift, Retry
from sinks.notion import layout
from tests.fakes.notion import Fault
from tests.sinks.notion.mirror import EXPORT, SHELF, note

BOTH = pytest.mark.parametrize("mode", ["single", "multi"])


@pytest.mark.parametrize(
    ("fault", "kind", "says"),
    [
        (Fault(429, retry_after=90), Retry, "429"),
        (Fault(529, retry_after=90), Retry, "529"),
        (Fault(403, html=True), Retry, "firewall"),
        (Fault(400, "Quoting confidential text"), Retry, "400"),
        (Fault(403), Blocked, "insert content"),
        (Fault(404), Blocked, "Connections"),
        (Fault(403, more={"block_limit": "block_creation"}), Blocked, "free blocks"),
        (Fault(429, more={"rate_limit_reason": "public_api_request_blocked"}), Blocked, "support"),
    ],
)
def test_each_failure_has_its_kind(notion, mirror, caplog, fault, kind, says):
    notion.fault = lambda request: fault
    with pytest.raises(kind) as caught:
        mirror().sync({"a.md": "confidential"})
    said = caught.value.cause + caught.value.fix
    assert says in said and "confidential" not in said + caplog.text
    assert getattr(caught.value, "after", None) == (fault.retry_after or None)


@BOTH
def test_a_note_that_notion_rejects_costs_no_other_its_place(notion, mirror, mode):
    def fault(request):
        text = str(request.body)
        if "attack" in text:
            return Fault(403, html=True)
        return Fault(400, "Markdown errors blocked parsing") if "\\\\$odd" in text else None

    notion.fault = fault
    driver = mirror(mode)
    driver.sync({"a.md": "**fine**", "b.md": "$odd", "c.md": "old text", "d.md": "also fine"})
    driver.sync({"c.md": "attack"})
    whole = notion.root if mode == "single" else notion.titled(EXPORT)
    assert [block.text for block in whole.blocks if block.type == "code"] == ["# B\n\n$odd"]
    assert all(text in whole.text for text in ("A\nfine", "not take the text of c.md", "also fine"))
    assert "old text" not in notion.all_text()
    assert list(driver.work().changed) == ["c.md"]  # It was refused, so it is offered again.
    assert driver.sync({"d.md": "edited"}) <= 3
    driver.sync({"c.md": "harmless"})
    assert driver.verify() == Drift()


def test_a_rejected_topic_holds_up_no_other_note(notion, mirror):
    notion.fault = lambda request: Fault(403, html=True) if "ATTACK" in str(request.body) else None
    driver = mirror()
    driver.sync({"a.md": note("ATTACK", "text"), "b.md": "fine"})
    assert notion.root.links == {"b": notion.titled("b").id}
    assert list(driver.work().changed) == ["a.md"]


def test_a_search_for_the_rejected_note_that_is_cut_short_blames_nobody(notion, mirror):
    driver = mirror("single")
    driver.sync({"a.md": "one"})
    faults = iter([Fault(413), None, Fault(429)])
    notion.fault = lambda request: next(faults, None)
    with pytest.raises(Retry):
        driver.sync({"b.md": "two"})
    driver.sync()
    assert notion.root.text.endswith("A\none\nB\ntwo")


@BOTH
def test_a_write_whose_answer_was_lost_is_undone_when_the_note_changes_back(notion, mirror, mode):
    driver = mirror(mode)
    driver.sync({"a.md": "public"})
    notion.fault = lambda request: Fault(None, saved=True)
    with pytest.raises(Retry):
        driver.sync({"a.md": "public and a slip"})
    notion.fault = lambda request: None
    driver.sync({"a.md": "public"})
    assert "slip" not in notion.all_text()


def test_a_failure_at_the_export_is_still_owed(notion, mirror):
    driver = mirror()
    driver.sync({"a.md": "old", "b.md": "old"})
    export = notion.titled(EXPORT)
    notion.fault = lambda request: Fault(429) if export.id in request.path else None
    with pytest.raises(Retry):
        driver.sync({"a.md": "new", "b.md": "new"})
    notion.fault = lambda request: None
    assert driver.work().changed
    assert driver.sync() == 1
    assert "old" not in notion.all_text()


def test_a_page_that_is_listed_late_does_not_stay_doubled(notion, mirror):
    driver = mirror()
    driver.sync({"a.md": "text"})
    notion.listing_lag = 5
    notion.fault = lambda request: Fault(504, saved=True) if request.is_create else None
    with pytest.raises(Retry):
        driver.sync({"b.md": "text"})
    notion.fault = lambda request: None
    driver.sync()
    assert [page.title for page in notion.under(notion.titled(SHELF), trash=True)] == [
        "a",
        "Removed note",
        "b",
    ]


FAULTS = [
    {"status": 429},
    {"status": 409},
    {"status": 500},
    {"status": 503, "saved": True},
    {"status": 503, "saved": True, "tells_id": True},
    {"status": None, "saved": True},
]


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_faults_and_restarts_ends_with_one_page_a_note(
    notion, mirror, monkeypatch, mode, seed
):
    monkeypatch.setattr(layout, "PAGE", (200_000, 16))
    monkeypatch.setattr(layout, "_ROOMY", (150_000, 12))
    chance, weather = random.Random(seed), random.Random(seed)
    notion.fault = lambda request: Fault(**weather.choice(FAULTS)) if weather.random() < 0.08 else None
    driver, notes, gone = mirror(mode), {}, []
    for step in range(25):
        for _ in range(chance.randint(1, 4)):
            path, other = (f"{chance.choice('xy')}/{chance.randrange(10)}.md" for _ in range(2))
            if path in notes and other not in notes and chance.random() < 0.3:
                driver.rename(path, other)
                notes[other] = notes.pop(path)
            elif path in notes and chance.random() < 0.4:
                driver.make_private(path)
                gone.append(notes.pop(path))
            else:
                gone += [notes[path]] if path in notes else []
                notes[path] = f"word-{step}-{chance.random()}."
                driver.write(path, note(chance.choice("ABCDE"), f"{notes[path]}\n\n[[{other}]]"))
        if chance.random() < 0.2:
            driver.restart()
        with suppress(Retry):
            driver.deliver(interrupt=chance.random() < 0.2)
    notion.fault = lambda request: None
    driver.deliver()

    text = notion.all_text()
    assert {text.count(word) for word in notes.values()} == {1 if mode == "single" else 2}
    assert not [word for word in gone if word in text]
    if mode == "multi":
        assert len(notion.children(notion.titled(SHELF))) == len(notes)
    assert driver.verify() == Drift()
