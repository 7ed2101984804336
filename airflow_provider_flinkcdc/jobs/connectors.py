"""Finds out which jars a mirror needs and the SQL Gateway lacks."""

from __future__ import annotations

from airflow_provider_flinkcdc.flink.gateway import GatewayClient, Session
from airflow_provider_flinkcdc.flink.sql import create_table, literal
from airflow_provider_flinkcdc.jobs.mysql_jdbc import DRIVER
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.results import Problem

_CONNECTORS = {
    "mysql-cdc": ("the MySQL CDC connector", "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0"),
    "jdbc": ("the JDBC connector", "org.apache.flink:flink-connector-jdbc:3.3.0-1.20"),
}
_DRIVER_JAR = ("MySQL's JDBC driver", "com.mysql:mysql-connector-j:8.4.0")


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
