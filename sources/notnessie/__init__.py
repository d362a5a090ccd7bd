"""NotNessie's PostgreSQL database, read in one read-only transaction."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import Connection, IsolationLevel, sql
from psycopg.conninfo import conninfo_to_dict
from pydantic import SecretStr, field_validator

from hub.source import Item, Source, SourceError
from sources.notnessie.rows import to_item
from sources.notnessie.schema import Table, check_map, discover

RECORD_TABLES = ("memories", "verified_commands", "task_summaries")
CONNECT_SECONDS = 5


class NotNessie(Source):
    url: SecretStr
    """The database, as in NotNessie's DATABASE_URL."""
    project: str | None = None
    """Only this project: its name, root path or id."""
    map: dict[str, str] = {}
    """Overrides a guess, as in `memories.text = "body"` or `memories = "app.notes"`."""

    poll_seconds = 0.5

    _connection: Connection[Any] | None = None
    _version: tuple[str, str] = ("", "")
    _remarks: list[str] = []
    _total: int | None = None

    @field_validator("map", mode="before")
    @classmethod
    def _flatten(cls, chosen: Any) -> Any:
        """TOML reads `memories.text = …` as a table inside a table."""
        if not isinstance(chosen, dict):
            return chosen
        flat: dict[str, Any] = {}
        for key, value in chosen.items():
            flat |= (
                {f"{key}.{name}": item for name, item in value.items()}
                if isinstance(value, dict)
                else {key: value}
            )
        check_map(flat)
        return flat

    def total(self) -> int | None:
        return self._total

    def remarks(self) -> list[str]:
        return self._remarks

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def version(self) -> str:
        """A checksum of the rows, worked out again only after something on the server has written."""
        with self._transaction() as connection:
            snapshot = _one(connection, sql.SQL("SELECT txid_current_snapshot()::text"))
            if snapshot != self._version[0]:
                checksum = sql.SQL("SELECT sum(hashtextextended(to_jsonb(r)::text, 0)) FROM ({}) r")
                tables = discover(connection, self.map).values()
                self._version = snapshot, str([_one(connection, checksum.format(_select(t))) for t in tables])
        return self._version[1]

    def read(self) -> Iterator[Item]:
        with self._transaction() as connection:
            tables = discover(connection, self.map)
            self._remarks = [table.describe(role) for role, table in tables.items()]
            projects, only = self._projects(connection, tables.get("projects"))
            selects = {role: _select(tables[role], only) for role in RECORD_TABLES if role in tables}
            count = sql.SQL("SELECT count(*) FROM ({}) r")
            self._total = sum(_one(connection, count.format(select)) for select in selects.values())
            for role, select in selects.items():
                table = tables[role]
                top = _top_confidence(connection, table)
                with connection.cursor(name=f"memstream_{role}") as cursor:
                    cursor.itersize = 500
                    cursor.execute(
                        _rows(table, select, tables.get("memory_sources") if role == "memories" else None)
                    )
                    for row, provenance in cursor:
                        yield to_item(role, table, {"provenance": provenance} | row, projects, top)

    def _projects(
        self, connection: Connection[Any], table: Table | None
    ) -> tuple[dict[str, str], str | None]:
        """Each project's path by its id, and the id of the one that was asked for."""
        if table is None:
            return {}, self.project
        rows = connection.execute(sql.SQL("SELECT to_jsonb(r) FROM ({}) r").format(_select(table)))
        known = {
            str(row[table.fields["id"]]): [
                str(row.get(table.fields.get(name)) or "") for name in ("root", "name")
            ]
            for (row,) in rows
        }
        places = {key: root or name or key for key, (root, name) in known.items()}
        if self.project is None:
            return places, None
        wanted = self.project.rstrip("/")
        found = [key for key, (root, name) in known.items() if wanted in (key, root.rstrip("/"), name)]
        if len(found) != 1:
            listed = ", ".join(sorted(places[key] for key in found or places)) or "none"
            cause = f"Several projects are called {wanted}" if found else f"There is no project {wanted}"
            raise SourceError(f"{cause}.", f"Choose one by its path: {listed}.")
        return places, found[0]

    @contextmanager
    def _transaction(self) -> Iterator[Connection[Any]]:
        try:
            connection = self._connection = self._connection or self._connect()
            with connection.transaction():
                connection.execute("SET LOCAL TIME ZONE 'UTC'")
                yield connection
        except psycopg.Error as error:
            self.close()
            cause = error.diag.message_primary or str(error).partition("\n")[0]
            raise SourceError(
                f"Cannot read NotNessie's database: {cause.rstrip('.')}.",
                "Check that PostgreSQL runs, and that the URL is NotNessie's DATABASE_URL.",
            ) from None

    def _connect(self) -> Connection[Any]:
        # Prisma's `schema` is unknown to libpq, and the tables are looked for in every schema.
        url = re.sub(r"(?<=[?&])schema=[^&]*&?", "", self.url.get_secret_value()).rstrip("?&")
        try:
            settings: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error:  # Its message may quote the password.
            settings = {}
        # An unescaped @ or / in a password puts part of it where connection errors would quote it.
        misread = "@" in f"{settings.get('host')}{settings.get('dbname')}" or not all(
            port.isdigit() for port in str(settings.get("port", 0)).split(",")
        )
        if not settings or misread:
            raise SourceError(
                "That is not a PostgreSQL URL.",
                "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @ and %2F for / in the password.",
            )
        defaults: dict[str, Any] = {
            "connect_timeout": CONNECT_SECONDS,
            "application_name": "memstream",
            "client_encoding": "utf8",
        }
        connection = psycopg.connect(**defaults | settings, prepare_threshold=None)
        connection.read_only = True
        connection.isolation_level = IsolationLevel.REPEATABLE_READ  # Every table as of one moment.
        return connection


def _one(connection: Connection[Any], query: sql.SQL | sql.Composed) -> Any:
    return connection.execute(query).fetchall()[0][0]


def _select(table: Table, project: str | None = None) -> sql.Composed:
    columns = sql.SQL(", ").join(map(sql.Identifier, table.wanted))
    query = sql.SQL("SELECT {} FROM {}").format(columns, sql.Identifier(table.schema, table.name))
    if project is None:
        return query
    if "project" not in table.fields:
        return query + sql.SQL(" WHERE false")
    return query + sql.SQL(" WHERE {}::text = {}").format(sql.Identifier(table.fields["project"]), project)


def _rows(table: Table, select: sql.Composed, sources: Table | None) -> sql.Composed:
    """Each row as JSON, which gives every column type a form that frontmatter can hold, and its provenance."""
    if sources is None or "memory" not in sources.fields:
        return sql.SQL("SELECT to_jsonb(r), NULL FROM ({}) r").format(select)
    return sql.SQL(
        "SELECT to_jsonb(r), p.items FROM ({rows}) r LEFT JOIN ("
        " SELECT s.{link}::text AS memory,"
        " jsonb_agg(jsonb_strip_nulls(to_jsonb(s)) - {name} ORDER BY to_jsonb(s)::text) AS items"
        " FROM ({sources}) s GROUP BY 1"
        ") p ON p.memory = r.{id}::text"
    ).format(
        rows=select,
        sources=_select(sources),
        link=sql.Identifier(sources.fields["memory"]),
        name=sources.fields["memory"],
        id=sql.Identifier(table.fields["id"]),
    )


def _top_confidence(connection: Connection[Any], table: Table) -> float:
    if "confidence" not in table.fields:
        return 0
    query = sql.SQL("SELECT max({0}::text::float) FROM ({1}) r WHERE jsonb_typeof(to_jsonb({0})) = 'number'")
    return _one(connection, query.format(sql.Identifier(table.fields["confidence"]), _select(table))) or 0
