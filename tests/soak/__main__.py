import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.soak.world import World


@click.command()
@click.option("--writes", default=20_000, show_default=True)
@click.option("--faults", default=200, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--small-disk",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An empty file system of its own, about 1 GB, to hold the home. The soak fills it to the last byte.",
)
def main(writes, faults, seed, small_disk):
    """Write, break things, and compare every target with git. A run that fails keeps its folder."""
    if small_disk and not small_disk.is_mount():
        raise click.BadParameter("It must be a mount point, since it gets filled.", param_hint="--small-disk")
    folder, began = Path(tempfile.mkdtemp(prefix="soak-")), time.monotonic()
    kept = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
        "HF_HUB_OFFLINE": "1",
    }
    os.environ.clear()
    os.environ.update(kept)
    (folder / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    with World(folder, seed, small_disk) as world:
        world.run(writes, faults, say=lambda line: print(time.strftime("%X"), line, flush=True))
        findings = world.verdict(timeout=900)
    print(f"{world.writes:,} writes and {world.faults.total()} faults in {time.monotonic() - began:.0f} s.")
    if findings:
        sys.exit("\n".join([*findings, f"See {folder}."]))
    print("Nothing lost, out of order or leaked.")
    shutil.rmtree(folder)


main()
