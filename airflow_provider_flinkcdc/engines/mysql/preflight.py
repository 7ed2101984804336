"""What stands in a mirror's way on its source and its target. Reads the facts, and changes nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from math import nan

from airflow_provider_flinkcdc.engines.mysql import preflight_server
from airflow_provider_flinkcdc.engines.mysql.cascades import cascading_keys
from airflow_provider_flinkcdc.engines.mysql.preflight_fit import fit_problems
from airflow_provider_flinkcdc.engines.mysql.preflight_privileges import source_privileges, target_privileges
from airflow_provider_flinkcdc.engines.mysql.preflight_zero_dates import zero_date_warnings
from airflow_provider_flinkcdc.engines.mysql.statements import is_mariadb, log_status, replica_status
from airflow_provider_flinkcdc.engines.mysql.types import has_hidden_labels, portable
from airflow_provider_flinkcdc.engines.registry import target_class
from airflow_provider_flinkcdc.engines.sql.database import Database, Row, remembered
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table

_RDS_FOLDER = "/rdsdbbin"


def source_problems(mirror: Mirror, source: Database) -> list[Problem]:
    problems = [
        *preflight_server.source_problems(_server_facts(source), mirror.homes),
        *source_privileges(mirror, source),
    ]
    for table in mirror.tables:
        problems += _source_table_problems(mirror, table, source)
    return problems


def target_problems(written: Sequence[MirroredTable], target: Database, altered: Sequence[Table]) -> list[Problem]:
    to_create = [table for table in written if not target.describe(table.target)]
    to_be = {table.name: table for table in altered}
    problems = [
        *preflight_server.target_problems(_server_facts(target), to_create),
        *target_privileges(written, target, to_be),
    ]
    for table in written:
        if existing := to_be.get(table.target) or target.describe(table.target):
            problems += fit_problems(table, existing, _triggers(target).get(table.target, []))
    return problems


def log_retention(source: Database) -> float | None:
    """Seconds for which the source keeps its log; None if it never purges it by itself."""
    return _server_facts(source).log_retention


@remembered
def _server_facts(database: Database) -> preflight_server.ServerFacts:
    variables = {str(name).lower(): str(value) for name, value in database.rows("SHOW GLOBAL VARIABLES")}
    ((name,),) = database.rows("SELECT DATABASE()")
    status = next(iter(_if_allowed(database, log_status(database))), {})
    grants = "\n".join(grant for (grant,) in database.rows("SHOW GRANTS"))
    return preflight_server.ServerFacts(
        conn_id=database.address.conn_id,
        database=name or "",
        database_as_given=database.address.database,
        variables=variables,
        logged_databases=tuple(filter(None, status.get("Binlog_Do_DB", "").split(","))),
        ignored_databases=tuple(filter(None, status.get("Binlog_Ignore_DB", "").split(","))),
        hosted_retention=_hosted_retention(database, variables),
        is_replica=bool(_if_allowed(database, replica_status(database))),
        is_admin=bool(re.search(r"(?m)^GRANT .*\b(SUPER|CONNECTION_ADMIN|ALL PRIVILEGES)\b.* ON \*\.\* ", grants)),
    )


def _hosted_retention(database: Database, variables: Mapping[str, str]) -> float | None:
    """RDS and Aurora purge the log by a setting of their own. 0 if that is not set, and NaN if it may not be read."""
    if not (variables.get("basedir", "").startswith(_RDS_FOLDER) or "aurora_version" in variables):
        return None
    for row in _if_allowed(database, "CALL mysql.rds_show_configuration"):
        if row["name"] == "binlog retention hours":
            return 3600 * float(row["value"] or 0)
    return nan


def _if_allowed(database: Database, sql: str) -> list[Mapping[str, str]]:
    """No rows where the user may not ask, or the server does not know the question: other checks report those."""
    try:
        with database.cursor() as cursor:
            cursor.execute(sql)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
    except Rejected:
        return []


def _source_table_problems(mirror: Mirror, table: MirroredTable, source: Database) -> Iterator[Problem]:
    if not source.has_table(table.name):
        yield Problem(
            message=f"`{table.name}` is a view, or is spelled otherwise on the server, so the log never names it.",
            fix="Declare a base table, spelled as SHOW TABLES gives it.",
        )
        return
    # Between two engines, the preflight that they share reports the type.
    for column in table.columns if mirror.target_engine == "mysql" else ():
        if portable(column) is None:
            message = f"`{table.name}`.`{column.name}` is {column.full_type}, so it cannot be copied."
            yield Problem(message=message, fix="Name it in the table's `exclude_columns`.")
    for column in table.source.columns:
        if " COMPRESSED*/" in column.full_type:
            yield Problem(
                message=f"`{table.name}` has a COMPRESSED column, {column.name}, and the job cannot read its log.",
                fix="Take COMPRESSED off the column.",
            )
        if "mariadb-5.3" in column.full_type and "(" in column.full_type:
            yield Problem(
                message=f"`{table.name}`.`{column.name}` has MariaDB 5.3's format, and the job cannot read its log.",
                fix=f"With `mysql56_temporal_format` on, run: ALTER TABLE {source.relation(table.name)} FORCE",
            )
    if (table.source.home or source.own_home, table.source.bare_name) in _versioned(source):
        yield Problem(
            message=f"`{table.name}` is system-versioned, so its log has rows that a query does not show.",
            fix="Leave it out, or drop its versioning.",
        )
    for column in map(table.source.column, table.key):
        if has_hidden_labels(column):
            yield Problem(
                message=f"`{table.name}`.`{column.name}` is in the key, and has `?` in a label. MySQL describes an"
                " emoji so, and logs only a label's number, so a delete could miss its row.",
                fix="Declare another `key`, or make the column a VARCHAR.",
            )
    yield from zero_date_warnings(table, source, mirror.target_engine)
    is_swept_by_the_job = target_class(mirror.target_engine).rewrites_rows and mirror.existing_rows != "keep"
    if not is_swept_by_the_job and (keys := cascading_keys(source, table.name)):
        fate = "they stay in the target" if mirror.existing_rows == "keep" else "no wait succeeds until it is swept"
        named = "; ".join(" ".join([key.name, *key.rules]) for key in keys)
        yield Problem(
            message=f"`{table.name}` has cascading foreign keys ({named}). MySQL does not log the rows that a cascade"
            f" deletes, so {fate}. One that changes rows copies the table again.",
            fix="Where that happens often, make the keys RESTRICT, and change child rows with statements of their own.",
            warning=True,
        )


@remembered
def _versioned(source: Database) -> set[Row]:
    query = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'SYSTEM VERSIONED'"
    return set(source.rows(query)) if is_mariadb(source) else set()


@remembered
def _triggers(target: Database) -> dict[str, list[str]]:
    """By table."""
    found: dict[str, list[str]] = {}
    sql = "SELECT event_object_table, trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
    for table, name in target.rows(f"{sql} ORDER BY 2"):
        found.setdefault(table, []).append(name)
    return found
