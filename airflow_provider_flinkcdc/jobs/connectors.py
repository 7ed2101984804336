"""What a mirror needs of Flink itself, found out through the SQL Gateway: its jars, and its time zone."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.flink.gateway import GatewayClient, Session
from airflow_provider_flinkcdc.flink.sql import create_table, literal
from airflow_provider_flinkcdc.jobs.mysql.jdbc import DRIVER
from airflow_provider_flinkcdc.jobs.mysql.preflight_columns import TOUCHED_UP, place, tables_with
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem

_CONNECTORS = {
    "mysql-cdc": ("the MySQL CDC connector", "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0"),
    "jdbc": ("the JDBC connector", "org.apache.flink:flink-connector-jdbc:3.3.0-1.20"),
}
_DRIVER_JAR = ("MySQL's JDBC driver", "com.mysql:mysql-connector-j:8.4.0")
_NOON_IN_JANUARY_AND_JULY = (1_705_320_000, 1_721_044_800)


def missing_connectors(gateway: GatewayClient) -> list[Problem]:
    """Starts no job, and connects to no database."""
    with gateway.session() as session:
        missing = [jar for connector, jar in _CONNECTORS.items() if not _has_connector(session, connector)]
        if not _has_class(session, DRIVER):
            missing.append(_DRIVER_JAR)
    return [
        Problem(
            message=f"The SQL Gateway lacks {what}.",
            fix=f"Put {coordinates} in `lib/` of the gateway, the JobManager and every TaskManager, and restart them.",
        )
        for what, coordinates in missing
    ]


def zone_warnings(gateway: GatewayClient, mirror: Mirror) -> list[Problem]:
    """The snapshot reads a DATETIME through the JVM's own zone. The gateway's stands in for the TaskManagers'."""
    exposed = [place(t, column.name) for t in mirror.tables for column in t.columns if column.type == "datetime"]
    if not exposed:
        return []
    hours = " || '/' || ".join(
        f"SUBSTRING(CAST(TO_TIMESTAMP_LTZ({noon}, 0) AS STRING), 12, 5)" for noon in _NOON_IN_JANUARY_AND_JULY
    )
    with gateway.session() as session:
        # The planner works constants out, so no job is needed.
        ((plan,),) = session.execute(f"EXPLAIN SELECT {hours}")
    if re.search(r"(\d\d:\d\d)/\1", plan):
        return []
    return [
        Problem(
            message="Flink runs in a time zone with daylight saving, so the snapshot adds an hour to a DATETIME "
            f"in the hour that this zone skips each spring: {', '.join(exposed)}.",
            fix=f"{TOUCHED_UP} To spare it that, add `-Duser.timezone=UTC` to Flink's `env.java.opts.all`.",
            warning=True,
            inexact=tables_with(mirror.tables, "datetime"),
        )
    ]


def _has_connector(session: Session, connector: str) -> bool:
    """A connector that is there complains of its missing options instead."""
    session.execute(create_table(connector, {"n": "INT"}, {"connector": connector}))
    return "Could not find any factory" not in _complaint(session, f"EXPLAIN SELECT * FROM `{connector}`")


def _has_class(session: Session, name: str) -> bool:
    """Flink loads a function's class, and only then finds that it is no function."""
    complaint = _complaint(session, f"CREATE TEMPORARY SYSTEM FUNCTION probe AS {literal(name)}")
    return "ClassNotFoundException" not in (complaint or _complaint(session, "EXPLAIN SELECT probe()"))


def _complaint(session: Session, sql: str) -> str:
    try:
        session.execute(sql)
    except Rejected as error:
        return str(error)
    return ""
