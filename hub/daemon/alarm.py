"""Telling what is stuck from what is merely under way."""

from hub.daemon.report import Report


def needs_attention(status: Report, max_lag: float) -> bool:
    """Whether there is a problem, or something is behind that no hub works on or that has waited too long."""
    if status.problems or (status.behind and status.stream is None):
        return True
    waits = {f"sink {sink.name}": sink.lag_seconds for sink in status.sinks}
    waits["remote"] = status.store.unpushed_seconds
    waits["stream"] = status.stream.lag_seconds if status.stream else 0
    return any(waits.get(part, 0) >= max_lag for part in status.behind)
