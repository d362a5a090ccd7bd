"""Which column means what. NotNessie documents its tables but not their columns, so the catalogue is asked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from psycopg import Connection

from hub.source import SourceError

# For each field, the spellings that it may have, without case or underscores. Those in one group are
# equally likely, so two of them in a table are a doubt. A later group counts only if the earlier are absent.
_COMMON = {
    "id": ["id", "uuid uid"],
    "project": ["projectid project projectref projectkey projectfk"],
    "created": ["createdat created createdon insertedat createdtime"],
    "updated": ["updatedat updated updatedon modifiedat modified lastmodified updatedtime"],
    "deleted": ["deleted isdeleted deletedat deletedon softdeleted removed isremoved removedat"],
    "tags": ["tags labels"],
}
FIELDS = {
    "projects": {
        "id": ["id", "projectid uuid"],
        "name": ["name projectname", "title"],
        "root": ["rootpath", "root path rootdir repopath directory"],
    },
    "memories": {
        **_COMMON,
        "type": ["type memorytype", "kind category"],
        "title": ["title", "name subject heading topic"],
        "text": ["content body text", "details detail description markdown", "summary"],
        "confidence": ["confidence confidencescore confidencelevel"],
        "severity": ["severity severitylevel"],
        "files": ["appliestofiles", "files filepaths appliesto relatedfiles"],
        "pinned": ["pinned ispinned pinnedat"],
    },
    "verified_commands": {
        **_COMMON,
        "command": ["command cmd commandtext commandline"],
        "text": ["purpose description", "notes note"],
        "exit_code": ["lastexitcode", "exitcode exitstatus"],
        "updated": ["lastrunat lastverifiedat verifiedat lastrun ranat", *_COMMON["updated"]],
    },
    "task_summaries": {
        **_COMMON,
        "title": ["task", "title taskname tasktitle taskdescription"],
        "text": ["summary", "content body text"],
        "files": ["changedfiles fileschanged", "files"],
        "commands": ["commandsrun", "commands"],
        "outcome": ["outcome", "result status"],
        "todos": ["newtodos", "todos followups"],
    },
    "memory_sources": {"memory": ["memoryid memory"]},
}
ESSENTIAL = {
    "projects": ("id",),
    "memories": ("id", "text", "type"),
    "verified_commands": ("command",),
    "task_summaries": ("id", "text"),
    "memory_sources": (),
}
_SINGULAR = {"memories": "memory", "task_summaries": "task_summary"}
_POINTS_AT = {"project": "projects", "memory": "memories"}
_MAY_MEAN_DELETED = re.compile("delet|remov|archiv|trash|activ|forgot|hidden|tombstone|live|gone")
_VECTOR_TYPES = ("vector", "halfvec", "sparsevec", "tsvector", "_float4", "_float8")

_CATALOGUE = """
SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), a.attname, t.typname,
       has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT'),
       EXISTS (SELECT FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype = 'p' AND k.conkey = ARRAY[a.attnum]),
       (SELECT min(target.relname::text) FROM pg_constraint k JOIN pg_class target ON target.oid = k.confrelid
        WHERE k.conrelid = c.oid AND k.contype = 'f' AND k.conkey = ARRAY[a.attnum])
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
WHERE c.relkind IN ('r', 'p', 'v', 'm') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
ORDER BY n.nspname, c.relname, a.attnum
"""


def plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


@dataclass
class Column:
    name: str
    type: str
    readable: bool
    is_key: bool
    points_at: str | None

    @property
    def is_vector(self) -> bool:
        return self.type in _VECTOR_TYPES or bool(
            re.search("(?:embedding|^vector)s?(?:json)?$", plain(self.name))
        )


@dataclass
class Table:
    schema: str
    name: str
    visible: bool
    columns: list[Column] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    """The column of each field that has one."""

    @property
    def wanted(self) -> list[str]:
        return [
            c.name for c in self.columns if c.name in self.fields.values() or (c.readable and not c.is_vector)
        ]

    @property
    def unknown(self) -> list[str]:
        return [name for name in self.wanted if name not in self.fields.values()]

    def describe(self, role: str) -> str:
        line = ", ".join(f"{name}={column}" for name, column in self.fields.items())
        skipped = [column.name for column in self.columns if column.name not in self.wanted]
        if self.unknown and role != "projects":
            line += f"; kept in frontmatter: {', '.join(self.unknown)}"
        return f"{role} ({self.schema}.{self.name}): {line}" + f"; not read: {', '.join(skipped)}" * bool(
            skipped
        )


def check_map(chosen: Mapping[str, str]) -> None:
    for key in chosen:
        role, _, name = key.partition(".")
        if role not in FIELDS:
            raise ValueError(f"`{role}` is not one of {', '.join(FIELDS)}")
        if name and name not in FIELDS[role]:
            raise ValueError(f"`{name}` is not one of the fields of {role}: {', '.join(FIELDS[role])}")


def discover(connection: Connection[Any], chosen: Mapping[str, str]) -> dict[str, Table]:
    """The tables that exist, by NotNessie's name for them. `chosen` overrides any guess."""
    everything: dict[tuple[str, str], Table] = {}
    for schema, name, visible, *column in connection.execute(_CATALOGUE):
        everything.setdefault((schema, name), Table(schema, name, visible)).columns.append(Column(*column))
    memories = _find_table("memories", list(everything.values()), chosen, None)
    if memories is None:
        found = ", ".join(f"{schema}.{name}" for schema, name in list(everything)[:30]) or "no tables"
        raise SourceError(
            f"The database has no table of memories. It has {found}.",
            "Check the database's name, or name the table with `--map memories=SCHEMA.TABLE`.",
        )
    tables = {
        role: table
        for role in FIELDS
        if (table := _find_table(role, list(everything.values()), chosen, memories.schema))
    }
    for role, table in tables.items():
        _map_columns(role, table, tables, chosen)
    return tables


def _find_table(
    role: str, tables: list[Table], chosen: Mapping[str, str], schema: str | None
) -> Table | None:
    if role in chosen:
        found = [table for table in tables if chosen[role] in (table.name, f"{table.schema}.{table.name}")]
        if chosen[role] and not found:
            raise SourceError(f"The database has no table {chosen[role]}.", f"Correct `--map {role}=…`.")
    else:
        names = plain(role), plain(_singular(role))
        found = [
            table
            for table in tables
            if plain(table.name).removeprefix("notnessie") in names and schema in (None, table.schema)
        ]
    found = [table for table in found if table.visible] or found
    if len(found) > 1:
        listed = ", ".join(f"{table.schema}.{table.name}" for table in found)
        raise SourceError(
            f"Several tables could be {role}: {listed}.", f"Choose with `--map {role}=SCHEMA.TABLE`."
        )
    return found[0] if found else None


def _singular(role: str) -> str:
    return _SINGULAR.get(role, role.removesuffix("s"))


def _map_columns(role: str, table: Table, tables: dict[str, Table], chosen: Mapping[str, str]) -> None:
    def unclear(name: str, cause: str) -> SourceError:
        listed = ", ".join(f"{column.name} ({column.type})" for column in table.columns)
        or_none = "" if name in ESSENTIAL[role] else f", or `--map {role}.{name}=` if there is none"
        return SourceError(
            f"{cause} {table.name} has: {listed}.", f"Choose with `--map {role}.{name}=COLUMN`{or_none}."
        )

    given = {name: chosen[f"{role}.{name}"] for name in FIELDS[role] if f"{role}.{name}" in chosen}
    for name, spellings in FIELDS[role].items():
        if name in given:
            found = [column for column in table.columns if column.name == given[name]]
            if given[name] and not found:
                raise unclear(name, f"There is no column {given[name]}.")
        else:
            taken = {*given.values(), *table.fields.values()}
            free = [column for column in table.columns if column.name not in taken]
            found = _candidates(role, name, spellings, free, tables)
        if name == "deleted" and len(found) > 1:
            found = [column for column in found if column.type == "bool"] or found  # A flag, and its time.
        if len(found) == 1:
            table.fields[name] = found[0].name
        elif name in ESSENTIAL[role] or (found and name in ("deleted", "project")):
            raise unclear(name, f"It is unclear which column holds the {name} of {role}.")
    for name in ("deleted", "project"):
        if (
            name in FIELDS[role]
            and name not in {*given, *table.fields}
            and _cannot_do_without(role, name, table, tables)
        ):
            raise unclear(name, f"It is unclear which column of {role} is the `{name}` one.")
    if not all(column.readable for column in table.columns if column.name in table.fields.values()):
        raise SourceError(
            f"This role may not read {table.schema}.{table.name}.",
            f"GRANT it USAGE on the schema and SELECT on the table, or leave the table out with `--map {role}=`.",
        )


def _candidates(
    role: str, name: str, spellings: list[str], free: list[Column], tables: dict[str, Table]
) -> list[Column]:
    if name == "id" and (keys := [column for column in free if column.is_key]):
        return keys
    target = tables.get(_POINTS_AT.get(name, ""))
    if target and (links := [column for column in free if column.points_at == target.name]):
        return links
    prefix = plain(_singular(role))
    for group in spellings:
        if found := [
            c for c in free if {plain(c.name), plain(c.name).removeprefix(prefix)} & set(group.split())
        ]:
            return found
    return []


def _cannot_do_without(role: str, name: str, table: Table, tables: dict[str, Table]) -> bool:
    """Guessing that there is no such column would revive deleted memories, or make a project's global."""
    if name == "project":
        return "projects" in tables
    unknown = [column for column in table.columns if column.name in table.unknown]
    return any(
        _MAY_MEAN_DELETED.search(plain(column.name))
        or (role == "memories" and (column.type == "bool" or plain(column.name) in ("status", "state")))
        for column in unknown
    )
