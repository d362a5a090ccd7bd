"""From a `[sinks.NAME]` table to a sink."""

from hub import plugins
from hub.config import Table, expand
from hub.delivery.contract import Sink

GROUP = "memstream.sinks"


def sink_class(name: object) -> type[Sink]:
    found: type[Sink] = plugins.load(GROUP, name)
    return found


def build_sink(table: Table, variables: dict[str, str]) -> Sink:
    settings = expand(table, variables)
    kind = sink_class(settings.pop("type", None))
    return plugins.validate(kind, kind.configure, settings)
