"""Judges the settings of a mirror's two servers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from airflow_provider_flinkcdc.engines.mysql.ddl import BYTEWISE, target_ddl
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

_DAY = 86_400
_SHORT_RETENTION = 3 * _DAY
_OLDEST_READABLE, _FIRST_UNREADABLE = (5, 7), (8, 5)
_FIRST_WITH_BYTEWISE = (8, 0, 17)
_MARIADB = (10, 11)
_RDS_PURGES_AFTER = 300
"""Seconds, where no retention is set."""

# By variable: the value it needs, and what happens otherwise. A server too old to have one behaves as needed.
_NEEDED = {
    "binlog_format": ("ROW", "the log holds statements, not rows"),
    "binlog_row_image": ("FULL", "the job has to read each changed row from it again"),
    "binlog_row_value_options": ("", "the job has to read each row whose JSON changes from it again"),
}


@dataclass(frozen=True, kw_only=True)
class ServerFacts:
    conn_id: str
    database: str
    database_as_given: str
    variables: Mapping[str, str]
    """The global ones."""
    logged_databases: tuple[str, ...] = ()
    ignored_databases: tuple[str, ...] = ()
    is_replica: bool = False
    hosted_retention: float | None = None
    """Seconds, by the setting of RDS or Aurora."""
    is_admin: bool = False
    """Whether the user may write despite `read_only`."""

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.variables["version"])[:3]))

    @property
    def is_mysql(self) -> bool:
        return not re.search("mariadb|tidb|vitess|oceanbase", self.variables["version"], re.IGNORECASE)

    @property
    def is_mariadb(self) -> bool:
        return "MariaDB" in self.variables["version"]

    @property
    def log_retention(self) -> float | None:
        if self.hosted_retention is not None:
            return None if isnan(self.hosted_retention) else self.hosted_retention or _RDS_PURGES_AFTER
        in_seconds = float(self.variables.get("binlog_expire_logs_seconds") or 0)
        seconds = in_seconds or float(self.variables.get("expire_logs_days", 0)) * _DAY
        return seconds if seconds and self.variables.get("binlog_expire_logs_auto_purge") != "OFF" else None

    def is_on(self, variable: str) -> bool:
        return self.variables.get(variable) == "ON"


def source_problems(facts: ServerFacts, homes: Collection[str] = ()) -> Iterator[Problem]:
    is_known_mysql = facts.is_mysql and _OLDEST_READABLE <= facts.version < _FIRST_UNREADABLE
    if not (is_known_mysql or (facts.is_mariadb and facts.version[:2] == _MARIADB)):
        yield Problem(
            message=f"{facts.conn_id} runs version {facts.variables['version']}, whose log a mirror cannot read.",
            fix="Read from MySQL 5.7, 8.0 or 8.4, or from MariaDB 10.11.",
        )
    if facts.database != facts.database_as_given or not facts.database:
        yield Problem(
            message=f"{facts.conn_id} does not name its database as the log does.",
            fix=f"Set the connection's schema to {f'`{facts.database}`' if facts.database else 'the database'}.",
        )
    if facts.is_on("log_bin"):
        for database in dict.fromkeys([facts.database, *sorted(homes)]):
            yield from _unlogged(facts, database)
        yield from _unlogged_replica(facts)
        yield from _retention(facts)
    else:
        yield Problem(
            message=f"{facts.conn_id} keeps no binary log (log_bin is OFF).",
            fix="Set `log_bin` and `server_id` in its configuration, remove `skip-log-bin`, and restart it.",
        )
    for variable, (needed, otherwise) in _NEEDED.items():
        if (value := facts.variables.get(variable, needed)).upper() != needed:
            yield Problem(
                message=f"{facts.conn_id} has {variable} = {value}, so {otherwise}.",
                fix=f"Run `{_set(facts, variable, repr(needed))}`, and have its clients reconnect.",
                warning=variable != "binlog_format",
            )


def target_problems(facts: ServerFacts, to_create: Sequence[MirroredTable]) -> Iterator[Problem]:
    if not facts.database:
        yield Problem(message=f"{facts.conn_id} names no database.", fix="Set the connection's schema.")
    if facts.is_on("super_read_only") or (facts.is_on("read_only") and not facts.is_admin):
        yield Problem(
            message=f"{facts.conn_id} is read-only.", fix="Write to the primary, or run `SET GLOBAL read_only = OFF;`"
        )
    for table in to_create if facts.is_on("sql_require_primary_key") or facts.is_on("innodb_force_primary_key") else ():
        if not table.key:
            yield Problem(
                message=f"{facts.conn_id} makes no table without a primary key, and `{table.name}` has no key.",
                fix="Create its target yourself, with an INVISIBLE AUTO_INCREMENT key.",
            )
    if not facts.is_mariadb and (not facts.is_mysql or facts.version < _FIRST_WITH_BYTEWISE):
        for table in to_create:
            if BYTEWISE in target_ddl(table):
                yield Problem(
                    message=f"{facts.conn_id} lacks the collation {BYTEWISE}, which the key of `{table.target}` needs.",
                    fix="Use MySQL 8.0.17 or later, or create the table yourself with a `_bin` collation on its key.",
                )


def _unlogged(facts: ServerFacts, database: str) -> Iterator[Problem]:
    # MySQL does not look at the ignored databases once some are chosen.
    if facts.logged_databases and database not in facts.logged_databases:
        yield Problem(
            message=f"{facts.conn_id} logs only {', '.join(facts.logged_databases)}, and not `{database}`.",
            fix=f"Add `binlog-do-db={database}` to its configuration, and restart it.",
        )
    elif not facts.logged_databases and database in facts.ignored_databases:
        yield Problem(
            message=f"{facts.conn_id} leaves `{database}` out of its log.",
            fix=f"Remove `binlog-ignore-db={database}` from its configuration, and restart it.",
        )


def _unlogged_replica(facts: ServerFacts) -> Iterator[Problem]:
    if facts.is_replica and not (facts.is_on("log_replica_updates") or facts.is_on("log_slave_updates")):
        yield Problem(
            message=f"{facts.conn_id} is a replica that does not log what it replicates.",
            fix="Set `log_replica_updates=ON` (`log_slave_updates` before 8.0.26) in its configuration, and restart.",
        )


def _retention(facts: ServerFacts) -> Iterator[Problem]:
    seconds = facts.log_retention
    if facts.hosted_retention is not None:
        if seconds is None:
            message = (
                f"The user of {facts.conn_id} may not see for how long RDS keeps its log. By default that is minutes."
            )
            yield Problem(message=message, fix="Grant it EXECUTE on mysql.rds_show_configuration.", warning=True)
        elif seconds < _SHORT_RETENTION:
            kept = f"for only {seconds / 3600:g} h" if facts.hosted_retention else "for only a few minutes"
            yield Problem(
                message=f"RDS keeps the log of {facts.conn_id} {kept}. A stop or an outage that lasts longer will need"
                " a resync.",
                fix="Run `CALL mysql.rds_set_configuration('binlog retention hours', 168);`",
                warning=True,
            )
    elif seconds and seconds < _SHORT_RETENTION:
        in_seconds = "binlog_expire_logs_seconds" in facts.variables
        variable, week = ("binlog_expire_logs_seconds", 7 * _DAY) if in_seconds else ("expire_logs_days", 7)
        yield Problem(
            message=f"{facts.conn_id} keeps its log for only {seconds / 3600:.3g} h. "
            "A stop or an outage that lasts longer will need a resync.",
            fix=f"Run `{_set(facts, variable, str(week))}`",
            warning=True,
        )


def _set(facts: ServerFacts, variable: str, value: str) -> str:
    return f"SET {'PERSIST' if facts.is_mysql and facts.version >= (8,) else 'GLOBAL'} {variable} = {value};"
