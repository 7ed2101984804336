"""PostgreSQL as a mirror's source, with the one slot and the one publication that a pipeline owns there."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.portable import Portable, labels
from airflow_provider_flinkcdc.engines.postgres import job, types
from airflow_provider_flinkcdc.engines.postgres.jdbc import CDC_JAR, DRIVER_JAR, endpoint
from airflow_provider_flinkcdc.engines.postgres.slot import ReplicationSlot
from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.engines.source import LogPosition, Moment, Source
from airflow_provider_flinkcdc.engines.source_tables import table_problems
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_DUPLICATE_OBJECT = "42710"


def slot_name(mirror: Mirror, first_server_id: int) -> str:
    """The publication's too. The number tells it from that of another ledger's namesake."""
    return f"{_prefix(mirror)}{first_server_id:x}"


class PostgresSource(Source):
    jars = (CDC_JAR, DRIVER_JAR)
    has_slots = True
    alike_types = ({"int2", "int4", "int8"}, {"bpchar"}, {"varchar", "text"}, {"enum"})
    samples = staticmethod(types.samples)
    select = staticmethod(job.select)
    key_column = staticmethod(job.key_column)

    def is_widened(self, before: Column, after: Column) -> bool:
        if after.type == "enum":
            # Labels cannot be reordered, only renamed, which changes rows without logging any.
            kept = [label for label in labels(after) if label in labels(before)]
            return before.type == "enum" and kept == labels(before)
        # jsonb rewrites what it is given.
        return after.type != "jsonb" and super().is_widened(before, after)

    def portable(self, column: Column) -> Portable | None:
        return types.portable(column)

    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        log = {"slot": slot_name(mirror, first_server_id), "schema": engine_of(address).schema(address)}
        return endpoint(address, job.READING_SESSION).but(log=log)

    def position(self, mirror: Mirror, database: Database) -> str:
        return str(job.end_of_log(database))

    def moment(self, mirror: Mirror, database: Database) -> Moment:
        return LogPosition(job.end_of_log(database), int)

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        return [*self._server_problems(mirror, database), *table_problems(self, mirror, database)]

    def _server_problems(self, mirror: Mirror, database: Database) -> Iterator[Problem]:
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
        for table in mirror.tables:
            yield from _table_problems(database, table.name, user)

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        """A table that is dropped from the pipeline stays published: the deploy may yet be undone."""
        name = slot_name(mirror, first_server_id)
        alike = _slots_like(mirror, database)
        # `problems` took it for this pipeline's: only the number tells `a-b` from `a_b`, or two long names.
        if alike and name not in alike and (problems := list(_first_start_problems(database))):
            raise Refused(" ".join(f"{problem.message} {problem.fix}" for problem in problems))
        statements = []
        truncates = database.rows("SELECT pubtruncate FROM pg_publication WHERE pubname = %s", [name])
        if truncates != [(True,)]:
            verb, settings = ("ALTER", "SET") if truncates else ("CREATE", "WITH")
            statements.append(f"{verb} PUBLICATION {name} {settings} (publish = 'insert, update, delete, truncate')")
        published = database.rows("SELECT tablename::text FROM pg_publication_tables WHERE pubname = %s", [name])
        lacking = [table for table in mirror.table_names if (table,) not in published]
        return (*statements, *(f"ALTER PUBLICATION {name} ADD TABLE ONLY {database.quote(each)}" for each in lacking))

    def run_ddl(self, database: Database, statement: str) -> None:
        database.configure("SET lock_timeout = '15s'")
        with database.cursor() as cursor:
            try:
                cursor.execute(statement)
            except Exception as error:
                if getattr(error, "sqlstate", None) != _DUPLICATE_OBJECT:
                    raise

    def slot_named(self, database: Database, name: str) -> ReplicationSlot:
        return ReplicationSlot(database, name)

    def slot(self, mirror: Mirror, database: Database, first_server_id: int) -> ReplicationSlot:
        return ReplicationSlot(database, slot_name(mirror, first_server_id))

    def release(self, mirror: Mirror, database: Database, first_server_id: int) -> str:
        name = slot_name(mirror, first_server_id)
        ReplicationSlot(database, name).drop()
        database.execute(f"DROP PUBLICATION IF EXISTS {name}")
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


def _not_owned(database: Database, table: str, user: str) -> Problem:
    fix = f"Run: ALTER TABLE {database.quote(table)} OWNER TO {user}; Or grant {user} its owner's role."
    return Problem(message=f"Only its owner may publish `{table}`.", fix=fix)


def _table_problems(database: Database, table: str, user: str) -> Iterator[Problem]:
    name, schema = database.quote(table), database.schema
    ((own_schema, kind, persistence, identity, owns, reads, hidden, deferrable),) = database.rows(
        "SELECT n.nspname::text, c.relkind::text, c.relpersistence::text, c.relreplident::text,"
        " pg_has_role(c.relowner, 'usage'), has_any_column_privilege(c.oid, 'SELECT'), row_security_active(c.oid),"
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
    if not reads:
        yield Problem(message=f"{user} may not read `{table}`.", fix=f"Run: GRANT SELECT ON {name} TO {user};")
    if persistence != "p":
        yield Problem(message=f"`{table}` is not logged.", fix=f"Run: ALTER TABLE {name} SET LOGGED;")
    if not owns:
        yield _not_owned(database, table, user)
    if hidden:
        message = f"Row security hides rows of `{table}` from a copy, and not from the log."
        yield Problem(message=message, fix=f"Run: ALTER ROLE {user} BYPASSRLS;")
    if deferrable:
        message = f"The primary key of `{table}` is deferrable, so the log can give two rows one key, and lose one."
        yield Problem(message=message, fix="Create it again without DEFERRABLE.")
