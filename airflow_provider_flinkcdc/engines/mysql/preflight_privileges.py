"""Finds missing privileges by asking the server, so that roles, wildcards and partial revokes all count."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from airflow_provider_flinkcdc.engines.mysql.ddl import quote
from airflow_provider_flinkcdc.engines.mysql.statements import log_status, replicas
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

# Access denied: to a database, a table, a column, and for want of a global privilege.
_DENIED = (1044, 1142, 1143, 1227)
_POSITION_COLUMNS = ("pipeline", "subject", "run", "progress")


def source_privileges(mirror: Mirror, source: Database) -> Iterator[Problem]:
    global_probes = {"REPLICATION SLAVE": replicas(source), "REPLICATION CLIENT": log_status(source)}
    if lacking := [privilege for privilege, probe in global_probes.items() if _is_denied(source, probe)]:
        yield _problem(source, lacking, None, "to read the log")
    for table in mirror.tables:
        # The log has every column, the excluded ones too, so the job must see the whole definition.
        probes = (f"SELECT * FROM {quote(table.name)} LIMIT 0", f"SHOW CREATE TABLE {quote(table.name)}")
        if any(_is_denied(source, probe) for probe in probes):
            yield _problem(source, ["SELECT"], table.name, "to copy it")


def target_privileges(tables: Sequence[MirroredTable], target: Database, altered: Collection[str]) -> Iterator[Problem]:
    if lacking := _lacking_to_write(target, POSITION_TABLE, _POSITION_COLUMNS):
        yield _problem(target, lacking, POSITION_TABLE, "to record how far the job has come")
    for table in tables:
        if lacking := _lacking_to_write(target, table.target, [column.name for column in table.columns]):
            yield _problem(target, lacking, table.target, "to keep it current")
        if table.target in altered and not _may_alter(target, table.target):
            yield _problem(target, ["ALTER"], table.target, "to follow the source's columns")


def _may_alter(database: Database, name: str) -> bool:
    # PREPARE checks nothing of an ALTER. This one changes nothing, and its options clash, which is found afterwards.
    return not _is_denied(database, f"ALTER TABLE {quote(name)} ALGORITHM=INSTANT, LOCK=NONE")


def _lacking_to_write(database: Database, name: str, names: Sequence[str]) -> list[str]:
    """MySQL checks privileges when it prepares a statement, before it looks for the table. Nothing is executed."""
    table, columns = quote(name), [*map(quote, names)]
    statements = {
        "SELECT": f"SELECT {', '.join(columns)} FROM {table}",
        "INSERT": f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
        "UPDATE": f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in columns)}",
        "DELETE": f"DELETE FROM {table}",
    }
    if database.describe(name) is None:
        statements["CREATE"] = f"CREATE TABLE {table} (n INT PRIMARY KEY)"
    return [
        privilege
        for privilege, sql in statements.items()
        if _is_denied(database, "PREPARE flinkcdc_probe FROM %s", sql)
    ]


def _is_denied(database: Database, sql: str, *params: str) -> bool:
    with database.cursor() as cursor:
        try:
            cursor.execute(sql, params or None)
        except cursor.connection.DatabaseError as error:
            # Any other refusal, such as of a missing table, is another check's to report.
            if not cursor.connection.open:
                raise
            return error.args[0] in _DENIED
    return False


def _problem(database: Database, lacking: list[str], table: str | None, why: str) -> Problem:
    ((account,),) = database.rows("SELECT CURRENT_USER()")
    user, _, host = account.rpartition("@")
    place = f"{quote(database.address.database)}.{quote(table)}" if table else "*.*"
    # MySQL grants nothing on a table that does not exist, unless CREATE comes with it.
    privileges = ", ".join(lacking)
    granted = (
        f"{privileges}, CREATE" if table and "CREATE" not in lacking and not database.describe(table) else privileges
    )
    return Problem(
        message=f"The user of {database.address.conn_id} lacks {privileges} on {place}, which it needs {why}.",
        fix=f"Run: GRANT {granted} ON {place} TO {quote(user)}@{quote(host)};",
    )
