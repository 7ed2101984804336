"""PostgreSQL: connecting and describing. Tables are those on the user's search path."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import psycopg

from airflow_provider_flinkcdc.engines.postgres.dialect import PostgresDialect
from airflow_provider_flinkcdc.engines.postgres.libpq import tls_parameters
from airflow_provider_flinkcdc.engines.sql.database import (
    CONNECT_TIMEOUT,
    STATEMENT_TIMEOUT,
    BulkDescribed,
    Row,
    remembered,
)
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.secrets import redact

_SESSION = (
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;"
    f" SET bytea_output = 'hex'; SET statement_timeout = '{STATEMENT_TIMEOUT}s'"
)
# Connection faults, too many connections, and shutting down or starting up.
_CONNECTION_STATES = ("08", "53300", "57P")
# A refused login reaches the client without an SQLSTATE.
_REFUSALS = ("authentication failed", "does not exist", "pg_hba.conf", "no password supplied", "permission denied")
_TLS_REFUSALS = ("certificate", "does not support SSL")
# A value may hold quotes itself, so all from the first to the last is masked.
_QUOTED_DATA = re.compile(r'".*"|0x[0-9a-f]{2}( 0x[0-9a-f]{2})*', re.DOTALL)


def connect(address: DatabaseAddress, **options: Any) -> Any:
    tls: dict[str, Any] = tls_parameters(address)
    return psycopg.connect(
        host=address.host,
        port=address.port,
        user=address.user,
        password=address.password,
        dbname=address.database,
        client_encoding="UTF8",
        connect_timeout=CONNECT_TIMEOUT,
        # libpq has no read timeout; these notice a peer that has gone.
        keepalives_idle=30,
        keepalives_interval=10,
        keepalives_count=3,
        tcp_user_timeout=60_000,
        **tls,
        **options,
    )


_COLUMN = (
    "a.attname, CASE t.typtype WHEN 'e' THEN 'enum' ELSE t.typname END,"
    " COALESCE((SELECT 'enum(' || string_agg(chr(39) || replace(enumlabel, chr(39), repeat(chr(39), 2))"
    "  || chr(39), ',' ORDER BY enumsortorder) || ')' || repeat('[]', (enumtypid <> t.oid)::int) FROM pg_enum"
    "  WHERE enumtypid IN (t.oid, t.typelem) GROUP BY enumtypid),"
    # A target may be given such a type as it is, and has none of the source's domains.
    "  CASE WHEN t.typcategory IN ('B', 'D', 'N', 'S') OR t.typname IN ('uuid', 'json', 'jsonb', 'bytea')"
    "  THEN format_type(a.atttypid, a.atttypmod) ELSE format_type(t.oid, m.typmod) END), NOT a.attnotnull,"
    " information_schema._pg_char_max_length(t.oid, m.typmod),"
    " COALESCE(information_schema._pg_numeric_precision(t.oid, m.typmod),"
    "  information_schema._pg_char_max_length(t.oid, m.typmod)),"
    " COALESCE(information_schema._pg_numeric_scale(t.oid, m.typmod),"
    "  information_schema._pg_datetime_precision(t.oid, m.typmod)),"
    " current_setting('server_encoding'), c.collname, a.attgenerated <> '',"
    " a.atthasdef OR a.attidentity <> '', NULL"
    " FROM pg_attribute a JOIN pg_type d ON d.oid = a.atttypid"
    " JOIN pg_type t ON t.oid = COALESCE(NULLIF(d.typbasetype, 0), d.oid)"
    " CROSS JOIN LATERAL (SELECT GREATEST(a.atttypmod, d.typtypmod)) m (typmod)"
    " LEFT JOIN pg_collation c ON c.oid = a.attcollation WHERE a.attnum > 0 AND NOT a.attisdropped"
)
_NAMED = "to_regclass(concat_ws('.', quote_ident(%s), quote_ident(%s)))"
_INDEXED = (
    "ARRAY(SELECT a.attname::text FROM unnest(i.indkey) WITH ORDINALITY k (num, place)"
    " JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.num"
    " WHERE k.place <= i.indnkeyatts ORDER BY k.place)"
    " FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid"
    " WHERE i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL"
)
_IS_THE_USERS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"


class PostgresDatabase(BulkDescribed):
    dialect = PostgresDialect()
    home_key = "schema"
    columns_query = f"SELECT {_COLUMN} AND a.attrelid = {_NAMED} ORDER BY a.attnum"

    def _connect(self) -> Any:
        connection = connect(self.address, autocommit=True, prepare_threshold=None)
        connection.execute(_SESSION)
        if "schema" in self.address.options:
            connection.execute(f"SET search_path = {self.quote(self.schema)}")
        return connection

    def _translate(self, error: Exception) -> FlinkCdcError | None:
        if not isinstance(error, psycopg.Error):
            return None
        # The rest of the message quotes the statement and the row.
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        if error.sqlstate and error.sqlstate.startswith("22"):
            reason = _QUOTED_DATA.sub('"***"', reason)
        if error.sqlstate:
            lost = error.sqlstate.startswith(_CONNECTION_STATES)
        else:
            refused = any(sign in reason for sign in (*_REFUSALS, *_TLS_REFUSALS))
            lost = isinstance(error, psycopg.OperationalError) and not refused
        message = redact(f"{self.address}: {reason}", [self.address.password])
        return Unreachable(message) if lost else Rejected(message)

    @remembered
    def identity(self) -> str:
        ((server, database, schema),) = self.rows(
            "SELECT system_identifier::text, current_database(), current_schema() FROM pg_control_system()"
        )
        if schema is None:
            name, user = self.quote(self.schema), self.quote(self.address.user)
            raise Rejected(
                f"{self.address}: the schema {name} does not exist, or its user may not use it."
                f" Correct the connection's extra `schema`, or run: GRANT USAGE ON SCHEMA {name} TO {user};"
            )
        return f"{server}/{database}/{schema}"

    def table_identity(self, name: str) -> Row:
        # A server that was cloned from another keeps its identifier, but started at another time.
        return self.rows(
            "SELECT system_identifier, pg_postmaster_start_time(), current_database(), to_regclass(%s)::oid"
            " FROM pg_control_system()",
            [self.relation(name)],
        )[0]

    def cascades(self, table: str, *, deleting: bool, updating: Collection[str]) -> list[str]:
        rows = self.rows(
            "SELECT DISTINCT c.conrelid::regclass::text FROM pg_constraint c"
            " JOIN pg_attribute a ON a.attrelid = c.confrelid AND a.attnum = ANY(c.confkey)"
            " WHERE c.contype = 'f' AND c.confrelid = to_regclass(%s) AND (%s AND c.confdeltype IN ('c', 'n', 'd')"
            "  OR a.attname::text = ANY(%s::text[]) AND c.confupdtype IN ('c', 'n', 'd')) ORDER BY 1",
            [self.quote(table), deleting, list(updating)],
        )
        return [name for (name,) in rows]

    @remembered
    def table_names(self) -> list[str]:
        return self._relations("'r', 'p'")

    def view_names(self) -> list[str]:
        """With materialized views and foreign tables, and with those of other schemas."""
        elsewhere = self.rows(
            "SELECT concat(n.nspname, '.', c.relname) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
            f" WHERE c.relkind IN ('v', 'm', 'f') AND NOT pg_table_is_visible(c.oid) AND {_IS_THE_USERS} ORDER BY 1"
        )
        return [*sorted(self._relations("'v', 'm', 'f'")), *(name for (name,) in elsewhere)]

    def _relations(self, kinds: str) -> list[str]:
        rows = self.rows(
            f"SELECT relname FROM pg_class WHERE relkind IN ({kinds}) AND pg_table_is_visible(oid)"
            " AND relnamespace <> 'pg_catalog'::regnamespace ORDER BY relname"
        )
        return [name for (name,) in rows]

    @remembered
    def tables_everywhere(self) -> Collection[tuple[str, str]]:
        return set(
            self.rows(
                "SELECT n.nspname::text, c.relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
                f" WHERE c.relkind IN ('r', 'p') AND {_IS_THE_USERS}"
            )
        )

    @remembered
    def may_use(self, home: str) -> bool:
        return bool(self.rows("SELECT has_schema_privilege(%s, 'USAGE')", [home])[0][0])

    @remembered
    def partitions(self) -> Mapping[tuple[str, str], tuple[str, str]]:
        rows = self.rows(
            "SELECT n.nspname::text, c.relname::text, m.nspname::text, p.relname::text FROM pg_inherits h"
            " JOIN pg_class c ON c.oid = h.inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace"
            " JOIN pg_class p ON p.oid = h.inhparent JOIN pg_namespace m ON m.oid = p.relnamespace"
            " WHERE p.relkind = 'p'"
        )
        return {row[:2]: row[2:] for row in rows}

    @remembered
    def indexes(self, table: str) -> Mapping[str, tuple[str, ...]]:
        ordinary = "x.relam IN (SELECT oid FROM pg_am WHERE amname IN ('btree', 'hash'))"
        rows = self.rows(f"SELECT x.relname, {_INDEXED} AND {ordinary} AND i.indrelid = {_NAMED}", self.locate(table))
        return {name: tuple(columns) for name, columns in rows}

    def unsteady_functions(self, names: Collection[str]) -> list[str]:
        """The server's own that are only STABLE depend on settings, which every session of ours has alike."""
        query = (
            "SELECT DISTINCT proname::text FROM pg_proc WHERE proname = ANY(%s)"
            " AND (provolatile = 'v' OR provolatile = 's' AND pronamespace <> 'pg_catalog'::regnamespace) ORDER BY 1"
        )
        return [name for (name,) in self.rows(query, [list(names)])] if names else []

    def _describe(self, home: str | None, name: str | None) -> dict[str, Table]:
        if name is not None:
            scope, place = f"c.oid = {_NAMED}", [home, name]
        else:
            is_there = "n.nspname = %s" if home else f"pg_table_is_visible(c.oid) AND {_IS_THE_USERS}"
            scope, place = f"c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {is_there}", [home] if home else []
        tables = self.rows(
            "SELECT c.oid, c.relname::text, c.relkind = 'p' FROM pg_class c"
            f" JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {scope}",
            place,
        )
        if not tables:
            return {}
        ids = [[oid for oid, _, _ in tables]]
        columns: dict[int, list[Column]] = defaultdict(list)
        for oid, *column in self.rows(f"SELECT a.attrelid, {_COLUMN} AND a.attrelid = ANY(%s) ORDER BY a.attnum", ids):
            columns[oid].append(Column.of(column))
        keys: dict[tuple[int, bool], list[tuple[str, ...]]] = defaultdict(list)
        for oid, is_primary, names in self.rows(
            f"SELECT i.indrelid, i.indisprimary, {_INDEXED} AND i.indrelid = ANY(%s) AND i.indisunique"
            " AND (i.indimmediate OR i.indisprimary)"
            # An index does not reach the rows of tables that inherit, as it does those of partitions.
            " AND NOT EXISTS (SELECT FROM pg_inherits h JOIN pg_class r ON r.oid = h.inhparent"
            "  WHERE h.inhparent = i.indrelid AND r.relkind = 'r') ORDER BY i.indexrelid",
            ids,
        ):
            keys[oid, is_primary].append(tuple(names))
        return {
            table: Table(
                name=table,
                columns=tuple(columns[oid]),
                primary_key=next(iter(keys[oid, True]), ()),
                unique_keys=tuple(keys[oid, False]),
                instance=str(oid),
                parts=self._parts(oid) if is_partitioned else (),
            )
            for oid, table, is_partitioned in tables
            if columns[oid]
        }

    def _parts(self, oid: int) -> tuple[str, ...]:
        query = "SELECT relid::oid::text FROM pg_partition_tree(%s::oid) WHERE isleaf ORDER BY relid::oid"
        return tuple(part for (part,) in self.rows(query, [oid]))

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        with self.cursor() as cursor:
            # Binary results need the extended protocol, which refuses a second statement.
            cursor.execute(f"SELECT * FROM (\n{sql}\n) q LIMIT 0", binary=True)
            found = [(column.name, column.type_code) for column in cursor.description]
        types: dict[int, str] = dict(
            self.rows("SELECT oid, typname FROM pg_type WHERE oid = ANY(%s)", [[oid for _, oid in found]])
        )
        ((charset,),) = self.rows("SHOW server_encoding")
        return tuple(Column(name=name, type=types[oid], full_type=types[oid], charset=charset) for name, oid in found)

    @remembered
    def estimate_rows(self, table: str, condition: str | None = None) -> int | None:
        query = f"SELECT 1 FROM {self.relation(table)} WHERE {condition or 'TRUE'}"
        (((plan,),),) = self.rows(f"EXPLAIN (FORMAT JSON) {query}")
        return int(plan["Plan"]["Plan Rows"]) or None

    def indexed_times(self, table: str) -> dict[str, bool]:
        rows = self.rows(
            "SELECT a.attname FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]"
            " WHERE i.indrelid = to_regclass(%s) AND i.indpred IS NULL"
            " AND pg_index_column_has_property(i.indexrelid, 1, 'orderable')"
            " AND a.atttypid IN ('timestamp'::regtype, 'timestamptz'::regtype)",
            [self.relation(table)],
        )
        return {name: False for (name,) in rows}

    def log_position(self) -> tuple[str, ...]:
        return self.rows("SELECT system_identifier::text, pg_current_wal_lsn()::text FROM pg_control_system()")[0]

    def unseen_commits(self, table: str) -> Iterator[None]:
        # A user who may not see what a writer does has to wait for them all.
        query = (
            "SELECT virtualtransaction FROM pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE current_setting('synchronous_standby_names') <> '' AND datname = current_database()"
            " AND mode = 'RowExclusiveLock' AND (state IS NULL OR wait_event = 'SyncRep') AND relation IN"
            " (SELECT relid FROM pg_partition_tree(to_regclass(%s)) UNION SELECT to_regclass(%s))"
        )
        names = [self.relation(table)] * 2
        writers = {*self.rows(query, names)}
        while writers:
            yield
            writers &= {*self.rows(query, names)}

    def has_applied(self, position: tuple[str, ...]) -> bool | None:
        rows = self.rows(
            "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn FROM pg_control_system()"
            " WHERE pg_is_in_recovery() AND system_identifier::text = %s",
            [position[1], position[0]],
        )
        return bool(rows[0][0]) if rows else None

    def stream(self, sql: str) -> Iterator[Row]:
        with self.cursor() as cursor:
            yield from cursor.stream(sql, size=1000 if psycopg.capabilities.has_stream_chunked() else 1)
