"""PostgreSQL as a mirror's source, with the one slot and the one publication that a pipeline owns there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.flink.clients import SqlClient
from airflow_provider_flinkcdc.jobs.connectors import JDBC, Jar
from airflow_provider_flinkcdc.jobs.debezium import DebeziumSource, field
from airflow_provider_flinkcdc.jobs.feed import Carried, Feed, Part, Portable
from airflow_provider_flinkcdc.jobs.postgres import types
from airflow_provider_flinkcdc.jobs.postgres.preflight_values import value_problems
from airflow_provider_flinkcdc.jobs.postgres.slot import Slot
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_CDC = Jar("the PostgreSQL CDC connector", "org.apache.flink:flink-sql-connector-postgres-cdc:3.5.0", "postgres-cdc")
# What the driver makes of a timestamp that is infinite.
_INFINITIES = {"9223372036825200000": "infinity", "-9223372036832400000": "-infinity"}
_SHORTEST_SLEEP = 0.01
# The jar's reader does not show in the SQL. Raise this when it changes, and the next deploy restarts running mirrors.
_READER = {"flinkcdc.postgres-reader.version": "1"}
_DUPLICATE_OBJECT = "42710"
_CREATED_MEANWHILE = (_DUPLICATE_OBJECT, "42P07", "23505")


def slot_name(mirror: Mirror, first_server_id: int) -> str:
    """The publication's too. The number tells it from that of another ledger's namesake."""
    return f"{_prefix(mirror)}{first_server_id:x}"


class PostgresSource(DebeziumSource):
    jars = (_CDC, JDBC, types.DRIVER_JAR)
    connector = "postgres-cdc"
    has_row_kind = True
    throttles = True

    def portable(self, column: Column) -> Portable | None:
        return types.portable(column)

    def reader_options(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, tables: str
    ) -> dict[str, str]:
        name = slot_name(mirror, first_server_id)
        return {
            "table-name": tables,
            "slot.name": name,
            "decoding.plugin.name": "pgoutput",
            "debezium.publication.name": name,
            "debezium.publication.autocreate.mode": "disabled",
            # Otherwise each chunk makes a slot of its own, which waits for every open transaction.
            "scan.incremental.snapshot.backfill.skip": "true",
            # These let the server drop its WAL, also while the pipeline's tables are idle.
            "heartbeat.interval.ms": "1s",
            "scan.lsn-commit.checkpoints-num-delay": "0",
        }

    def changes(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, to: Engine
    ) -> tuple[Part, dict[str, Feed]]:
        reading, feeds = super().changes(mirror, address, first_server_id, to)
        return replace(reading, config=_READER), feeds

    def from_log(self, column: Column) -> Carried:
        value = super().from_log(column)
        if column.type != "timestamp":
            return value
        cases = " ".join(f"WHEN '{number}' THEN '{word}'" for number, word in _INFINITIES.items())
        return replace(value, sql=f"CASE {field(column.name)} {cases} ELSE {value.sql} END")

    def batch_condition(self, condition: str, seconds_per_row: float) -> str:
        # A subquery that names no row is run once, before the scan.
        in_utc = f"(SELECT set_config('TimeZone', 'UTC', true)) IS NOT NULL AND {condition}"
        if not seconds_per_row:
            return in_utc
        sleep = max(seconds_per_row, _SHORTEST_SLEEP)
        drawn = f"{condition} AND random() < {seconds_per_row / sleep}"
        return f"{in_utc} AND CASE WHEN {drawn} THEN pg_sleep({sleep}) IS NOT NULL ELSE true END"

    def cluster_warnings(self, mirror: Mirror, gateway: SqlClient) -> list[Problem]:
        finer = tuple(t.name for t in mirror.tables if any(c.type == "time" and (c.scale or 0) > 3 for c in t.columns))
        rounding = Problem(
            message=f"The snapshot keeps only milliseconds of a `time` in {', '.join(finer)}.",
            fix="The deploy rewrites those rows once the snapshot has ended.",
            warning=True,
            inexact=finer,
        )
        return [*super().cluster_warnings(mirror, gateway), *([rounding] if finer else [])]

    def server_problems(self, mirror: Mirror, database: Database) -> Iterator[Problem]:
        user = database.quote(database.address.user)
        ((level, replicates),) = database.rows(
            "SELECT current_setting('wal_level'), rolreplication OR rolsuper OR EXISTS (SELECT FROM pg_roles r"
            "  WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member'))"
            " FROM pg_roles WHERE rolname = current_user"
        )
        if level != "logical":
            fix = "Run: ALTER SYSTEM SET wal_level = logical; and restart the server."
            yield Problem(message=f"`wal_level` is {level}.", fix=fix)
        if not replicates:
            yield Problem(message=f"{user} may not read the WAL.", fix=f"Run: ALTER ROLE {user} REPLICATION;")
        if not _slots_like(mirror, database):
            yield from _first_start_problems(database)
        if mirror.heartbeat:
            yield from _marker_problems(database, mirror.marker_table, user)
        for table in mirror.tables:
            yield from _table_problems(database, table.name, user)
            yield from value_problems(table, database)

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        """A table that is dropped from the pipeline stays published: the deploy may yet be undone."""
        name, marker = slot_name(mirror, first_server_id), mirror.marker_table
        alike = _slots_like(mirror, database)
        # `server_problems` took it for this pipeline's: only the number tells `a-b` from `a_b`, or two long names.
        if alike and name not in alike and (problems := list(_first_start_problems(database))):
            raise Refused(" ".join(f"{problem.message} {problem.fix}" for problem in problems))
        statements = []
        if mirror.heartbeat and not database.describe(marker):
            statements.append(
                f"CREATE TABLE IF NOT EXISTS {marker} (token char(32) PRIMARY KEY, pipeline varchar(100) NOT NULL,"
                f" written_at bigint NOT NULL); ALTER TABLE {marker} REPLICA IDENTITY FULL"
            )
        if not database.rows("SELECT 1 FROM pg_publication WHERE pubname = %s", [name]):
            statements.append(f"CREATE PUBLICATION {name} WITH (publish = 'insert, update, delete')")
        published = database.rows("SELECT tablename::text FROM pg_publication_tables WHERE pubname = %s", [name])
        wanted = [*mirror.table_names, *([marker] if mirror.heartbeat else [])]
        lacking = [table for table in wanted if (table,) not in published]
        return (*statements, *(f"ALTER PUBLICATION {name} ADD TABLE ONLY {database.quote(each)}" for each in lacking))

    def run_ddl(self, database: Database, statement: str) -> None:
        database.configure("SET lock_timeout = '15s'")
        with database.cursor() as cursor:
            try:
                cursor.execute(statement)
            except Exception as error:
                state = getattr(error, "sqlstate", None)
                if statement.startswith("CREATE TABLE") and state in _CREATED_MEANWHILE:
                    # IF NOT EXISTS does not see a table that another pipeline is just creating.
                    cursor.execute(statement)
                elif state != _DUPLICATE_OBJECT:
                    raise

    def log_retention(self, database: Database) -> float | None:
        return None

    def before_start(self, mirror: Mirror, database: Database, first_server_id: int) -> None:
        """A slot that is there is older than any new snapshot, so it serves a start from empty state too."""
        Slot(database, slot_name(mirror, first_server_id)).ensure()

    def log_mark(self, mirror: Mirror, database: Database, first_server_id: int) -> str | None:
        return Slot(database, slot_name(mirror, first_server_id)).mark()

    def restore_fault(self, mirror: Mirror, database: Database, first_server_id: int, mark: str | None) -> str | None:
        return Slot(database, slot_name(mirror, first_server_id)).restore_fault(mark)

    def held_log_bytes(self, mirror: Mirror, database: Database, first_server_id: int) -> int | None:
        return Slot(database, slot_name(mirror, first_server_id)).held_bytes()

    def log_shortage(self, mirror: Mirror, database: Database, first_server_id: int) -> str | None:
        return Slot(database, slot_name(mirror, first_server_id)).shortage()

    def release(self, mirror: Mirror, database: Database, first_server_id: int) -> str:
        name = slot_name(mirror, first_server_id)
        Slot(database, name).drop()
        database.execute(f"DROP PUBLICATION IF EXISTS {name}")
        super().release(mirror, database, first_server_id)
        return f"The slot and the publication {name} are dropped."


def _prefix(mirror: Mirror) -> str:
    return f"flinkcdc_{mirror.name[:44].replace('-', '_')}_"


def _slots_like(mirror: Mirror, database: Database) -> list[str]:
    """Those that are named as this pipeline's would be, whatever its number."""
    query = "SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() AND slot_name ~ %s"
    return [name for (name,) in database.rows(query, [f"^{_prefix(mirror)}[0-9a-f]{{7,8}}$"])]


def _first_start_problems(database: Database) -> Iterator[Problem]:
    """What keeps a pipeline from making its publication and its slot."""
    user = database.quote(database.address.user)
    ((may_create, free_slots),) = database.rows(
        "SELECT has_database_privilege(current_database(), 'CREATE'),"
        " current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots)"
    )
    if not may_create:
        fix = f"Run: GRANT CREATE ON DATABASE {database.quote(database.address.database)} TO {user};"
        yield Problem(message=f"{user} may not create a publication.", fix=fix)
    if free_slots < 1:
        yield Problem(message="Every replication slot is taken.", fix="Drop one, or raise `max_replication_slots`.")


def _marker_problems(database: Database, table: str, user: str) -> Iterator[Problem]:
    ((may_create, owns),) = database.rows(
        "SELECT has_schema_privilege(current_schema(), 'CREATE'),"
        " (SELECT pg_has_role(relowner, 'usage') FROM pg_class WHERE oid = to_regclass(%s))",
        [table],
    )
    if owns is None and not may_create:
        schema = database.quote(database.address.schema)
        fix = f"Run: GRANT CREATE ON SCHEMA {schema} TO {user}; Or declare `heartbeat: false`."
        yield Problem(message=f"{user} may not create the marker table `{table}`.", fix=fix)
    elif owns is False:
        yield _not_owned(database, table, user)


def _not_owned(database: Database, table: str, user: str) -> Problem:
    fix = f"Run: ALTER TABLE {database.quote(table)} OWNER TO {user}; Or grant {user} its owner's role."
    return Problem(message=f"Only its owner may publish `{table}`.", fix=fix)


def _table_problems(database: Database, table: str, user: str) -> Iterator[Problem]:
    name, schema = database.quote(table), database.address.schema
    ((own_schema, kind, persistence, identity, owns, hidden, deferrable),) = database.rows(
        "SELECT n.nspname::text, c.relkind::text, c.relpersistence::text, c.relreplident::text,"
        " pg_has_role(c.relowner, 'usage'), row_security_active(c.oid),"
        " EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate)"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass(%s)",
        [name],
    )
    if own_schema != schema:
        fix = f"Set the connection's extra `schema` to {own_schema}."
        yield Problem(message=f"`{table}` is in the schema {own_schema}, and the pipeline reads {schema}.", fix=fix)
    if kind == "p":
        fix = "Gather its partitions with `match`."
        yield Problem(message=f"`{table}` is partitioned, and the log names only its partitions.", fix=fix)
    elif kind == "r" and identity != "f":
        message = f"The log leaves out the old values of `{table}`, and its large values where they did not change."
        yield Problem(message=message, fix=f"Run: ALTER TABLE {name} REPLICA IDENTITY FULL;")
    if persistence != "p":
        yield Problem(message=f"`{table}` is not logged.", fix=f"Run: ALTER TABLE {name} SET LOGGED;")
    if not owns:
        yield _not_owned(database, table, user)
    if hidden:
        message = f"Row security hides rows of `{table}` from the snapshot, and not from the log."
        yield Problem(message=message, fix=f"Run: ALTER ROLE {user} BYPASSRLS;")
    if deferrable:
        message = f"The primary key of `{table}` is deferrable, so the log can give two rows one key, and lose one."
        yield Problem(message=message, fix="Create it again without DEFERRABLE.")
