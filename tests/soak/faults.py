"""What goes wrong during a soak. Each fault is a context manager that lasts a moment."""

import shutil
import time
from contextlib import contextmanager, suppress

import psutil

from hub import locks
from tests.fakes.notion import Fault

STATUSES = (400, 401, 403, 404, 409, 410, 413, 429, 500, 503)
FAULTS = []


def fault(function):
    FAULTS.append(contextmanager(function))
    return function


def _holder(world, lock):
    """The process of the soak's own home that holds this lock."""
    path = world.user.home.root / lock
    with suppress(ValueError, psutil.NoSuchProcess):
        return [psutil.Process(int(path.read_text()))] if locks.is_held(path) else []
    return []


def _servers(world):
    found = []
    for agent in world.agents:
        with suppress(AttributeError, psutil.NoSuchProcess):
            found.append(psutil.Process(agent.process.pid))
    return found


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@fault
def a_server_is_killed(world, chance):
    servers = _servers(world)
    _kill(chance.sample(servers, min(1, len(servers))))
    yield


@fault
def the_hub_is_killed(world, _):
    _kill(_holder(world, "hub.lock"))
    yield


@fault
def the_broker_is_killed(world, _):
    _kill(_holder(world, "nats.lock"))
    yield


@fault
def the_brokers_data_is_deleted(world, chance):
    if chance.random() < 0.5:
        _kill(_holder(world, "hub.lock") + _holder(world, "nats.lock"))
    shutil.rmtree(world.user.home.nats, ignore_errors=True)
    yield


@fault
def the_index_is_deleted(world, _):
    shutil.rmtree(world.user.home.index, ignore_errors=True)
    yield


def _limit_files(world, size):
    for parent in _servers(world) + _holder(world, "hub.lock"):
        with suppress(psutil.NoSuchProcess):
            for process in (parent, *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


@fault
def the_disk_fills(world, chance):
    """For real on a small file system. Elsewhere the kernel refuses to let the home's processes grow a file."""
    world.disk_full_until = float("inf")
    if world.small_disk:
        ballast = world.small_disk / "ballast"
        with suppress(OSError), open(ballast, "wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        yield
        ballast.unlink()
    else:
        _limit_files(world, chance.choice([0, 150]))
        yield
        for _ in range(2):  # One may have started a child meanwhile.
            _limit_files(world, psutil.RLIM_INFINITY)
    world.disk_full_until = time.monotonic()


@fault
def the_remote_fails(world, chance):
    remote, token = world.remote, world.remote.token
    match chance.choice(["down", "hanging", "token", "protected", "secret"]):
        case "down":
            remote.down = True
        case "hanging":
            remote.answering.clear()
        case "token":
            remote.token = "expired"
        case "protected":
            remote.refuse("GH006: Protected branch update failed")
        case "secret":
            remote.refuse("GH013: Repository rule violations found. GITHUB PUSH PROTECTION")
    yield
    remote.down, remote.token = False, token
    remote.answering.set()
    remote.refuse("", when="false")


@fault
def a_webhook_fails(world, chance):
    receiver, status = chance.choice([world.feed, world.feed, world.whole]), chance.choice(STATUSES)
    receiver.answer = lambda _: (status, {"retry-after": "1"})
    yield
    receiver.answer = lambda _: 200


@fault
def notion_fails(world, chance):
    notion = chance.choice([world.pages, world.pages, world.page])
    status = chance.choice([None, 400, 401, 403, 404, 409, 429, 500, 503, 504, 529])
    saved = status in (None, 500, 503, 504) and chance.random() < 0.7
    notion.fault = lambda _: Fault(status, saved=saved, retry_after=int(status == 429))
    yield
    notion.fault = lambda _: None


@fault
def a_service_fails(world, chance):
    service = chance.choice([world.google, world.slack, world.s3])
    match chance.choice(["refuses", "refuses", "hangs", "fails after saving"]):
        case "refuses":
            service.answer(chance.choice(STATUSES))
        case "hangs":
            service.awake.clear()
        case _:
            service.after = lambda _: service.failure(500)
    yield
    service.answer(None)
    service.after = lambda _: None
    service.awake.set()
