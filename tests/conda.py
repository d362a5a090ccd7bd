"""Real programs from conda-forge, with no root and no Docker needed."""

import asyncio
import os
import shutil
from pathlib import Path

from hub import locks

CACHE = Path(__file__).parents[1] / ".cache"


def programs(name, *packages, copy_to=None):
    """The `bin` folder of these packages, which are downloaded once, into `.cache/NAME`."""
    import rattler

    cache = CACHE / name
    prefix, installed = cache / "prefix", cache / "installed"
    wanted = f"{prefix} {packages}"  # A prefix cannot be moved.

    async def install(target, records=None):
        records = records or await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=CACHE / "conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target, cache_dir=cache / "packages", show_progress=False)

    cache.mkdir(parents=True, exist_ok=True)
    lock = locks.acquire(cache / "lock", timeout=170)
    try:
        if not installed.exists() or installed.read_text() != wanted:
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(install(prefix))
            installed.write_text(wanted)
        if copy_to:
            records = [rattler.PrefixRecord.from_path(file) for file in prefix.glob("conda-meta/*.json")]
            prefix = copy_to / "prefix"
            asyncio.run(install(prefix, records))
        return prefix / "bin"
    finally:
        os.close(lock)
