import subprocess
import sys

import pytest

from hub import launcher
from tests.harness import eventually
from tests.soak.faults import FAULTS
from tests.soak.world import World

FAULTY_HUB = """
from hub.cli.main import cli
from hub.notes.note import Note
from sinks.webhook import EachNote

deliver, held = EachNote.deliver, []

async def carelessly(self, event):
    if event.path.startswith("agentA/") and event.op == "update":
        return
    if event.path.startswith("agentB/") and event.op == "create":
        return held.append(event)
    await deliver(self, event)
    for late in [late for late in held if late.path == event.path]:
        await deliver(self, late)

EachNote.deliver = carelessly
Note.private = False
cli(["up", "--port", "0"])
"""


@pytest.mark.timeout(400)
def test_every_kind_of_fault_loses_and_leaks_nothing(tmp_path):
    with World(tmp_path, seed=1) as world:
        world.run(writes=400, faults=len(FAULTS))
        assert world.verdict() == []


def test_the_checker_finds_faults_planted_in_the_product(tmp_path):
    with World(tmp_path, seed=2) as world:
        world.user.down()
        hub = subprocess.Popen([sys.executable, "-c", FAULTY_HUB], env=world.user.environment)
        eventually(lambda: launcher.is_running(world.user.home))
        world.run(writes=120, faults=0)
        findings = "\n".join(world.verdict())
    hub.wait(30)
    for finding in ("webhook: lost", "webhook: out of order", "S3: private text", "Google Docs: differs"):
        assert finding in findings
