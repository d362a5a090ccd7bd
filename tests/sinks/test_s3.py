import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from hub.cli import import_s3
from hub.delivery.registry import build_sink
from hub.errors import ConfigError, InvalidInput, NotFound
from hub.memory.restore import restore
from hub.sink import Blocked, Drift, Retry
from hub.sink_testing import ArchiveConformance, Driver, HttpConformance, Target
from hub.store.repository import Author
from tests.fakes.s3 import KEY_ID, S3, SECRET_KEY
from tests.fakes.service import once
from tests.harness import AGENT, PRIVATE, git


@pytest.fixture
def s3():
    with S3(versioned=True) as running:
        yield running


@pytest.fixture
def drive(s3):
    drivers = []

    def start(**settings):
        drivers.append(Driver(Target(lambda: build_sink(s3.table(**settings), {}), str)))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()


@pytest.fixture
def import_archive(s3, monkeypatch):
    """`memstream import s3`, in this process."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)

    def run(*arguments, prefix="", status=0):
        arguments = [f"s3://{s3.bucket}/{prefix}", "--base-url", s3.url, "--json", *arguments]
        result = CliRunner().invoke(import_s3.command, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run


class TestConformance(ArchiveConformance, HttpConformance):
    @pytest.fixture(params=[False, True], ids=["plain", "versioned"])
    def target(self, request):
        with S3(versioned=request.param) as s3:
            yield Target(lambda: build_sink(s3.table(), {}), s3.everything, s3.answer)


def history(user):
    """Each commit's author, time, message and changed blobs."""
    return user.git("log", "--format=%an %ae %ct %B", "--raw", "--no-renames", "--", ".", ":!index.md")


def test_a_store_is_rebuilt_with_its_history_from_the_archive_alone(make_user, s3, monkeypatch):
    first = make_user("first")
    (first.memory.store.work.root / "old.md").write_bytes(b"\xef\xbb\xbf# Old\r\n")
    first.memory.settle()
    first.git("add", "old.md")
    with monkeypatch.context() as past:
        past.setenv("GIT_COMMITTER_DATE", "2020-02-02T02:02:02Z")
        first.git("commit", "-m", "By hand, long ago")
    for text in ("one", "two", "one", "three"):
        first.write("notes/café #1?.md", text, message=f"Say {text}\n\nWith a body.")
    first.configure(sinks={"archive": s3.table(prefix="/backups/")})
    first.write("gone.md", "for a while")
    first.memory.delete("gone.md", author=AGENT)
    with first.memory.transaction() as transaction:
        for number in range(70):
            transaction.put(f"vault/{number}.md", f"note {number}")
        transaction.commit("Import a vault", Author("markdown", "import"))
    first.memory.write(lambda transaction: transaction.move("vault/1.md", "one.md"), "Tidy", AGENT)
    first.sync()
    events = first.events()
    assert sum(request.startswith("PUT") for request in s3.requests) == len(events) == len(s3.listing()) == 79
    (key,) = (key for key in s3.listing() if events[0].id in key)
    assert key.startswith(f"backups/v1/{events[0].store}/old.md-")
    assert json.loads(s3.get(key)).items() > events[0].model_dump(mode="json").items()
    first.down()

    second = make_user("second")
    second.configure(sinks={"archive": s3.table(prefix="backups")})
    report = second.json("import", "s3")
    assert (report["notes"], report["commits"], report["events"], report["gaps"]) == (72, 9, 79, [])
    assert history(second) == history(first).replace("tester@example.invalid", "hand-edit@memstream.invalid")
    assert second.synced() == first.synced()
    assert second.git("status", "--porcelain") == second.git("fsck", "--no-dangling") == ""
    assert "already holds 72 notes" in second.run("import", "s3", status=1).stderr

    second.sync()
    second.write("one.md", PRIVATE + "note 1")
    second.sync()
    everything = s3.everything()
    assert '"note 1"' not in everything, "The archive that it was restored from must lose the note too."
    assert everything.count('"note 2"') == 2


def test_a_private_note_leaves_under_its_earlier_names_and_behind_overwrites_and_deletes(s3, drive):
    driver = drive()
    driver.write("a.md", "confidential 1")
    driver.write("a.md", "confidential 2")
    driver.rename("a.md", "b.md")
    driver.write("a.md", "a new note with the old name")
    driver.deliver()
    created, *_, updated = (key for key in s3.listing() if "confidential" in s3.get(key) and "/a.md" in key)
    s3.client.put_object(Bucket=s3.bucket, Key=created, Body=b"damaged")
    s3.client.delete_object(Bucket=s3.bucket, Key=updated)
    driver.make_private("b.md")
    assert driver.verify().extra == ["b.md"]

    s3.before = lambda request: request.method == "DELETE" and s3.failure(403)
    with pytest.raises(Blocked) as caught:
        driver.deliver()
    assert "Object Lock" in caught.value.fix
    s3.answer(None)
    driver.deliver()
    (left,) = s3.everything().splitlines()
    assert "a new note with the old name" in left


def test_a_note_that_was_archived_and_then_excluded_still_leaves_when_it_turns_private(user, s3):
    user.configure(sinks={"archive": s3.table()})
    user.write("work/a.md", "the surprise party")
    user.sync()
    assert "surprise" in s3.everything()
    user.configure(sinks={"archive": s3.table(exclude=["work/"])})
    user.sync()
    user.write("work/a.md", PRIVATE + "the surprise party")
    user.sync()
    assert "surprise" not in s3.everything()


def test_an_unrelated_memory_in_the_same_bucket_keeps_its_note_of_that_name(s3, drive, import_archive):
    work, personal = drive(), drive()
    for driver, text in ((work, "at work"), (personal, "confidential")):
        driver.write("context/general.md", text)
    work.events = [event.model_copy(update={"store": "work"}) for event in work.events]
    personal.write("other.md", "other")
    work.deliver()
    personal.deliver()
    personal.make_private("context/general.md")
    personal.deliver()
    assert "at work" in s3.everything() and "confidential" not in s3.everything()
    with pytest.raises(InvalidInput, match=r"conformance \(1 event\), work \(1 event\).*--store"):
        import_archive()
    with pytest.raises(NotFound):
        import_archive(prefix="elsewhere")
    assert import_archive("--store", "work")["notes"] == 1


def test_damage_is_found_and_mended_and_does_not_stop_a_restore(s3, drive, import_archive, memory):
    driver = drive()
    for path, text in (("a.md", "a1"), ("a.md", "a2"), ("a.md", "a3"), ("b.md", "b1"), ("c.md", "c1")):
        driver.write(path, text)
    driver.deliver()
    keys = s3.listing()
    s3.client.delete_object(Bucket=s3.bucket, Key=keys[1])
    s3.client.put_object(Bucket=s3.bucket, Key=keys[3], Body=b"{")
    s3.client.put_object(Bucket=s3.bucket, Key="v1/README.txt", Body=b"someone's own")
    assert driver.verify() == Drift(missing=["a.md"], stale=["b.md"])
    report = import_archive("--dry-run", status=1)
    assert (report["notes"], report["gaps"], report["problems"][0]["where"]) == (2, ["a.md"], keys[3])
    assert memory.notes() == []
    driver.forget_deliveries()
    driver.deliver()
    assert driver.verify() == Drift()
    assert import_archive()["gaps"] == []
    assert [note.content for note in memory.notes()] == ["a3", "b1", "c1"]


def test_versions_are_restored_in_their_true_order_whatever_the_clocks_said(drive, memory):
    driver = drive()
    for text in ("one", "two", "one", None, "three", "four"):
        driver.write("a.md", text) if text else driver.delete("a.md")
    result = restore(memory, driver.events[::-1])
    assert (result.commits, result.gaps, memory.get("a.md").content) == (6, [], "four")


def test_a_restore_writes_only_notes_and_masks_credentials(drive, memory):
    driver = drive()
    for path in ("../outside.md", ".git/hooks/x.md", "/etc/x.md", "index.md", "a.txt"):
        driver.write(path, "text")
    driver.write("nul.md", "\0")
    driver.write("a.md", "token ghp_" + "a1B2" * 9)
    result = restore(memory, driver.events)
    assert (len(result.problems), result.masked) == (6, ["a.md"])
    assert git(memory.home.clone, "ls-tree", "-r", "--name-only", "HEAD").split() == ["a.md", "index.md"]
    assert "a1B2" not in memory.get("a.md").content


def test_a_write_that_was_saved_but_failed_leaves_one_version(s3, drive):
    driver = drive()
    driver.write("../" + "é/." * 190 + "x.md", "text")
    s3.after = once(lambda request: request.method == "PUT", lambda: s3.failure(503))
    with pytest.raises(Retry):
        driver.deliver()
    assert len(s3.requests) == 1, "The SDK retried by itself."
    driver.deliver()
    assert len(s3.everything().splitlines()) == 1


def test_a_store_without_conditions_versions_or_checksums_works():
    def is_unsupported(request):
        names = " ".join(request.headers.keys()).lower()
        return "if-none-match" in names or "checksum" in names or "versions" in request.args

    with S3() as s3:
        driver = Driver(Target(lambda: build_sink(s3.table(), {}), str))
        s3.before = lambda request: is_unsupported(request) and s3.failure(501)
        driver.check()
        driver.write("a.md", "confidential")
        driver.write("b.md", "public")
        driver.deliver()
        driver.make_private("a.md")
        driver.forget_deliveries()
        s3.requests.clear()
        driver.deliver()
        assert driver.verify() == Drift()
        driver.close()
        assert not any(request.startswith("PUT") for request in s3.requests)
        s3.answer(None)
        assert "public" in s3.everything() and "confidential" not in s3.everything()


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (400, "ExpiredToken", Blocked),
        (404, "NoSuchBucket", Blocked),
        (409, "ConditionalRequestConflict", Retry),
        (400, "RequestTimeout", Retry),
    ],
)
def test_no_fault_of_the_bucket_parks_an_event(s3, drive, status, code, kind):
    driver = drive()
    driver.write("a.md", "text")
    s3.before = lambda _: s3.failure(status, code)
    with pytest.raises(kind, match=code):
        driver.deliver()


def test_only_instance_role_lets_the_credential_chain_ask_a_metadata_service(s3, monkeypatch):
    """The metadata services are played by a server of the test's own."""
    asked = []
    with S3() as metadata:
        metadata.before = lambda request: asked.append(request.path) or metadata.failure(404)
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url)
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
        monkeypatch.setenv("AWS_ENDPOINT_URL", metadata.url)
        table = {"type": "s3", "bucket": s3.bucket, "base_url": s3.url}

        def fails(**settings):
            driver = Driver(Target(lambda: build_sink(table | settings, {}), str))
            with pytest.raises(Blocked) as caught:
                driver.check()
            driver.close()
            assert "access_key_id" in caught.value.fix

        fails(instance_role=True)
        assert asked
        asked.clear()
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", metadata.url)
        config = Path(os.environ["HOME"], ".aws", "config")
        config.parent.mkdir()
        config.write_text(
            "[default]\nrole_arn = arn:aws:iam::1:role/x\ncredential_source = Ec2InstanceMetadata\n"
        )
        fails()
        fails(profile="absent")
        assert asked == s3.requests == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bucket": "https://example.invalid/b"}, "`bucket`"),
        ({"access_key_id": "x"}, "go together"),
        ({"region": "eu west"}, "`region`"),
        ({"prefix": "p" * 600}, "`prefix`"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ConfigError, match=message):
        build_sink({"type": "s3", "bucket": "memory", **settings}, {})
