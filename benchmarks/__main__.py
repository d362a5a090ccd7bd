import os
import pkgutil
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import benchmarks


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed memstream is compiled.
    for name in [
        name for name in os.environ if name.startswith("MEMSTREAM_") and name != "MEMSTREAM_TEST_DATA"
    ]:
        del os.environ[name]
    names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    )
    # Cleared only at the end: after many deletions, ext4 without a journal makes files slowly for minutes.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name in [name for name in names if not name.startswith("_")]:
            if run := getattr(import_module(f"benchmarks.{name}"), "run", None):
                print(f"\n## {name} (load average {os.getloadavg()[0]:.1f})", flush=True)
                run(Path(tempfile.mkdtemp(dir=scratch)))


main()
