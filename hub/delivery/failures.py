"""The three ways in which a delivery fails. A sink names the kind; the runner acts on it.

Their text appears in status, logs and dead letters, so it must hold no secret and no note's text.
"""

import math
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


class Failure(Exception):
    def __init__(self, cause: str, *, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix


class Retry(Failure):
    """It will pass. The runner tries again without limit. Any other exception counts as this."""

    def __init__(self, cause: str, *, fix: str = "", after: float | None = None) -> None:
        super().__init__(cause, fix=fix)
        self.after = after


class Blocked(Failure):
    """It needs the operator. The runner holds its place, shows the fix, and tries again slowly."""


class Refused(Failure):
    """The target will never take this one. The runner parks it as a dead letter and goes on."""


def http_failure(status: int, cause: str, *, fix: str = "", retry_after: str | None = None) -> Failure:
    """The usual meaning of an HTTP status that is not a success. `fix` is for a blocked sink."""
    if status >= 500 or status in (408, 409, 423, 425, 429):
        return Retry(cause, after=_seconds(retry_after))
    if status < 400 or status in (401, 402, 403, 404, 405, 407, 410):
        return Blocked(cause, fix=fix)
    return Refused(cause)


def _seconds(retry_after: str | None) -> float | None:
    try:
        seconds = float(retry_after or "")
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after or "") - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return None
    return min(max(seconds, 0), 86400) if math.isfinite(seconds) else None
