"""A report in Prometheus's terms. No label holds a note's path or a cause."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from hub import __version__
from hub.daemon.report import Report

OUTCOMES = ("delivered", "retry", "blocked", "refused")
"""Each is exported from zero, or `increase()` would miss its first occurrence."""


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"memstream_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: dict[str, float | None]) -> Metric:
    family = GaugeMetricFamily(f"memstream_{name}", meaning, labels=[label])
    for key, value in values.items():
        if value is not None:
            family.add_metric([key], value)
    return family


@dataclass
class Metrics(Collector):
    status: Report
    writes: int

    def collect(self) -> Iterator[Metric]:
        status, store, stream = self.status, self.status.store, self.status.stream
        yield InfoMetricFamily("memstream_build", "The hub's version.", {"version": __version__})
        yield CounterMetricFamily("memstream_writes", "Commits that the store has gained.", self.writes)
        yield _gauge("notes", "Notes in the store.", store.notes)
        yield _gauge("problems", "Problems that `memstream status` lists.", len(status.problems))
        yield _gauge("unpushed_commits", "Commits that the remote does not have yet.", store.unpushed)
        yield _gauge("unpushed_age_seconds", "The age of the oldest unpushed commit.", store.unpushed_seconds)
        yield _gauge("stream_up", "1 while the hub can read its stream.", stream is not None)
        if stream:
            yield _gauge("relay_lag_commits", "Final commits that are not published yet.", stream.behind)
            yield _gauge("relay_lag_seconds", "The age of the oldest of them.", stream.lag_seconds)
            yield from self._sinks()
        yield _gauges(
            "source_up",
            "0 while a source cannot be read.",
            "source",
            {source.name: source.state not in ("failing", "misconfigured") for source in status.sources},
        )

    def _sinks(self) -> Iterator[Metric]:
        sinks = self.status.sinks
        for name, meaning, values in (
            ("backlog_events", "Events not yet handled.", [sink.backlog for sink in sinks]),
            ("lag_seconds", "The age of the oldest undelivered event.", [sink.lag_seconds for sink in sinks]),
            ("dead_letters", "Parked events.", [sink.dead_letters for sink in sinks]),
            ("differing_notes", "Notes that a mirror refused.", [len(sink.differing) for sink in sinks]),
            (
                "heartbeat_timestamp_seconds",
                "When the sink's runner last reported.",
                [sink.heartbeat or None for sink in sinks],
            ),
        ):
            names = (sink.name for sink in sinks)
            yield _gauges(f"sink_{name}", meaning, "sink", dict(zip(names, values, strict=True)))
        states = GaugeMetricFamily(
            "memstream_sink_state", "1 for the current state.", labels=["sink", "state"]
        )
        attempts = CounterMetricFamily("memstream_sink_attempts", "By outcome.", labels=["sink", "outcome"])
        for sink in sinks:
            states.add_metric([sink.name, sink.state], 1)
            for outcome, count in (dict.fromkeys(OUTCOMES, 0) | sink.attempts).items():
                attempts.add_metric([sink.name, outcome], count)
        yield from (states, attempts)
