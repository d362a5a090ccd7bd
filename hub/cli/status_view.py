"""A report, as text."""

from hub.cli.output import duration, plural, table
from hub.daemon.report import Report
from hub.delivery.control import SinkStatus
from hub.importer.status import SourceStatus


def render(status: Report) -> str:
    store, hub, stream = status.store, status.hub, status.stream
    rows = [("store", f"{plural(store.notes, 'note')} at {store.commit[:8]} in {store.path}")]
    if store.remote:
        waiting = f"{plural(store.unpushed, 'commit')} unpushed for {duration(store.unpushed_seconds)}"
        rows.append(("remote", f"{waiting if store.unpushed else 'up to date'}: {store.remote}"))
    rows.append(
        (
            "hub",
            f"running as process {hub.get('pid')} {hub.get('url') or ''}"
            if hub["running"]
            else "not running",
        )
    )
    if stream:
        progress = f"{plural(stream.behind, 'commit')} behind" if stream.behind else "up to date"
        rows.append(("stream", f"{progress}: store {store.id} on {stream.broker}"))
    rows += [(f"source {source.name}", source_line(source)) for source in status.sources]
    rows += [(f"sink {sink.name}", sink_line(sink)) for sink in status.sinks]
    lines = [table(rows)]
    for problem in status.problems:
        lines.append(f"\n! {problem['where']}: {problem['cause']}\n  {problem['fix']}".rstrip())
    if status.behind:
        lines.append(f"\nBehind: {', '.join(status.behind)}.")
    elif status.ok:
        lines.append("\nEverything is delivered." if status.sinks or store.remote else "\nAll is well.")
    return "\n".join(lines)


def source_line(source: SourceStatus) -> str:
    parts: list[str] = ["up to date" if source.caught_up else source.state]
    if counts := source.counts:
        parts.append(plural(counts["created"] + counts["updated"] + counts["unchanged"], "note"))
        others = {
            "left out": counts["left_out"] - source.kept,
            "kept as changed here": source.kept,
            "bad": counts["bad"],
        }
        parts += [f"{count:,} {name}" for name, count in others.items() if count]
    return f"{', '.join(parts)} ({source.type})"


def sink_line(sink: SinkStatus) -> str:
    parts = ["up to date" if sink.caught_up and sink.state in ("idle", "delivering") else sink.state]
    if sink.state == "standby":
        parts = [f"standby for {sink.host}"]
    if sink.backlog:
        parts.append(f"{plural(sink.backlog, 'event')} waiting for {duration(sink.lag_seconds)}")
    if sink.dead_letters:
        parts.append(plural(sink.dead_letters, "dead letter"))
    return f"{', '.join(parts)} ({sink.type})"
