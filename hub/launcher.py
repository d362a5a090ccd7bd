"""Waking, starting and stopping the hub from another process."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from hub import locks
from hub.errors import MemstreamError
from hub.home import Home

# What describes the user's machine and login, as opposed to memstream's settings.
_INHERITED = (
    "PATH", "HOME", "USER", "LANG", "TMPDIR", "SSH_AUTH_SOCK", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE", "SSL_CERT_DIR",
)  # fmt: skip

COMMITTED = b"c"
SYNC_NOW = b"s"


def bell_path(home: Home) -> Path:
    """A named pipe that the hub listens on. It has a reader exactly while a hub runs."""
    return home.state / "hub.bell"


def lock_path(home: Home) -> Path:
    return home.root / "hub.lock"


def clients_path(home: Home) -> Path:
    """Each attached client holds a shared lock on this."""
    return home.state / "clients.lock"


def ring(home: Home, reason: bytes = COMMITTED) -> bool:
    """Wake the hub without waiting for it. False means that none runs."""
    try:
        bell = os.open(bell_path(home), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        os.write(bell, reason)
    except BlockingIOError:
        pass  # The pipe is full of earlier rings, which say the same.
    except BrokenPipeError:
        return False
    finally:
        os.close(bell)
    return True


def is_running(home: Home) -> bool:
    return ring(home, b"")


def is_hub(home: Home) -> bool:
    """Whether this very process is the home's hub."""
    with suppress(OSError):
        return lock_path(home).read_text() == str(os.getpid())
    return False


def start(home: Home, *, whole_environment: bool = False) -> None:
    """Start a detached hub that leaves when idle. If one wins the race to start, this one exits."""
    names = os.environ if whole_environment else _INHERITED
    environment = {name: os.environ[name] for name in names if name in os.environ}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "hub", "up", "--automatic"],
        env={**environment, "MEMSTREAM_HOME": str(home.root)},
        cwd=home.root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()


def stop(home: Home, timeout: float = 20) -> bool:
    """Stop the hub and wait until it is gone. False means that none ran."""
    path, stopped = lock_path(home), set()
    deadline = time.monotonic() + timeout
    # The lock being held is what proves that the process id in the file is still the hub's.
    while locks.is_held(path):
        pid = path.read_text().strip()
        if pid.isdigit() and pid not in stopped:
            stopped.add(pid)
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)
        if time.monotonic() > deadline:
            raise MemstreamError(f"The hub did not stop in {timeout:.0f} s.", f"End it with `kill -9 {pid}`.")
        time.sleep(0.02)
    return bool(stopped)
