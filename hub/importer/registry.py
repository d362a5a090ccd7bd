"""From a `[sources.NAME]` table, or a command's arguments, to a source."""

from hub import plugins
from hub.config import Table, expand, variables
from hub.home import Home
from hub.importer.contract import Source

GROUP = "memstream.sources"


def build_source(home: Home, table: Table) -> Source:
    kind: type[Source] = plugins.load(GROUP, table.get("type"))
    settings = {key: value for key, value in table.items() if key != "type"}
    source = plugins.validate(kind, kind.model_validate, settings)
    source._clone = home.clone.resolve()
    return source


def build_configured(home: Home, table: Table) -> Source:
    """From a table whose `${NAME}`s are not filled in yet."""
    return build_source(home, expand(table, variables(home)))
