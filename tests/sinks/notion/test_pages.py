"""What the pages look like, and what becomes of them as the notes and the workspace change."""

import json

import pytest

from hub.delivery.registry import build_sink
from hub.errors import ConfigError
from hub.sink import Blocked, Drift
from sinks.notion import layout
from tests.fakes.notion import BOT, Fault
from tests.sinks.notion.mirror import EXPORT, SHELF, note

BOTH = pytest.mark.parametrize("mode", ["single", "multi"])
ID = "0123456789abcdef0123456789abcdef"


def titles(pages):
    return [page.title for page in pages]


def long_note(name, paragraphs=150):
    return "\n\n".join(f"{name}-{number}." for number in range(paragraphs))


def in_reading_order(notion, page):
    return "\n".join(part.text for part in [page, *notion.children(page)])


@pytest.mark.parametrize(
    "page",
    [
        "01234567-89ab-cdef-0123-456789ABCDEF",
        f" https://app.notion.com/p/Cafe-Beef-{ID}?v={'f' * 32}#{'e' * 32}",
        f"https://www.notion.so/team/{'f' * 32}?p={ID}&pm=s",
        f"https://me.notion.site/{ID}/",
    ],
)
def test_a_page_is_named_by_any_of_its_addresses(page):
    sink = build_sink({"type": "notion", "token": "t", "page": page, "mode": "MULTI"}, {})
    assert (sink.page, sink.mode) == (ID, "multi")


@pytest.mark.parametrize(
    ("key", "value"),
    [("page", "Memory"), ("page", f"https://x.example/{ID}"), ("token", "ntn_a\nb"), ("mode", "x")],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(ConfigError, match=key):
        build_sink({"type": "notion", "token": "t", "page": ID, key: value}, {})


def test_multi_mode_has_an_index_an_export_and_linked_pages(notion, mirror):
    driver = mirror()
    driver.sync(
        {
            "projects/atlas.md": note(
                "Atlas", "# Goal\n\nAsk [[maria|her]], see [that](../top.md) and [[later]]."
            ),
            "contacts/maria.md": "---\ntopic: Maria\ntags: [team]\n---\nLeads [[Atlas]].",
            "top.md": "Loose",
        }
    )
    atlas, maria, top = map(notion.titled, ("Atlas", "Maria", "top"))
    assert titles(notion.children(notion.root)) == [EXPORT, SHELF]
    assert notion.root.links == {"Atlas": atlas.id, "Maria": maria.id, "top": top.id}
    assert [block.text for block in notion.root.blocks if block.type == "heading"] == [
        "projects/",
        "contacts/",
    ]
    assert (atlas.links, maria.links) == ({"her": maria.id, "that": top.id}, {"Atlas": atlas.id})
    assert "Goal\nAsk her, see that and [[later]]." in atlas.text
    assert "Tags: team" in maria.text
    assert "Maria\nLeads Atlas.\nTop\nLoose" in notion.titled(EXPORT).text

    driver.make_private("contacts/maria.md")
    driver.sync({"later.md": "Here now"})
    assert atlas.links == {"that": top.id, "later": notion.titled("later").id}
    assert maria.in_trash
    assert not any(word in notion.all_text() for word in ("Maria", "Leads", "contacts", "team"))


def test_a_page_keeps_its_id_and_equal_topics_get_distinct_pages(notion, mirror):
    driver = mirror()
    driver.sync({"b.md": note("Plan", "first")})
    page = notion.titled("Plan")
    driver.sync({"a.md": note("plan", "second"), "c.md": note(EXPORT, "third")})
    assert set(titles(notion.under(notion.titled(SHELF)))) == {"Plan", "plan (a.md)", f"{EXPORT} (c.md)"}
    driver.rename("b.md", "moved/b.md")
    driver.sync({"moved/b.md": note("Road map", "edited")})
    driver.forget_deliveries()
    driver.sync()
    assert notion.titled("Road map") is page
    assert page.text.endswith("moved/b.md\nedited")
    assert len(notion.under(trash=True)) == 5


@BOTH
def test_a_first_sync_stops_at_someones_own_content(notion, mirror, mode):
    notion.root = notion.add_page("Diary", "![](https://x.example/only-an-image.png)")
    driver = mirror(mode, overwrite=ID)  # That confirmed another page.
    driver.write("a.md", "text")
    for action in (driver.check, driver.deliver, driver.verify):
        with pytest.raises(Blocked) as blocked:
            action()
        assert f'overwrite = "{notion.root.id}"' in blocked.value.fix
    assert {request.method for request in notion.requests} == {"GET"}
    mirror(mode, overwrite=notion.root.url).sync({"a.md": "text"})
    driver.sync({"a.md": "needs no confirmation now"})
    assert "needs no confirmation now" in notion.all_text()


@BOTH
def test_what_someone_writes_while_a_first_sync_is_held_up_is_not_wiped(notion, mirror, mode):
    driver = mirror(mode)
    notion.fault = lambda request: None if request.method == "GET" else Fault(403)
    with pytest.raises(Blocked, match="403"):
        driver.sync({"a.md": "text"})
    notion.fault = lambda request: None
    notion.root.blocks = notion.add_page("Scratch", "Dear diary").blocks
    with pytest.raises(Blocked, match="did not write"):
        driver.sync()
    assert notion.root.text == "Dear diary"


def test_a_private_note_leaves_the_export_and_the_index_while_other_pages_fail(notion, mirror):
    driver = mirror()
    driver.sync({"hidden.md": "secret", "b.md": "text"})
    notion.fault = lambda request: Fault(403) if request.is_create else None
    driver.make_private("hidden.md")
    with pytest.raises(Blocked):
        driver.sync({f"{number}.md": "new" for number in range(10)})
    assert "secret" not in notion.all_text() and "hidden" not in notion.all_text().lower()


@BOTH
def test_pages_that_others_made_are_never_touched(notion, mirror, mode):
    elsewhere = notion.add_page("Elsewhere")
    outsider = notion.add_page("Outsider", "own", elsewhere)
    guests = [
        notion.add_page(title, "own", notion.root) for title in (EXPORT, "Continued, part 2", "<a> *b*")
    ]
    guests.append(notion.add_page("Tasks", "own", notion.root, kind="database"))
    guests.append(notion.add_page("Another tool's", "own", notion.root, BOT))
    tag = f'<page url="https://app.notion.com/p/{outsider.id}">\nOutsider\n</page>'
    driver = mirror(mode)
    driver.sync({"a.md": f"{tag}\n\n```\n{tag}\n```\n\n`{tag}`"})
    notion.move(moved := guests.pop(), elsewhere)
    assert driver.sync({"b.md": "more"}) == (2 if mode == "single" else 4)
    assert (outsider.parent, moved.parent) == (elsewhere, elsewhere)
    assert all((page.parent, page.text, page.in_trash) == (notion.root, "own", False) for page in guests)
    assert driver.verify() == Drift()


def test_a_persons_subpage_and_copy_outlive_the_note(notion, mirror):
    driver = mirror()
    driver.sync({"a.md": "secret"})
    page = notion.titled("a")
    inside = notion.add_page("Mine", "own", page)
    copy = notion.add_page("a", "", page.parent)
    copy.blocks = page.blocks[:1]
    driver.sync({"a.md": "secret, edited"})
    driver.make_private("a.md")
    driver.sync()
    driver.lose_state()
    driver.sync()
    assert "secret" not in notion.all_text()
    assert (inside.in_trash, inside.parent, copy.in_trash, copy.title) == (False, page, False, "a")


def test_what_was_trashed_or_deleted_comes_back(notion, mirror):
    driver = mirror()
    driver.sync({"a.md": "one", "b.md": "See [[a]]", "c.md": "secret"})
    a, b, c, shelf, export = map(notion.titled, ("a", "b", "c", SHELF, EXPORT))
    a.trashed = shelf.trashed = export.trashed = True
    driver.sync({"a.md": "two"})
    assert (notion.titled("a"), notion.titled(EXPORT)) == (a, export)
    assert "two" in a.text

    notion.purge(a)
    c.trashed = True
    driver.make_private("c.md")
    driver.sync({"a.md": "three"})
    assert b.links == {"a": notion.titled("a").id}
    assert c.in_trash and "secret" not in notion.all_text()

    notion.purge(shelf)
    driver.sync({"d.md": "four"})
    assert sorted(titles(notion.under(notion.titled(SHELF)))) == ["a", "b", "d"]

    notion.root.trashed = True
    with pytest.raises(Blocked, match="in the trash"):
        driver.sync({"a.md": "five"})


def test_verify_reports_each_kind_of_drift_and_a_repair_mends_it(notion, mirror):
    driver = mirror()
    driver.sync({f"{name}.md": f"text of {name}" for name in "abcdef"})
    notion.titled("a").trashed = True
    notion.titled("b").blocks.pop()
    notion.titled("c").title = "Renamed by hand"
    notion.titled(EXPORT).blocks[12].spans = []
    twin = notion.add_page("e", "", notion.titled(SHELF), BOT)
    twin.blocks = list(notion.pages[notion.root.links["e"]].blocks)
    opening = twin.blocks[0].text.replace("e.md", "gone.md")
    notion.add_page("gone", f"{opening}\n\nleft behind", notion.titled(SHELF), BOT)
    before = notion.all_text()
    driver.verify()
    assert notion.all_text() == before
    assert driver.repair() == Drift(["a.md"], ["b.md", "c.md", "d.md", "e.md"], ["gone.md"])
    assert sorted(titles(notion.under(notion.titled(SHELF)))) == list("abcdef")


def test_a_full_page_continues_on_subpages_and_shrinks_again(notion, mirror):
    names = [f"n{number:02}" for number in range(14)]
    notes = {f"{name}.md": long_note(name) for name in names}
    driver = mirror("single")
    driver.sync(notes)
    parts = notion.children(notion.root)
    assert titles(parts) == ["Continued, part 2", "Continued, part 3", "Continued, part 4"]

    notes["n05.md"] = long_note("n05", 700)
    assert driver.sync({"n05.md": notes["n05.md"]}) == 3
    assert [page.title[16:] for page in notion.children(notion.root)] == ["2", "2.1", "3", "4"]
    shown = [line for line in in_reading_order(notion, notion.root).split("\n") if line.startswith("n")]
    assert shown == "\n\n".join(notes.values()).split("\n\n")

    parts[1].trashed = True
    assert driver.repair() == Drift(missing=[f"{name}.md" for name in names[8:12]])
    driver.lose_state()
    driver.sync()
    assert driver.verify() == Drift()

    for name in names[1:]:
        driver.make_private(f"{name}.md")
    driver.sync()
    assert notion.under() == []
    assert "n00-149." in notion.root.text and "n13" not in notion.all_text()


def test_a_long_note_and_a_long_index_continue_too(notion, mirror, monkeypatch):
    driver = mirror()
    driver.sync({"long.md": long_note("line", 1000)})
    assert in_reading_order(notion, notion.titled("long")).count("line-") == 1000
    driver.delete("long.md")
    monkeypatch.setattr(layout, "PAGE", (200_000, 12))
    monkeypatch.setattr(layout, "_ROOMY", (150_000, 9))
    driver.sync({f"{number:02}.md": "text" for number in range(20)})
    assert "line-" not in notion.all_text()
    index = [
        notion.root,
        *(page for page in notion.children(notion.root) if page.title not in (EXPORT, SHELF)),
    ]
    assert [len(page.links) for page in index] == [9, 9, 2]


def test_pages_are_found_again_without_state_and_removed_by_a_change_of_mode(notion, mirror):
    driver = mirror()
    driver.sync(
        {"a  `1`.md": note("Same", "one"), "b.md": note("Same", long_note("b", 1000)), "c.md": "secret"}
    )
    before = {page.id for page in notion.under()} - {notion.titled("c").id}
    driver.lose_state()
    driver.make_private("c.md")
    driver.sync({"b.md": note("Other", long_note("b", 1000))})
    assert {page.id for page in notion.under()} == before
    assert "secret" not in notion.all_text()

    driver.lose_state(mode="single")
    driver.sync()
    assert titles(notion.under()) == ["Continued, part 2"]
    assert notion.all_text().count("b-999.") == 1


def test_packs_pages_are_adopted(samples, notion, mirror):
    listed = json.loads((samples / "pack-repo" / ".notion-pages.json").read_text())
    notion.root = notion.add_page("PACK", "# Memory Index\n\nleaked topic")

    def add(title, page, parent=notion.root):
        return notion.add_page(title, "leaked text", parent, id=page.replace("-", ""))

    pages = {path: add("leaked topic", page) for path, page in listed["pages"].items()}
    export = add(EXPORT, listed["full_export_page_id"])
    pages["contacts/maria.md"].trashed = pages["projects/old-poc.md"].trashed = export.trashed = True
    notion.purge(pages["context/general.md"])
    notion.move(foreign := pages["projects/issue-42.md"], notion.add_page("Another parent"))
    kept = ["contacts/maria.md", "projects/atlas.md"]
    settings = {"pack_pages": listed["pages"], "pack_export_page": listed["full_export_page_id"]}
    driver = mirror(overwrite=True, **settings)
    driver.sync({path: f"now {path}" for path in (*kept, "context/general.md", "projects/issue-42.md")})

    assert [notion.titled("maria"), notion.titled("atlas")] == [pages[path] for path in kept]
    assert notion.titled(EXPORT) is export and "now projects/atlas.md" in export.text
    assert [page for page in notion.pages.values() if "leaked" in page.title + page.text] == [foreign]
    assert len(notion.under()) == 6 and not foreign.in_trash

    driver.rename("projects/atlas.md", "done/atlas.md")
    driver.sync()
    driver.lose_state()
    driver.sync()
    assert notion.titled("atlas") is pages["projects/atlas.md"]
    assert driver.verify() == Drift()
