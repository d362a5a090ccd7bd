"""A three-node NATS cluster loses the stream's leader, and then the active replica of a sink."""

from pathlib import Path

from benchmarks.kit import show
from tests.cluster.failover import fail_over

WRITES = 2000
TARGET_SECONDS = 15


def run(scratch: Path) -> None:
    writes, repeats, seconds = fail_over(scratch, writes=WRITES, pause=0.015)
    show("writes during both failures", f"{writes:,}: none failed, lost or out of order; {repeats} repeated")
    for victim, waited in zip(("the stream's leader", "the active sink replica"), seconds, strict=True):
        label = f"from killing {victim} until a later write arrives"
        show(label, f"{waited:.1f} s", f"{TARGET_SECONDS} s", waited <= TARGET_SECONDS)
