"""Finds missing privileges by asking the server, so that roles, wildcards and partial revokes all count."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from airflow_provider_flinkcdc.engines.mysql.ddl import quote
from airflow_provider_flinkcdc.engines.mysql.statements import is_mariadb, log_status, replicas
from airflow_provider_flinkcdc.engines.sql.database import Database, remembered
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

# Access denied: to a database, a table, a column, and for want of a global privilege.
_DENIED = (1044, 1142, 1143, 1227)
_NO_TABLE = "flinkcdc_no_such_table"
"""What is allowed on it is allowed on the whole database, which spares asking about each table."""
_POSITION_COLUMNS = ("pipeline", "subject", "run", "progress")


def source_privileges(mirror: Mirror, source: Database) -> Iterator[Problem]:
    if lacking := _lacking_to_read_the_log(source):
        yield _problem(source, lacking, None, "to read the log")
    for table in mirror.tables:
        if _may_read_every_table(source, table.source.home):
            continue
        # The log has every column, the excluded ones too, so the job must see the whole definition.
        relation = source.relation(table.name)
        probes = (f"SELECT * FROM {relation} LIMIT 0", f"SHOW CREATE TABLE {relation}")
        if any(_is_denied(source, probe) for probe in probes):
            yield _problem(source, ["SELECT"], table.name, "to copy it")


@remembered
def _lacking_to_read_the_log(source: Database) -> list[str]:
    if is_mariadb(source):
        # No statement there needs just that privilege.
        grants = "\n".join(grant for (grant,) in source.rows("SHOW GRANTS"))
        replicates = bool(re.search(r"(?m)^GRANT .*\b(REPLICATION SLAVE|ALL PRIVILEGES)(, .*)? ON \*\.\* ", grants))
    else:
        replicates = not _is_denied(source, replicas(source))
    return ["REPLICATION SLAVE"] * (not replicates) + ["REPLICATION CLIENT"] * _is_denied(source, log_status(source))


@remembered
def _may_read_every_table(source: Database, home: str | None) -> bool:
    return not _is_denied(source, f"SELECT * FROM {quote(home or source.own_home)}.{_NO_TABLE}")


@remembered
def _may_write_every_table(target: Database) -> bool:
    return not _lacking_to_write(target, _NO_TABLE, ["n"])


def target_privileges(tables: Sequence[MirroredTable], target: Database, altered: Collection[str]) -> Iterator[Problem]:
    is_free = _may_write_every_table(target)
    if not is_free and (lacking := _lacking_to_write(target, POSITION_TABLE, _POSITION_COLUMNS)):
        yield _problem(target, lacking, POSITION_TABLE, "to record how far the job has come")
    for table in tables:
        if not is_free and (lacking := _lacking_to_write(target, table.target, [c.name for c in table.columns])):
            yield _problem(target, lacking, table.target, "to keep it current")
        if table.target in altered and not _may_alter(target, table.target):
            yield _problem(target, ["ALTER"], table.target, "to follow the source's columns")
        elif table.indexes and not _may_alter(target, table.target):
            yield _problem(target, ["ALTER"], table.target, "to build its indexes")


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
    home, bare_name = database.locate(table or "")
    place = f"{quote(home or database.address.database)}.{quote(bare_name)}" if table else "*.*"
    # MySQL grants nothing on a table that does not exist, unless CREATE comes with it.
    privileges = ", ".join(lacking)
    granted = (
        f"{privileges}, CREATE" if table and "CREATE" not in lacking and not database.describe(table) else privileges
    )
    return Problem(
        message=f"The user of {database.address.conn_id} lacks {privileges} on {place}, which it needs {why}.",
        fix=f"Run: GRANT {granted} ON {place} TO {quote(user)}@{quote(host)};",
    )
