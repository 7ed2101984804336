"""PostgreSQL as a mirror's source, with the one slot and the one publication that a pipeline owns there."""

from __future__ import annotations

from collections.abc import Iterator

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from airflow_provider_flinkcdc.engines.portable import Portable, labels
from airflow_provider_flinkcdc.engines.postgres import job, publication, types
from airflow_provider_flinkcdc.engines.postgres.jdbc import CDC_JAR, DRIVER_JAR, endpoint
from airflow_provider_flinkcdc.engines.postgres.slot import ReplicationSlot
from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.engines.source import LogPosition, Moment, Source
from airflow_provider_flinkcdc.engines.source_tables import table_problems
from airflow_provider_flinkcdc.engines.sql.database import Database, Row, remembered
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_DUPLICATE_OBJECT = "42710"
_LOCK_NOT_AVAILABLE = "55P03"


def slot_name(mirror: Mirror, first_server_id: int) -> str:
    """The publication's too. The number tells it from that of another ledger's namesake."""
    return f"{_prefix(mirror)}{first_server_id:x}"


class PostgresSource(Source):
    jars = (CDC_JAR, DRIVER_JAR)
    has_slots = True
    logs_renames = True
    mirrors_keyless = True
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
        return after.type != "jsonb" and types.takes_any_text(after) and super().is_widened(before, after)

    def has_an_order(self, column: Column) -> bool:
        return column.type.removeprefix("_") not in types.UNORDERED and super().has_an_order(column)

    def portable(self, column: Column) -> Portable | None:
        return types.portable(column)

    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        log = {"slot": slot_name(mirror, first_server_id), "schema": engine_of(address).schema(address)}
        return endpoint(address, job.READING_SESSION).but(log=log)

    def position(self, mirror: Mirror, database: Database) -> str:
        return str(job.end_of_log(database))

    def moment(self, mirror: Mirror, database: Database) -> Moment:
        # The job may have looked at the catalog between the last DDL's entry in the log and its showing there.
        # This moves the log on, so that it has to look again.
        database.rows("SELECT txid_current()")
        return LogPosition(job.end_of_log(database), int)

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        return [*self._server_problems(mirror, database), *table_problems(self, mirror, database)]

    def _server_problems(self, mirror: Mirror, database: Database) -> Iterator[Problem]:
        user = database.quote(database.address.user)
        level, replicates = _rights(database)
        if level != "logical":
            fix = "Run: ALTER SYSTEM SET wal_level = logical; and restart the server."
            yield Problem(message=f"`wal_level` is {level}.", fix=fix)
        if not replicates:
            yield Problem(message=f"{user} may not read the WAL.", fix=f"Run: ALTER ROLE {user} REPLICATION;")
        if not _slots_like(mirror, database):
            yield from _first_start_problems(database)
        yield from publication.problems(mirror, database)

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
        with database.cataloguing():
            return (*statements, *publication.additions(name, mirror, database))

    def run_ddl(self, database: Database, statement: str) -> None:
        database.configure("SET lock_timeout = '15s'")
        tries = Retrying(
            retry=retry_if_exception(lambda error: getattr(error, "sqlstate", None) == _LOCK_NOT_AVAILABLE),
            stop=stop_after_delay(15),
            wait=wait_fixed(0.8),
            reraise=True,
        )
        with database.cursor() as cursor:
            try:
                tries(cursor.execute, statement)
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


@remembered
def _rights(database: Database) -> Row:
    return database.rows(
        "SELECT current_setting('wal_level'), rolreplication OR rolsuper OR EXISTS (SELECT FROM pg_roles r"
        "  WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member'))"
        " FROM pg_roles WHERE rolname = current_user"
    )[0]
