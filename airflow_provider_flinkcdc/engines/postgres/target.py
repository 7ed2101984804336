"""PostgreSQL as a mirror's target."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.postgres import job, types
from airflow_provider_flinkcdc.engines.postgres.dialect import PostgresDialect
from airflow_provider_flinkcdc.engines.postgres.jdbc import DRIVER_JAR, endpoint
from airflow_provider_flinkcdc.engines.registry import may_become_null, portable_columns
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget, lookup_columns
from airflow_provider_flinkcdc.engines.target import Alteration
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, Endpoint, Rule
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table

_MAX_NAME_BYTES = 63
_MAX_INDEXED_BYTES = 2600
quote = PostgresDialect().quote


class PostgresTarget(SqlTarget):
    jars = (DRIVER_JAR,)

    def creation(self, table: MirroredTable) -> str:
        wanted = _wanted_types(table)
        columns = [
            f"{quote(column.name)} {wanted[column.name]}{'' if _takes_null(table, column) else ' NOT NULL'}"
            for column in table.columns
        ]
        parts = ",\n  ".join([*columns, *[f"PRIMARY KEY ({', '.join(map(quote, table.key))})"] * bool(table.key)])
        statement = f"CREATE TABLE IF NOT EXISTS {quote(table.target)} (\n  {parts}\n)"
        if not table.key and (lookup := lookup_columns(table)):
            name = f"flinkcdc_rows_{digest(table.target, digits=12)}"
            statement += f";\nCREATE INDEX IF NOT EXISTS {name} {_indexed(table, lookup, may_be_long=True)}"
        return statement

    def wanted_indexes(self, table: MirroredTable) -> list[tuple[str, ...]]:
        """Another engine indexes only the start of a long text. Here such a value would be refused."""
        wanted = table.indexes
        if table.copies_indexes and table.engine != "postgres":
            wanted = tuple(_short_enough(table, index) or index[:1] for index in wanted)
        return super().wanted_indexes(table.but(indexes=wanted))

    def index_ddl(self, table: MirroredTable, name: str, columns: Sequence[str]) -> str:
        return f"CREATE INDEX CONCURRENTLY {name} {_indexed(table, columns, may_be_long=table.engine != 'postgres')}"

    def index_drop(self, table: str, name: str) -> str:
        return f"DROP INDEX CONCURRENTLY IF EXISTS {quote(name)}"

    def definition(self, table: MirroredTable, column: str) -> str:
        return _wanted_types(table)[column]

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
            if name in wanted and not _holds(table, name, found, values[name]) and values[name].holds(narrower):
                modified.append(own)
                # Most of the types that travel as text have a cast to one another only by way of it.
                using = f" USING {quote(own)}::text::{wanted[name]}" * (not types.takes_any_text(found))
                clauses.append(f"ALTER COLUMN {quote(own)} TYPE {wanted[name]}{using}")
            if not found.nullable and (name not in wanted or _takes_null(table, table.source.column(name))):
                relaxed.append(own)
                clauses.append(f"ALTER COLUMN {quote(own)} DROP NOT NULL")
        if not clauses:
            return None
        sql = f"ALTER TABLE {quote(table.target)}\n  " + ",\n  ".join(clauses)
        if modified and self.database.describe(_view_name(table)):
            # A view keeps its columns' types from changing.
            sql = f"DROP VIEW IF EXISTS {_view_name(table)};\n{sql}"
        # What is altered fits by construction, so `problems` judges only the rest.
        untouched = tuple(column for column in existing.columns if column.name not in (*modified, *relaxed))
        return Alteration(sql, existing.but(columns=untouched), added, tuple(modified))

    def position_table_ddl(self) -> str:
        return (
            f"CREATE TABLE IF NOT EXISTS {POSITION_TABLE} (\n  pipeline text,\n  subject text,\n  run text NOT NULL,\n"
            "  progress text NOT NULL,\n  PRIMARY KEY (pipeline, subject)\n)"
        )

    def run_ddl(self, statement: str) -> None:
        self.database.configure("SET lock_timeout = '15s'")
        self.database.execute(statement)

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        problems, user = [], quote(self.address.user)
        ((may_create,),) = self.database.rows("SELECT has_schema_privilege(current_schema(), 'CREATE')")
        fix = f"Run: GRANT CREATE ON SCHEMA {quote(self.database.schema)} TO {user};"
        no_creating = Problem(message=f"{user} may not create tables in {self.address.conn_id}.", fix=fix)
        untouched = {table.name: table for table in altered}
        for table in tables:
            for name in (table.target, *(column.name for column in table.columns)):
                if len(name.encode()) > _MAX_NAME_BYTES:
                    message = f"PostgreSQL would cut the name `{name}` to {_MAX_NAME_BYTES} bytes."
                    problems.append(Problem(message=message, fix="Set another `target`, or exclude the column."))
            if existing := self.database.describe(table.target):
                problems += _fit_problems(table, existing, untouched.get(table.target))
                problems += self._key_problems(table, existing)
                problems += self._privilege_problems(table.target)
            if (table.target in untouched or (existing and table.indexes)) and not self._owns(table.target):
                fix = f"Run: ALTER TABLE {quote(table.target)} OWNER TO {user}; Or grant {user} its owner's role."
                problems.append(Problem(message=f"Only its owner may alter the target's `{table.target}`.", fix=fix))
            if not may_create and not existing:
                problems.append(no_creating)
        if self.database.describe(POSITION_TABLE):
            problems += self._privilege_problems(POSITION_TABLE)
        elif not may_create:
            problems.append(no_creating)
        return list(dict.fromkeys(problems))

    def endpoint(self) -> Endpoint:
        return endpoint(self.address, job.WRITING_SESSION, socketTimeout="600")

    def own_names(self, table: str, columns: Sequence[str]) -> Sequence[str]:
        present = described.column_names if (described := self.database.describe(table)) else ()
        return [counterpart(name, present) or name for name in columns]

    def rules(self, column: Column, value: Portable, source: EngineName) -> tuple[Rule, ...]:
        return ("no_nul",) if source != "postgres" and value.kind in ("char", "text") else ()

    def earlier_views(self) -> list[str]:
        sql = "SELECT viewname::text FROM pg_views WHERE schemaname = current_schema() AND viewname ~ '^flinkcdc_into_'"
        return [name for (name,) in self.database.rows(sql)]

    def _owns(self, name: str) -> bool:
        query = "SELECT 1 FROM pg_class WHERE oid = to_regclass(%s) AND pg_has_role(relowner, 'usage')"
        return bool(self.database.rows(query, [quote(name)]))

    def _privilege_problems(self, table: str) -> Iterator[Problem]:
        name = quote(table)
        ((may_write,),) = self.database.rows(
            "SELECT bool_and(has_table_privilege(to_regclass(%s), p))"
            " FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p",
            [name],
        )
        if not may_write:
            fix = f"Run: GRANT SELECT, INSERT, UPDATE, DELETE ON {name} TO {quote(self.address.user)};"
            yield Problem(message=f"The target's user may not read and write {name}.", fix=fix)

    def _key_problems(self, table: MirroredTable, existing: Table) -> Iterator[Problem]:
        name = quote(table.target)
        keys = [_folded(key) for key in (existing.primary_key, *existing.unique_keys) if key]
        if table.key and _folded(table.key) not in keys:
            fix = f"Run: ALTER TABLE {name} ADD UNIQUE ({', '.join(map(quote, table.key))});"
            yield Problem(message=f"The target's {name} has no unique key over ({', '.join(table.key)}).", fix=fix)
        ((has_foreign_keys,),) = self.database.rows(
            "SELECT EXISTS (SELECT FROM pg_constraint WHERE contype = 'f'"
            " AND to_regclass(%s) IN (conrelid, confrelid))",
            [name],
        )
        if has_foreign_keys or any(key != _folded(table.key) for key in keys):
            yield Problem(
                message=f"The target's {name} has a foreign or second unique key. A row that it refuses is held back,"
                " and a cascade may pass a delete on.",
                fix="Replace it with a plain index.",
                warning=True,
            )


def _fit_problems(table: MirroredTable, existing: Table, untouched: Table | None) -> Iterator[Problem]:
    alter, wanted = f"Run: ALTER TABLE {quote(table.target)}", _wanted_types(table)
    others = {column.name: column for column in (untouched or existing).columns}
    for name, value in portable_columns(table).items():
        found = others.pop(counterpart(name, existing.column_names) or name, None)
        place, own = f"The target's `{table.target}`.`{name}`", table.source.column(name)
        if found is None:
            if untouched is None:
                fix = f"{alter} ADD COLUMN {quote(name)} {wanted[name]}; Or name it in `exclude_columns`."
                yield Problem(message=f"{place} does not exist.", fix=fix)
        elif found.generated or not _holds(table, name, found, value):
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
    return wanted | {c.name: own for c in table.columns if table.engine == "postgres" and (own := types.own_type(c))}


def _holds(table: MirroredTable, name: str, found: Column, value: Portable) -> bool:
    own = table.source.column(name)
    is_alike = found.full_type in (own.full_type, table.engine == "postgres" and types.own_type(own))
    return types.holds(found, value) or (is_alike and not types.takes_any_text(found))


def _short_enough(table: MirroredTable, columns: Sequence[str]) -> tuple[str, ...]:
    """As many of the first columns as a B-tree takes, whatever their values."""
    values = {name.casefold(): value for name, value in portable_columns(table).items()}
    sizes = (
        4 * (value.size or _MAX_INDEXED_BYTES) if value.kind in ("char", "text", "bytes") else 40
        for value in (values[name.casefold()] for name in columns)
    )
    return tuple(columns[: sum(size < _MAX_INDEXED_BYTES for size in accumulate(sizes))])


def _indexed(table: MirroredTable, columns: Sequence[str], *, may_be_long: bool) -> str:
    method = " USING hash" if may_be_long and len(columns) == 1 and not _short_enough(table, columns) else ""
    return f"ON {quote(table.target)}{method} ({', '.join(map(quote, columns))})"


def _takes_null(table: MirroredTable, column: Column) -> bool:
    return column.name not in table.key and (column.nullable or may_become_null(column, table.engine, "postgres"))


def _view_name(table: MirroredTable) -> str:
    """Release 0.1.0 wrote some tables through a view."""
    return f"flinkcdc_into_{zlib.crc32(table.target.encode()):08x}"


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
