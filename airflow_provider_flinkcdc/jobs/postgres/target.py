"""PostgreSQL as a mirror's target.

Flink's sink quotes no column here. So a table with a name that needs quotes is written through a view that has none.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

from airflow_provider_flinkcdc.compare.side import counterpart
from airflow_provider_flinkcdc.databases.postgres_dialect import PostgresDialect
from airflow_provider_flinkcdc.flink.sql import create_table, identifier
from airflow_provider_flinkcdc.jobs.connector_options import jdbc_url
from airflow_provider_flinkcdc.jobs.connectors import JDBC
from airflow_provider_flinkcdc.jobs.feed import Carried, Feed, Part, query
from airflow_provider_flinkcdc.jobs.postgres import types
from airflow_provider_flinkcdc.jobs.sql_target import SqlTarget
from airflow_provider_flinkcdc.jobs.systems import portable_columns
from airflow_provider_flinkcdc.jobs.target import Alteration
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table

_RESERVED = re.compile(
    r"all|analyse|analyze|and|any|array|as|asc|asymmetric|authorization|binary|both|case|cast|check|collate|collation"
    r"|column|concurrently|constraint|create|cross|current_\w+|default|deferrable|desc|distinct|do|else|end|except"
    r"|false|fetch|for|foreign|freeze|from|full|grant|group|having|ilike|in|initially|inner|intersect|into|is|isnull"
    r"|join|lateral|leading|left|like|limit|localtime|localtimestamp|natural|not|notnull|null|offset|on|only|or|order"
    r"|outer|overlaps|placing|primary|references|returning|right|select|session_user|similar|some|symmetric|system_user"
    r"|table|tablesample|then|to|trailing|true|union|unique|user|using|variadic|verbose|when|where|window|with"
)
_MAX_NAME_BYTES = 63
quote = PostgresDialect().quote


class PostgresTarget(SqlTarget):
    jars = (JDBC, types.DRIVER_JAR)

    def creation(self, table: MirroredTable) -> str:
        wanted = _wanted_types(table)
        columns = [f"{quote(c.name)} {wanted[c.name]}{'' if c.nullable else ' NOT NULL'}" for c in table.columns]
        parts = ",\n  ".join([*columns, f"PRIMARY KEY ({', '.join(map(quote, table.key))})"])
        return f"CREATE TABLE IF NOT EXISTS {quote(table.target)} (\n  {parts}\n)"

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        existing = self.database.describe(table.target)
        if existing is None:
            return None
        wanted, values = _wanted_types(table), portable_columns(table)
        added = tuple(name for name in wanted if not counterpart(name, existing.column_names))
        clauses = [f"ADD COLUMN IF NOT EXISTS {quote(name)} {wanted[name]}" for name in added]
        modified, relaxed = [], []
        for name in dict.fromkeys([*wanted, *copied_so_far]):
            if (own := counterpart(name, existing.column_names)) is None:
                continue
            found, narrower = existing.column(own), types.portable(existing.column(own))
            if name in wanted and not types.holds(found, values[name]) and narrower and values[name].holds(narrower):
                modified.append(own)
                clauses.append(f"ALTER COLUMN {quote(own)} TYPE {wanted[name]}")
            if not found.nullable and (name not in wanted or table.source.column(name).nullable):
                relaxed.append(own)
                clauses.append(f"ALTER COLUMN {quote(own)} DROP NOT NULL")
        if not clauses:
            return None
        sql = f"ALTER TABLE {quote(table.target)}\n  " + ",\n  ".join(clauses)
        if modified and self.database.describe(_view_name(table)):
            # A view keeps its columns' types from changing.
            sql = f"DROP VIEW IF EXISTS {_view_name(table)};\n{sql};\n{_view(table, existing)}"
        # What is altered fits by construction, so `problems` judges only the rest.
        untouched = tuple(column for column in existing.columns if column.name not in (*modified, *relaxed))
        return Alteration(sql, existing.but(columns=untouched), added, tuple(modified))

    def preparation(self, table: MirroredTable) -> str | None:
        if not _needs_view(table):
            return None
        view = self.database.describe(_view_name(table))
        if view and all(_alias(column.name) in view.column_names for column in table.columns):
            return None
        return _view(table, self.database.describe(table.target))

    def run_ddl(self, statement: str) -> None:
        self.database.configure("SET lock_timeout = '15s'")
        self.database.execute(statement)

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        problems, user = [], quote(self.address.user)
        ((may_create,),) = self.database.rows("SELECT has_schema_privilege(current_schema(), 'CREATE')")
        untouched = {table.name: table for table in altered}
        for table in tables:
            for name in (table.target, *(column.name for column in table.columns)):
                if len(name.encode()) > _MAX_NAME_BYTES:
                    message = f"PostgreSQL would cut the name `{name}` to {_MAX_NAME_BYTES} bytes."
                    problems.append(Problem(message=message, fix="Set another `target`, or exclude the column."))
            if existing := self.database.describe(table.target):
                problems += _fit_problems(table, existing, untouched.get(table.target))
                problems += self._key_problems(table, existing)
            if table.target in untouched and not self._owns(table.target):
                fix = f"Run: ALTER TABLE {quote(table.target)} OWNER TO {user}; Or grant {user} its owner's role."
                problems.append(Problem(message=f"Only its owner may alter the target's `{table.target}`.", fix=fix))
            if not may_create and (not existing or self.preparation(table)):
                fix = f"Run: GRANT CREATE ON SCHEMA {quote(self.address.schema)} TO {user};"
                problems.append(Problem(message=f"{user} may not create tables in {self.address.conn_id}.", fix=fix))
        return list(dict.fromkeys(problems))

    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        through_view, values = _needs_view(table), portable_columns(table)
        rename = _alias if through_view else str
        # The server parses text as its column's type. A wait for a lock cannot be cancelled.
        url = jdbc_url(
            self.address,
            stringtype="unspecified",
            reWriteBatchedInserts="true",
            options="-c lock_timeout=20s",
            # Otherwise an error quotes the rows, and the ledger keeps errors.
            logServerErrorDetail="false",
        )
        options = {
            "connector": "jdbc",
            "url": url,
            "username": self.address.user,
            "password": self.address.password,
            "table-name": _view_name(table) if through_view else quote(table.target),
            "sink.buffer-flush.max-rows": "2000",
            "sink.buffer-flush.interval": "100ms",
        }

        def convert(column: str, value: Carried) -> str:
            # The session has the JVM's zone.
            return rf"REGEXP_REPLACE({value.sql}, '(?<=\d)$', '+00')" if values[column].kind == "instant" else value.sql

        columns = {rename(column): type_ for column, type_ in feeds[0].types.items()}
        definition = create_table(name, columns, options, map(rename, table.key))
        return Part((definition,), (f"INSERT INTO {identifier(name)} {query(feeds, convert)}",))

    def _owns(self, name: str) -> bool:
        query = "SELECT 1 FROM pg_class WHERE oid = to_regclass(%s) AND pg_has_role(relowner, 'usage')"
        return bool(self.database.rows(query, [quote(name)]))

    def _key_problems(self, table: MirroredTable, existing: Table) -> Iterator[Problem]:
        name = quote(table.target)
        keys = [_folded(key) for key in (existing.primary_key, *existing.unique_keys) if key]
        if _folded(table.key) not in keys:
            fix = f"Run: ALTER TABLE {name} ADD UNIQUE ({', '.join(map(quote, table.key))});"
            yield Problem(message=f"The target's {name} has no unique key over ({', '.join(table.key)}).", fix=fix)
        ((may_write, has_foreign_keys),) = self.database.rows(
            "SELECT (SELECT bool_and(has_table_privilege(t, p))"
            "  FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p),"
            " EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND t IN (conrelid, confrelid))"
            " FROM CAST(to_regclass(%s) AS oid) t",
            [name],
        )
        if not may_write:
            fix = f"Run: GRANT SELECT, INSERT, UPDATE, DELETE ON {name} TO {quote(self.address.user)};"
            yield Problem(message=f"The target's user may not read and write {name}.", fix=fix)
        if has_foreign_keys or any(key != _folded(table.key) for key in keys):
            yield Problem(
                message=f"The target's {name} has a foreign or second unique key. Rows arrive in any order, so it may"
                " fail the job, or pass a delete on.",
                fix="Replace it with a plain index.",
                warning=True,
            )


def _fit_problems(table: MirroredTable, existing: Table, untouched: Table | None) -> Iterator[Problem]:
    alter, wanted = f"Run: ALTER TABLE {quote(table.target)}", _wanted_types(table)
    others, through_view = {column.name: column for column in (untouched or existing).columns}, _needs_view(table)
    for name, value in portable_columns(table).items():
        found = others.pop((through_view and counterpart(name, existing.column_names)) or name, None)
        place, own = f"The target's `{table.target}`.`{name}`", table.source.column(name)
        if found is None:
            if untouched is None:
                fix = f"{alter} ADD COLUMN {quote(name)} {wanted[name]}; Or name it in `exclude_columns`."
                yield Problem(message=f"{place} does not exist.", fix=fix)
        elif found.generated or not (types.holds(found, value) or _is_same_enum(own, found)):
            message = f"{place} is {found.full_type}, which cannot take every {own.full_type}."
            yield Problem(message=message, fix=f"{alter} ALTER COLUMN {quote(found.name)} TYPE {wanted[name]};")
        elif own.nullable and not found.nullable:
            message = f"{place} is NOT NULL, and the source's may be NULL."
            yield Problem(message=message, fix=f"{alter} ALTER COLUMN {quote(found.name)} DROP NOT NULL;")
    for extra in others.values():
        if not (extra.nullable or extra.has_default or extra.generated):
            message = f"The target's `{table.target}`.`{extra.name}` is NOT NULL, has no default, and is not mirrored."
            yield Problem(message=message, fix=f"{alter} ALTER COLUMN {quote(extra.name)} DROP NOT NULL;")


def _wanted_types(table: MirroredTable) -> dict[str, str]:
    wanted = {name: types.type_for(value, table.engine) for name, value in portable_columns(table).items()}
    # jsonb would refuse some text that json holds.
    return wanted | {c.name: "json" for c in table.columns if (table.engine, c.type) == ("postgres", "json")}


def _is_same_enum(own: Column, found: Column) -> bool:
    return found.type == "enum" and found.full_type == own.full_type


def _needs_view(table: MirroredTable) -> bool:
    plain = all(re.fullmatch("[a-z_][a-z0-9_]*", c.name) and not _RESERVED.fullmatch(c.name) for c in table.columns)
    return not (plain and re.fullmatch(r"[\w ]+", table.target))


def _view(table: MirroredTable, existing: Table | None) -> str:
    """With the columns that the running job writes too."""
    present, view = existing.column_names if existing else (), _view_name(table)
    columns = dict.fromkeys([*present, *(counterpart(column.name, present) or column.name for column in table.columns)])
    selected = ", ".join(f"{quote(name)} AS {_alias(name)}" for name in columns)
    return f"DROP VIEW IF EXISTS {view};\nCREATE VIEW {view} AS SELECT {selected} FROM {quote(table.target)}"


def _view_name(table: MirroredTable) -> str:
    return f"flinkcdc_into_{zlib.crc32(table.target.encode()):08x}"


def _alias(column: str) -> str:
    return f"c_{zlib.crc32(column.casefold().encode()):08x}"


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
