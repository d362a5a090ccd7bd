import subprocess
import sys
import threading
from pathlib import Path

import pytest

from hub.sink import Drift, Feed, Mirror, blocking
from hub.sink_testing import ArchiveConformance, Driver, MirrorConformance, Target

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def test_the_tutorials_sink_is_short_and_passes_the_kit_as_an_outsider_runs_it(tmp_path):
    for file in EXAMPLES.glob("*.py"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    assert len((tmp_path / "folder_sink.py").read_text().splitlines()) <= 20
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


def archive(kept, *, erases=True):
    class Archive(Feed):
        archive = True

        def deliver(self, event):
            if event.withdrawn and erases:
                for old in [old for old in kept.values() if old.path == event.path]:
                    del kept[old.id]
            kept[event.id] = event

        def verify(self, expected):
            return Drift(missing=[event.path for event in expected if event.id not in kept])

    return Target(make=Archive, read=lambda: str(sorted(kept.items())))


class TestAnArchiveOfPlainFunctions(ArchiveConformance):
    @pytest.fixture
    def target(self):
        return archive({})


def appending_mirror():
    texts = []

    class Appending(Mirror):
        async def apply(self, view):
            texts.extend(view.notes[path].content for path in view.changed)

    return Target(make=Appending, read=lambda: "".join(texts))


@pytest.mark.parametrize(
    ("target", "case"),
    [
        (archive({}, erases=False), ArchiveConformance().test_a_note_that_turns_private_loses_every_version),
        (appending_mirror(), MirrorConformance().test_a_repeat_doubles_nothing),
        (appending_mirror(), MirrorConformance().test_an_interrupted_job_is_finished_by_the_next),
    ],
)
def test_the_kit_fails_a_faulty_sink(target, case):
    driver = Driver(target)
    with pytest.raises(AssertionError):
        case(driver)
    driver.close()


def test_plain_methods_share_one_thread_and_can_keep_state():
    threads = set()

    class Plain(Feed):
        def open(self):
            threads.add(threading.current_thread())

        def deliver(self, event):
            threads.add(threading.current_thread())
            blocking(self.state.set("last", event.path))

    driver = Driver(Target(make=Plain, read=str))
    driver.write("a.md", "text")
    driver.deliver()
    driver.close()
    assert driver.sink.state.get("last") == "a.md"
    assert len(threads - {threading.current_thread()}) == len(threads) == 1
