import pytest
from werkzeug import Response

from hub.delivery.registry import build_sink
from hub.errors import ConfigError
from hub.sink import Blocked, RateLimit, Retry
from hub.sink_testing import Driver, FeedConformance, HttpConformance, Target
from hub.store.repository import Author
from tests.fakes.slack import HOOK, Slack

LOUD = (
    "<!channel> <@U123> @here #general <https://example.invalid/a|click> https://example.invalid/b.png &amp;"
)


@pytest.fixture
def slack():
    with Slack() as running:
        yield running


@pytest.fixture
def drive(slack):
    drivers = []

    def start(**settings):
        RateLimit.shared.cache_clear()
        drivers.append(Driver(Target(lambda: build_sink(slack.table(**settings), {}), str)))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()


both_ways = pytest.mark.parametrize("bot", [False, True], ids=["webhook", "bot"])


class TestConformance(FeedConformance, HttpConformance):
    @pytest.fixture(params=[False, True], ids=["webhook", "bot"])
    def target(self, request, slack):
        table = slack.table(bot=request.param, diff=True)
        return Target(lambda: build_sink(table, {}), lambda: "\n".join(slack.shown()), slack.answer)


def test_an_edit_is_one_line_and_an_import_one_digest(user, slack):
    user.write("old.md", "from before the sink")
    user.configure(sinks={"team": slack.table()})
    written = user.write("projects/atlas.md", "confidential", message="Start Atlas")
    user.sync()
    assert slack.shown() == [
        f"test agent created projects/atlas.md\nStart Atlas\ncommit {written.commit[:7]}"
    ]
    with user.memory.transaction() as transaction:
        for number in range(1200):
            transaction.put(f"vault/{number:04}.md", f"confidential {number}")
        transaction.commit("Import a vault", Author("markdown", "import"))
    user.sync()
    _, digest = slack.shown()
    assert digest.startswith("markdown imported 1,200 notes\nImport a vault\n• created vault/0000.md\n")
    assert "\nand 1,190 more\n" in digest
    assert "confidential" not in str(slack.messages)


def test_a_burst_says_what_became_of_each_note_and_nothing_of_a_private_one(slack, drive):
    driver = drive()
    for name in ("edited", "moved", "gone", "hidden"):
        driver.write(f"{name}.md", name)
    driver.deliver()
    for number in range(40):
        driver.write("edited.md", str(number))
    driver.rename("moved.md", "there.md")
    driver.delete("gone.md")
    driver.make_private("hidden.md")
    driver.deliver()
    assert slack.shown()[1].splitlines()[:-1] == [
        "conformance kit changed 3 notes",
        "• updated edited.md (40 changes)",
        "• renamed moved.md to there.md",
        "• deleted gone.md",
    ]
    driver.make_private("there.md")
    driver.deliver()
    assert len(slack.messages) == 2


@both_ways
def test_no_text_pings_or_unfurls_and_only_the_commit_is_a_link(slack, drive, bot):
    driver, url = drive(bot=bot, diff=True), "https://github.com/owner/memory/commit/abc"
    for paths in ([LOUD], ["&" * 700 + str(number) for number in range(3)]):
        for path in paths:
            driver.write(f"{path}.md", f"{LOUD}\n" + "".join(f"{'<' * 500}{n}\n" for n in range(50)))
        loud = {"author": LOUD, "message": LOUD, "commit_url": url}
        driver.events = [event.model_copy(update=loud) for event in driver.events]
        driver.deliver()
    assert (slack.pings, slack.unfurled, slack.links) == ([], [], [url, url])
    assert f"created {LOUD}.md\n{LOUD}\n+ {LOUD}\n" in slack.shown()[0]


def test_a_diff_is_short_and_stores_no_text(slack, drive):
    driver = drive(diff=True)

    def diff_of(text):
        driver.write("a.md", text)
        driver.deliver()
        return slack.shown()[-1].splitlines()[1:-1]

    assert diff_of("\n".join(f"line {n}" for n in range(8)))[-2:] == ["+ line 4", "+ (3 more lines added)"]
    kept = "\r\n".join(f"line {n}" for n in range(7))
    assert diff_of(f"---\nupdated: 2026-01-01\n---\n{kept}\r\nnew") == ["- line 7", "+ new"]
    assert "line" not in str(driver.sink.state.items())
    driver.restart()
    assert diff_of(f"{kept}\nnewer") == ["- (1 line removed)", "+ newer"]
    driver.make_private("a.md")
    driver.deliver()
    assert driver.sink.state.items() == []


def test_it_keeps_to_slacks_rate(slack, drive):
    driver = drive()
    for number in range(7):
        driver.write("a.md", str(number))
        driver.deliver()
    assert (len(slack.messages), slack.throttled) == (7, 0)


@both_ways
def test_failures_have_the_right_kind(slack, drive, bot):
    def failure(kind, **settings):
        driver = drive(bot=bot, **settings)
        driver.write("a.md", "text")
        with pytest.raises(kind) as caught:
            driver.deliver()
        with pytest.raises(kind):
            driver.check()
        assert "s3cr3t" not in f"{caught.value} {caught.value.fix} {driver.sink.target()}"
        return caught.value

    wrong = {"token": "xoxb-revoked"} if bot else {"url": slack.url + HOOK + "x"}
    assert failure(Blocked, **wrong).cause == f"Slack answered {'invalid_auth' if bot else 'no_service'}."
    slack.archived = True
    assert "is_archived" in failure(Blocked).cause
    slack.before = lambda _: Response("", 429, {"retry-after": "9"})
    assert failure(Retry).after == 9
    slack.before = lambda _: Response("<html>Sign in to this network</html>")
    assert failure(Blocked).cause == "Slack answered 200."
    slack.requests.clear()
    slack.awake.clear()
    failure(Retry, timeout=0.2)
    assert len(slack.requests) <= 2, "The SDK retried by itself."


def test_a_refused_digest_shrinks_to_its_headline(slack, drive):
    slack.before = lambda request: "blocks" in request.json and Response("invalid_payload", 400)
    driver = drive()
    driver.write("a.md", "one")
    driver.write("b.md", "two")
    driver.deliver()
    assert slack.shown() == ["conformance kit changed 2 notes"]


def test_base_url_also_redirects_a_webhook(slack, drive):
    drive(url=f"https://hooks.example.invalid{HOOK}", base_url=slack.url).check()
    assert slack.requests == [f"POST {HOOK}"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either `url`"),
        ({"token": "xoxb-s3cr3t"}, "`channel`"),
        ({"url": "https://example.invalid/s3cr3t", "channel": "#a"}, "its own channel"),
        ({"url": "hooks/s3cr3t"}, "`url`"),
        ({"token": "s3cr3t\n", "channel": "#a"}, "`token`"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ConfigError, match=message) as caught:
        build_sink({"type": "slack", **settings}, {})
    assert "s3cr3t" not in str(caught.value)
