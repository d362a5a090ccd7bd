"""The dashboard in a real browser, against a real hub."""

import json
import re

import pytest
from playwright.sync_api import expect

from hub.config import access_token
from tests.harness import AGENT, PRIVATE, eventually
from tests.web.browser import chromium, find_chromium

pytestmark = pytest.mark.skipif(not find_chromium(), reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """Afterwards, no script may have failed or been refused, and only the hub may have been asked."""
    with chromium() as browser:
        page, faults, hosts = browser.new_page(), [], set()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
        assert faults == [] and len(hosts) == 1


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.locator("main"), name)
    press(page.get_by_role("dialog"), name)


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def test_a_broken_sink_is_seen_mended_and_replayed(user, receiver, page):
    user.configure(sinks={"hook": receiver.table()})
    user.up()
    page.goto(user.json("dashboard", "--no-browser")["url"])
    verdict, sink = page.get_by_role("heading", level=1), page.get_by_role("article", name="hook", exact=True)
    expect(verdict).to_have_text("Everything is delivered")
    assert page.url == user.home.load("hub")["url"] + "/"
    assert access_token(user.home) not in json.dumps(page.context.storage_state())

    receiver.answer = lambda request: 401
    for name in ("skipped", "refused", "first", "second"):
        user.write(f"{name}.md", f"the {name} note\n")
    expect(verdict).to_have_text("hook is blocked")
    for text in ("answered 401 Unauthorized", "Check the receiver", "Backlog4"):
        expect(sink).to_contain_text(text)
    confirm(page, "Skip")
    expect(sink).to_contain_text("Backlog3")

    receiver.answer = lambda request: 422 if request.json["path"] == "refused.md" else 200
    press(sink, "Pause")
    expect(verdict).to_have_text("hook is paused")
    press(sink, "Resume")
    expect(sink).to_contain_text("Backlog0")
    expect(verdict).to_have_text("2 events could not be delivered")
    expect(sink.locator("figure").first).to_have_text("Delivered2")
    assert receiver.contents() == ["the first note\n", "the second note\n"]

    follow(page, "Dead letters")
    follow(page, "refused.md")
    expect(page.locator(".diff ins")).to_have_text("the refused note")
    expect(page.locator(".fates")).to_contain_text("Parked127.0.0.1 answered 422")
    follow(page, "Retry or drop it")
    letter = page.get_by_role("article", name="refused.md at hook")
    press(letter, "Retry")
    expect(page.get_by_role("status")).to_contain_text("1 still refused")
    receiver.answer = lambda request: 200
    press(letter, "Retry")
    expect(letter).to_be_hidden()
    assert receiver.contents()[2:] == ["the refused note\n"]
    confirm(page, "Drop")
    expect(page.get_by_role("heading", name="No dead letters")).to_be_visible()

    receiver.answer = lambda request: 200 if len(receiver.accepted) < 5 else 503
    press(sink, "Replay")
    press(page.get_by_role("dialog"), "Start")
    expect(sink).to_contain_text("Replayed 2 of 4 events")
    receiver.answer = lambda request: 200
    expect(sink).to_contain_text("Replayed 4 events")
    assert "the skipped note\n" in receiver.contents()

    follow(page, "Events")
    rows = page.locator(".events li")
    expect(rows).to_have_count(4)
    with user.memory.transaction() as change:
        for number in range(120):
            change.put(f"bulk/{number:03d}.md", "text")
        change.commit("Many at once", AGENT)
    expect(rows.first).to_contain_text("bulk/119.md")
    for count in (100, 124):
        press(page, "Show older events")
        expect(rows).to_have_count(count)
    page.keyboard.press("/")
    page.keyboard.type("FIRST")
    expect(rows).to_have_count(1)
    user.write("first.md", PRIVATE)
    expect(rows).to_have_text([re.compile("Turned private")])

    user.down()
    expect(page.get_by_role("alert")).to_contain_text("The hub does not answer")


def test_notes_are_edited_restored_and_settled_on_a_phone(user, receiver, page):
    def stored(path="plan.md"):
        note = user.memory.get(path)
        return note and note.content

    def says(text):
        expect(page.get_by_role("status")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    markup = f"<img src={receiver.url} onerror=alert(1)>"
    user.write("plan.md", first := "\ufeff# Plan\r\n\r\nShip on Monday.\r\n")
    user.write(
        "odd & <b>+ 100%.md",
        f"---\ntopic: {markup}\ntags: [<i>]\n---\n<script>alert(1)</script> ![picture]({receiver.url}) "
        f"[run](javascript:alert(1)) [plan](plan.md) {'wide' * 100}",
    )
    user.up()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(user.home.load("hub")["url"] + "/#/memory")
    for token in ("wrong", access_token(user.home)):
        page.get_by_label("token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text("not this hub's token" if token == "wrong" else "2 notes")).to_be_visible()

    follow(page, markup)
    expect(page.locator("article")).to_contain_text(
        "<script>alert(1)</script> Image: picture [run](javascript:"
    )
    expect(page.locator("main :is(img, script, i)")).to_have_count(0)
    press(page, "Pin")
    says("Pinned.")
    page.get_by_role("link", name="plan", exact=True).click()

    follow(page, "Edit")
    text = page.get_by_label("Text")
    text.fill(text.input_value().replace("Monday", "Friday"))
    user.write("plan.md", theirs := first + "Tell the team.\r\n")
    page.keyboard.press("Control+s")
    expect(page.locator(".diff ins")).to_have_text("Tell the team.")
    assert stored() == theirs
    press(page, "Save over that change")
    says("Saved.")
    assert stored() == first.replace("Monday", "Friday")

    follow(page, "History")
    page.locator("summary").nth(1).press("Enter")
    press(page, "Restore this version")
    says("Restored.")
    assert stored() == theirs

    confirm(page, "Make private")
    says("private now")
    assert user.memory.get("plan.md").private
    confirm(page, "Promote")
    says("Promoted.")
    assert not user.memory.get("plan.md").private
    before = stored()
    confirm(page, "Delete")
    says("Deleted.")
    assert stored() is None
    follow(page, "All notes")
    follow(page, "Deleted")
    follow(page, "plan.md")
    press(page, "Restore the deleted note")
    says("Restored.")
    assert stored() == before

    follow(page, "All notes")
    follow(page, "New note")
    page.get_by_label("Path").fill("team/shared")
    text.fill("ours\n")
    press(page, "Save")
    says("Saved.")
    for choice, copy, outcome in (
        ("Keep the note", "aaaaaaa", "ours\n"),
        ("Use this copy", "bbbbbbb", "other\n"),
    ):
        user.write(path := f"team/shared.conflict-{copy}.md", PRIVATE + "other\n")
        follow(page, "Pipeline")
        follow(page, path)
        confirm(page, choice)
        expect(page.locator("article")).to_have_text(outcome)
        eventually(lambda: stored(path) is None)
        assert stored("team/shared.md") == outcome

    follow(page, "All notes")
    page.get_by_label("Search notes").fill("monday")
    expect(page.locator(".notes mark")).to_have_text("Monday")
    follow(page, "Pinned")
    expect(page.locator(".notes b")).to_have_text(markup)
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
