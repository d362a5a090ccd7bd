"""The suites. They look for single words, so a target may show a note in any form that keeps its words."""

from collections.abc import Iterator

import pytest

from hub.delivery.contract import Drift, Feed, Mirror
from hub.delivery.failures import Blocked, Failure, Refused
from hub.delivery.settings import secrets_of
from hub.sink_testing.driver import Driver, Target

AWKWARD = {
    "deep/er/café 東京.md": "---\ntopic: \"<b>&amp; 'quoted'\"\ntags: [a, b]\n---\n😀 <script> {0} %s ${HOME} \\ WORD\n",
    "a #1 & 100%.md": "\ufeff# Windows\r\n\r\nWORD\r\n",
    "broken.md": "---\ntags: [\n```\nWORD never closed",
    "long.md": "Many words in one paragraph. " * 300 + "WORD",
    "empty.md": "",
}


def _write(driver: Driver, name: str, word: str = "") -> None:
    """The name is in the path, the topic and the text, so even a feed that only announces a note shows it."""
    driver.write(f"notes/{name}.md", f"---\ntopic: {name}\n---\n{name} says {word or 'hello'}\n")


def _shows(driver: Driver, *words: str, without: tuple[str, ...] = ()) -> None:
    text = driver.target.read()
    assert not (missing := [word for word in words if word not in text]), f"The target lacks {missing}."
    assert not (left := [word for word in without if word in text]), f"The target still shows {left}."


def _verifies(driver: Driver) -> None:
    assert driver.verify() in (None, Drift()), "`verify` reports drift in a target that is up to date."


class _Suite:
    @pytest.fixture
    def driver(self, target: Target) -> Iterator[Driver]:
        driver = Driver(target)
        yield driver
        driver.close()


class _AnySink(_Suite):
    def test_the_same_settings_name_the_same_target(self, target: Target) -> None:
        assert target.make().target() == target.make().target()
        sink = target.make()
        assert sink.target_setting is None or sink.target_setting in type(sink).model_fields

    def test_check_and_estimate_change_nothing(self, driver: Driver) -> None:
        before = driver.target.read()
        _write(driver, "aardvark")
        requests, seconds = driver.sink.estimate(driver.work())
        driver.check()
        assert requests > 0 and seconds >= 0
        assert driver.target.read() == before


class FeedConformance(_AnySink):
    def test_events_arrive_across_a_restart_and_may_be_repeated(self, driver: Driver) -> None:
        assert isinstance(driver.sink, Feed)
        _write(driver, "aardvark")
        driver.deliver()
        _shows(driver, "aardvark")
        driver.restart()
        _write(driver, "aardvark", "again")
        _write(driver, "badger")
        driver.deliver()
        driver.forget_deliveries()
        driver.deliver()
        _shows(driver, "aardvark", "badger")

    def test_events_without_content_are_accepted(self, driver: Driver) -> None:
        for name in ("aardvark", "badger", "cheetah"):
            _write(driver, name)
        driver.deliver()
        driver.rename("notes/aardvark.md", "moved/aardvark.md")
        driver.delete("notes/badger.md")
        driver.make_private("notes/cheetah.md")
        _write(driver, "dingo")
        driver.make_private("notes/dingo.md")  # The sink hears of its end, and never of its beginning.
        driver.deliver()
        _write(driver, "emu")
        driver.deliver()
        _shows(driver, "emu")

    def test_awkward_notes_are_accepted(self, driver: Driver) -> None:
        for path, content in AWKWARD.items():
            driver.write(path, content)
            driver.deliver()
        _write(driver, "aardvark")
        driver.deliver()
        _shows(driver, "aardvark")


class ArchiveConformance(FeedConformance):
    def test_every_version_is_kept_once(self, driver: Driver) -> None:
        assert isinstance(driver.sink, Feed) and driver.sink.archive
        _write(driver, "aardvark", "firstword")
        _write(driver, "aardvark", "secondword")
        driver.delete("notes/aardvark.md")
        assert driver.verify() != Drift(), "`verify` finds nothing missing from an empty archive."
        driver.deliver()
        _shows(driver, "firstword", "secondword")
        once = driver.target.read()
        driver.forget_deliveries()
        driver.deliver()
        assert driver.target.read() == once, "A repeated event changed the archive."
        _verifies(driver)

    def test_a_note_that_turns_private_loses_every_version(self, driver: Driver) -> None:
        _write(driver, "aardvark", "firstword")
        _write(driver, "aardvark", "secondword")
        _write(driver, "badger", "publicword")
        driver.deliver()
        driver.restart()
        driver.make_private("notes/aardvark.md")
        driver.deliver()
        _shows(driver, "publicword", without=("firstword", "secondword"))
        _write(driver, "aardvark", "thirdword")
        driver.deliver()
        _shows(driver, "thirdword", without=("firstword", "secondword"))
        _verifies(driver)


class MirrorConformance(_AnySink):
    def test_the_target_follows_edits_renames_and_deletes_across_restarts(self, driver: Driver) -> None:
        assert isinstance(driver.sink, Mirror)
        for name in ("aardvark", "badger", "cheetah", "dingo"):
            _write(driver, name, f"old{name}")
        driver.deliver()
        copies = driver.target.read().count("oldbadger")
        _shows(driver, "oldaardvark", "oldbadger", "oldcheetah", "olddingo")
        driver.restart()
        _write(driver, "aardvark", "newaardvark")
        driver.rename("notes/badger.md", "moved/badger.md")
        driver.delete("notes/cheetah.md")
        driver.deliver()
        _shows(driver, "newaardvark", "olddingo", without=("oldaardvark", "oldcheetah"))
        assert driver.target.read().count("oldbadger") == copies, "A rename lost or doubled a note."
        _verifies(driver)

    def test_a_repeat_doubles_nothing(self, driver: Driver) -> None:
        _write(driver, "aardvark", "onlyword")
        driver.deliver()
        copies = driver.target.read().count("onlyword")
        driver.restart()
        driver.forget_deliveries()
        driver.deliver()
        assert driver.target.read().count("onlyword") == copies > 0

    def test_a_note_that_turns_private_leaves_no_trace_even_if_it_was_the_last(self, driver: Driver) -> None:
        _write(driver, "aardvark", "firstword")
        _write(driver, "badger", "secondword")
        driver.deliver()
        driver.make_private("notes/aardvark.md")
        driver.deliver()
        _shows(driver, "secondword", without=("aardvark", "firstword"))
        driver.make_private("notes/badger.md")
        driver.deliver()
        _shows(driver, without=("badger", "secondword"))

    def test_an_interrupted_job_is_finished_by_the_next(self, driver: Driver) -> None:
        for name in ("aardvark", "badger", "cheetah"):
            _write(driver, name, f"old{name}")
        driver.deliver(interrupt=True)
        driver.restart()
        driver.make_private("notes/cheetah.md")  # It may be removed without ever having arrived.
        driver.deliver()
        _shows(driver, "oldaardvark", "oldbadger", without=("cheetah",))
        _verifies(driver)

    def test_awkward_notes_arrive(self, driver: Driver) -> None:
        for number, (path, content) in enumerate(AWKWARD.items()):
            driver.write(path, content.replace("WORD", f"marker{number}"))
        driver.deliver()
        _shows(driver, *(f"marker{number}" for number, text in enumerate(AWKWARD.values()) if text))
        _verifies(driver)

    def test_verify_notices_what_was_not_delivered(self, driver: Driver) -> None:
        _write(driver, "aardvark")
        driver.deliver()
        _write(driver, "aardvark", "somethingelse")
        assert driver.verify() != Drift(), "`verify` finds nothing wrong with a stale target."


class HttpConformance(_Suite):
    """Add this beside another suite where the target is a service. It needs `Target.answer`."""

    @pytest.mark.parametrize(("status", "blocks"), [(503, False), (401, True)])
    def test_a_failure_has_the_right_kind_tells_no_secret_and_loses_nothing(
        self, driver: Driver, status: int, blocks: bool
    ) -> None:
        assert driver.target.answer, "HttpConformance needs Target(answer=...)."
        _write(driver, "aardvark")
        driver.deliver()
        _write(driver, "badger", "confidential")
        driver.target.answer(status)
        with pytest.raises(Exception) as caught:
            driver.deliver()
        error = caught.value
        assert not isinstance(error, Refused), f"A {status} must not park the event."
        assert isinstance(error, Blocked) == blocks, f"A {status} raised {type(error).__name__}."
        said = f"{error} {error.fix if isinstance(error, Failure) else ''}"
        assert not any(secret in said for secret in ("confidential", *filter(None, secrets_of(driver.sink))))
        driver.target.answer(None)
        driver.deliver()
        _shows(driver, "aardvark", "badger")
