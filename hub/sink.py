"""The public sink API: everything that a sink, built in or anyone's own, imports from memstream."""

from hub.delivery.contract import Drift, Feed, Mirror, Sink, State, View
from hub.delivery.failures import Blocked, Failure, Refused, Retry, http_failure
from hub.delivery.pace import RateLimit
from hub.delivery.threads import blocking
from hub.notes.note import Note, timestamp, whole_text
from hub.stream.event import Checkpoint, Event

__all__ = [
    "Blocked",
    "Checkpoint",
    "Drift",
    "Event",
    "Failure",
    "Feed",
    "Mirror",
    "Note",
    "RateLimit",
    "Refused",
    "Retry",
    "Sink",
    "State",
    "View",
    "blocking",
    "http_failure",
    "timestamp",
    "whole_text",
]
