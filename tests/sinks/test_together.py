"""Every built-in sink on one hub."""

from contextlib import ExitStack

import pytest

from tests.fakes.google import Document, Google
from tests.fakes.notion import FakeNotion
from tests.fakes.s3 import S3
from tests.fakes.slack import Slack
from tests.harness import AGENT, PRIVATE, eventually


@pytest.fixture
def services():
    with ExitStack() as stack:
        fakes = (FakeNotion(), FakeNotion(), Google(), Slack(), S3(versioned=True))
        yield [stack.enter_context(fake) for fake in fakes]


def test_a_hanging_sink_holds_up_no_other_and_a_private_note_leaves_them_all(services, receiver, user):
    single, multi, google, slack, s3 = services
    receiver.answer = lambda request: 400 if b"confidential" in request.body else 200
    user.configure(
        sinks={
            "single": single.table(),
            "multi": multi.table(mode="multi"),
            "doc": google.table(),
            "team": slack.table(),
            "archive": s3.table(),
            "hook": receiver.table(),
        }
    )
    stores = {
        "single": single.all_text,
        "multi": multi.all_text,
        "doc": lambda: google.document.text,
        "archive": s3.everything,
    }

    def holding(word):
        return {name for name, read in stores.items() if word in read()}

    user.write("draft.md", "confidential 1")
    user.memory.write(lambda transaction: transaction.move("draft.md", "plan.md"), "Tidy", AGENT)
    user.write("plan.md", "confidential 2")
    user.write("again.md", "confidential 3")
    user.memory.delete("again.md", author=AGENT)
    before = user.write("other.md", "harmless").commit
    eventually(lambda: holding("confidential 2") == holding("harmless") == stores.keys())
    eventually(lambda: "harmless" in receiver.contents())
    assert {letter["path"] for letter in user.json("dlq", "list")} == {"draft.md", "plan.md", "again.md"}

    multi.awake.clear()
    user.write("plan.md", PRIVATE + "confidential 2")
    user.write("again.md", PRIVATE + "confidential 3")
    user.write("news.md", "meanwhile")
    eventually(lambda: holding("meanwhile") == stores.keys() - {"multi"})
    eventually(lambda: "meanwhile" in receiver.contents() and "news.md" in str(slack.shown()))
    assert holding("confidential") == {"multi"}

    multi.awake.set()
    user.sync()
    assert holding("confidential") == set()
    assert user.json("dlq", "list") == []
    assert "confidential" not in str(user.messages()) + str(slack.messages)

    seen = len(multi.requests)
    google.documents["doc-2"], page = Document(), multi.add_page("Elsewhere")
    user.run("replay", "multi", "--to", page.url, "--history")
    user.run("replay", "doc", "--to", "doc-2", "--at", before)
    user.run("replay", "archive", "--to", f"s3://{s3.bucket}/copy")
    assert page.links.keys() == {"other", "news"} and "copy/" in s3.everything()
    assert google.documents["doc-2"].text == "# Other\n\nharmless"
    assert holding("confidential") == set()
    assert "confidential" not in str([request.body for request in multi.requests[seen:]])
    user.run("verify")
