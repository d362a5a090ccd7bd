"""Importing again whenever the source changes."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from hub.errors import MemstreamError, describe
from hub.importer.importer import Importer, Stopped
from hub.importer.summary import Summary

BLIND_SECONDS = 60
"""Between passes over a source that has no version."""
LONGEST_RETRY = 10
REST = 20
"""Asking for the version takes at most one part in this many of the time, however large the source."""


class Outcome(NamedTuple):
    version: str | None
    """What the source said before the pass, so that a change during it leads to another."""
    result: Summary | MemstreamError


def as_known(error: Exception) -> MemstreamError:
    """A source from another package may raise anything."""
    return error if isinstance(error, MemstreamError) else MemstreamError(f"{describe(error)}.")


def follow(importer: Importer, stop: threading.Event) -> Iterator[Outcome]:
    """The outcome of each pass, until `stop` is set. A failed pass is tried again."""
    importer = replace(importer, following=True, stop=stop)
    imported: str | None = None
    pause = retry = 0.0
    with closing(importer.source) as source:
        while not stop.wait(pause):
            version, began = None, time.thread_time()
            try:
                version = source.version()
                pause = max(source.poll_seconds, REST * (time.thread_time() - began))
                if version is None:
                    pause = BLIND_SECONDS
                elif version == imported:
                    continue
                result: Summary | MemstreamError = importer.run()
                imported, retry = version, 0
            except Stopped:
                return
            except Exception as error:
                result = as_known(error)
                source.close()
                imported = None
                pause = retry = min(LONGEST_RETRY, retry * 2 or source.poll_seconds)
            yield Outcome(version, result)
