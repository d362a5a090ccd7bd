"""Who changed what, in a Slack channel."""

from sinks.slack.sink import Slack

__all__ = ["Slack"]
