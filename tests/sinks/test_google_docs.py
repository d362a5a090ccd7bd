import json
import os

import httpx
import pytest
from werkzeug import Response

from hub.config import load_config, read_env_file
from hub.delivery.registry import build_sink
from hub.errors import ConfigError
from hub.sink import Blocked, Drift, RateLimit, Retry
from hub.sink_testing import Driver, HttpConformance, MirrorConformance, Target
from tests.fakes.google import CLIENT_ID, CLIENT_SECRET, SCOPES, Google
from tests.fakes.service import once
from tests.harness import PRIVATE, eventually


@pytest.fixture
def google():
    RateLimit.shared.cache_clear()  # Each test is another account.
    with Google() as running:
        yield running


@pytest.fixture
def drive(google):
    drivers = []

    def start(**settings):
        drivers.append(Driver(Target(lambda: build_sink(google.table(**settings), {}), str)))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()


def is_write(request):
    return request.path.endswith(":batchUpdate")


class TestConformance(MirrorConformance, HttpConformance):
    @pytest.fixture
    def target(self, google):
        return Target(lambda: build_sink(google.table(), {}), lambda: google.document.text, google.answer)


def test_an_edit_or_a_burst_takes_two_requests_and_a_private_note_leaves(user, google):
    user.write("context/me.md", "---\ntopic: about me\n---\n**Tea** 😀\r\nnot coffee\x07\r\n")
    user.write("b.md", "confidential")
    user.configure(sinks={"doc": google.table()})
    user.sync()
    assert google.document.text == "# About me\n\n**Tea** 😀\nnot coffee\n\n---\n\n# B\n\nconfidential"

    google.requests.clear()
    user.write("b.md", PRIVATE + "confidential")
    user.sync()
    assert google.requests == ["GET /v1/documents/doc-1", "POST /v1/documents/doc-1:batchUpdate"]
    assert google.document.text == "# About me\n\n**Tea** 😀\nnot coffee"

    user.run("sink", "pause", "doc")  # So that the burst is one on a busy machine too.
    google.requests.clear()
    for number in range(30):
        user.write("c.md", f"edit {number}")
    eventually(lambda: user.folded().get("c.md") == "edit 29")
    user.run("sink", "resume", "doc")
    user.sync()
    assert len(google.requests) == 2
    assert google.document.text.endswith("# C\n\nedit 29")


@pytest.mark.parametrize("own", [{"text": "My diary"}, {"has_picture": True}])
def test_someones_own_document_is_replaced_only_when_confirmed(google, drive, own):
    vars(google.document).update(own, styles={"text", "paragraph", "bullets"})
    careful, confirmed = drive(overwrite="an-earlier-document"), drive(overwrite="doc-1")
    for driver in (careful, confirmed):
        driver.write("a.md", "memory")
    for step in (careful.check, careful.deliver):
        with pytest.raises(Blocked) as caught:
            step()
        assert 'overwrite = "doc-1"' in caught.value.fix
    assert vars(google.document).items() >= own.items()
    confirmed.deliver()
    assert (google.document.text, google.document.has_picture) == ("# A\n\nmemory", False)
    assert google.document.styles == set()
    careful.write("a.md", "from a hub that has no state")
    careful.deliver()
    assert google.document.text == "# A\n\nfrom a hub that has no state"


def test_what_someone_types_during_a_first_sync_is_not_wiped(google, drive):
    driver = drive()
    driver.write("a.md", "memory")
    google.before = once(is_write, lambda: google.document.edit("Dear diary"))
    for failure in (Retry, Blocked):
        with pytest.raises(failure):
            driver.deliver()
    assert google.document.text == "Dear diary"


def test_a_write_that_was_saved_but_failed_is_not_doubled(google, drive):
    driver = drive()
    driver.write("a.md", "one")
    google.after = once(is_write, lambda: google.failure(503))
    with pytest.raises(Retry):
        driver.deliver()
    assert len(google.docs_requests) == 2, "The SDK retried by itself."
    driver.write("a.md", "two")
    driver.deliver()
    assert google.document.text == "# A\n\ntwo"


def test_the_text_arrives_even_if_google_refuses_the_styles(google, drive):
    google.before = lambda request: b"updateTextStyle" in request.data and google.failure(400)
    driver = drive()
    driver.write("a.md", "one")
    driver.deliver()
    assert google.document.text == "# A\n\none"


def test_a_full_document_and_status_name_what_is_missing(user, google):
    google.limit = 2000
    user.write("a.md", "😀" * 400)
    user.write("b.md", "😀" * 700)
    user.write("c.md", "small")
    user.configure(sinks={"doc": google.table(max_characters=2000)})
    user.up()
    assert "full" in eventually(lambda: user.sink("doc").differing)["b.md"]
    assert google.document.text == (
        f"This document is full, and lacks 1 of the memory's 3 notes:\n\n- b.md\n\n---\n\n"
        f"# A\n\n{'😀' * 400}\n\n---\n\n# C\n\nsmall"
    )
    user.write("a.md", "shorter")
    eventually(lambda: "😀" * 700 in google.document.text and not user.sink("doc").differing)
    assert "full" not in google.document.text


def test_the_default_limit_fits_googles_however_many_notes_are_left_out(google, drive):
    driver = drive()
    for number in range(1500):
        driver.write(f"{'long-folder-name/' * 8}{number:04}.md", "word " * 250)
    driver.deliver()
    notice, *notes = google.document.text.split("\n\n---\n\n")
    listed = notice.count(".md")
    assert notice.endswith(f"- and {1500 - len(notes) - listed} more")
    assert len(notes) > 700 and all(note.count("word") == 250 for note in notes)
    assert len(driver.verify().missing) == 1500 - len(notes)


def test_verify_tells_missing_from_stale_from_extra(google, drive):
    driver = drive()
    for name in "abc":
        driver.write(f"{name}.md", f"text of {name}")
    driver.deliver()
    whole = google.document.text
    google.document.edit("# A\n\ntext of a, changed\n\n---\n\n# C\n\ntext of c")
    assert driver.verify() == Drift(missing=["b.md"], stale=["a.md"])
    google.document.edit(whole + "\n\n---\n\n# D\n\nleft behind")
    assert driver.verify() == Drift(extra=["(text of no note)"])


def test_each_failure_has_its_kind_and_fix(google, drive):
    driver = drive()
    driver.write("a.md", "text")
    driver.check()

    def failure(kind):
        with pytest.raises(kind) as caught:
            driver.deliver()
        return caught.value

    google.before = lambda _: Response(status=429, headers={"Retry-After": "7"})
    assert failure(Retry).after == 7
    google.before = lambda _: google.failure(403, "userRateLimitExceeded")
    failure(Retry)
    google.answer(None)
    google.limit = 3
    assert "max_characters" in failure(Blocked).fix
    google.document.editable = False
    assert "Editor" in failure(Blocked).fix
    google.documents.clear()
    assert "`document`" in failure(Blocked).fix
    google.refresh_tokens.clear()
    driver.restart()
    assert "memstream auth google" in failure(Blocked).fix


@pytest.mark.parametrize(
    "document",
    [
        "https://docs.google.com/spreadsheets/d/abc/edit",
        "two words",
        "https://docs.google.com/document/d/abc/edit?tab=t.x9",
    ],
)
def test_an_address_of_something_else_is_refused(google, document):
    with pytest.raises(ConfigError, match="`document`"):
        build_sink(google.table(document=document), {})


def sign_in(user, *arguments):
    """Run the command, and be the browser."""
    user.extra_environment["PYTHONUNBUFFERED"] = "1"
    process = user.start("auth", "google", "--no-browser", *arguments)
    for line in process.stdout:
        if line.startswith("http"):
            httpx.get(line.strip(), follow_redirects=True)
            break
        assert "Open this address" in line, line + process.stdout.read()
    return process.stdout.read(), process.wait()


def test_auth_makes_a_document_and_later_renews_the_sign_in(user, google, tmp_path):
    client = tmp_path / "client.json"
    client.write_text(json.dumps({"installed": {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}}))
    arguments = ("--client-secrets", client, "--create", "--base-url", google.url)
    google.refresh_tokens.clear()
    google.consents = False
    said, status = sign_in(user, *arguments)
    assert status == 1 and "access_denied" in said
    assert not user.home.env.exists() and not load_config(user.home).sinks

    google.consents = True
    said, status = sign_in(user, *arguments)
    ((token, scope),) = google.refresh_tokens.items()
    assert (status, scope) == (0, SCOPES + "drive.file")
    assert read_env_file(user.home.env)["SINK_GOOGLE_DOCS_REFRESH_TOKEN"] == token
    assert os.stat(user.home.env).st_mode & 0o077 == 0
    assert not any(secret in said + user.home.config.read_text() for secret in (token, CLIENT_SECRET))

    google.refresh_tokens.clear()
    user.write("a.md", "text")
    eventually(lambda: "memstream auth google" in user.sink("google-docs").fix)
    assert sign_in(user)[1] == 0
    user.sync()
    assert list(google.refresh_tokens.values()) == [SCOPES + "drive.file"]
    assert [document.text for document in google.documents.values()] == ["", "# A\n\ntext"]
