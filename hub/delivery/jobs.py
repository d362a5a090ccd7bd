"""Asking a sink's runner to replay or verify. Only the runner has the sink's code and credentials.

The asker repeats its request until the job ends, and each answer is the progress so far. So a job stops
when nobody asks any more, and a runner that has restarted takes it up again.
"""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from nats.errors import Error as NatsError
from pydantic import BaseModel, Field

from hub.delivery.contract import Drift
from hub.delivery.records import Records
from hub.errors import BrokerError, MemstreamError

MOST_PATHS = 500
"""In each list of an answer, which has to fit in one message."""
_PATIENCE_SECONDS = 30


class Job(BaseModel):
    format: Literal[1] = 1
    kind: Literal["replay", "verify", "check"]
    to: str | None = Field(default=None, repr=False)
    settings: dict[str, Any] = Field(default_factory=dict, repr=False)
    """What else differs at the other target, such as its token."""
    at: str | None = None
    """The last commit to play."""
    since: str | None = None
    """The commit after which to play. Empty is before the first."""
    history: bool = False
    dry_run: bool = False
    restart: bool = False
    repair: bool = False


class Request(BaseModel):
    asker: str
    job: Job
    stop: bool = False


class Progress(BaseModel):
    state: Literal["waiting", "running", "finished", "failed"] = "running"
    done: int = 0
    total: int = 0
    unit: Literal["note", "event", "commit"] = "note"
    resumed: bool = False
    commit: str | None = None
    requests: int | None = None
    seconds: float | None = None
    """With `requests`, a dry run's estimate."""
    refused: dict[str, str] = {}
    checked: bool = False
    """A check passed, as opposed to the sink having none."""
    drift: Drift | None = None
    """What `verify` found. None if the target cannot be read back."""
    drift_count: int = 0
    left_count: int | None = None
    """How many differences are left after a repair."""
    cause: str = ""
    fix: str = ""


def job_subject(records: Records) -> str:
    return f"{records.stream.layout.runner(records.name)}.job"


async def run_job(records: Records, job: Job, show: Callable[[Progress], None] = lambda _: None) -> Progress:
    """The finished job. If it fails, this raises its cause."""
    client, subject = records.stream.client, job_subject(records)
    request, heard_at, pause = Request(asker=os.urandom(8).hex(), job=job), time.monotonic(), 0.01
    try:
        while True:
            try:
                reply = await client.request(subject, request.model_dump_json().encode(), 5)
            except NatsError:
                if time.monotonic() - heard_at > _PATIENCE_SECONDS:
                    raise BrokerError(
                        f"The runner of {records.name} stopped answering.",
                        "Start it again, and repeat this command to resume.",
                    ) from None
            else:
                heard_at, progress = time.monotonic(), Progress.model_validate_json(reply.data)
                if progress.state == "failed":
                    raise MemstreamError(progress.cause, progress.fix)
                show(progress)
                if progress.state == "finished":
                    return progress
            await asyncio.sleep(pause := min(0.2, pause * 1.5))
    finally:
        request.stop = True
        with suppress(NatsError):
            await client.request(subject, request.model_dump_json().encode(), 1)
