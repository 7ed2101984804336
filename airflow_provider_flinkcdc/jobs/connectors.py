"""Which of a job's jars a cluster lacks, found out through its SQL Gateway."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_flinkcdc.flink.clients import SqlClient
from airflow_provider_flinkcdc.flink.session import Session
from airflow_provider_flinkcdc.flink.sql import create_table, literal
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.results import Problem


@dataclass(frozen=True)
class Jar:
    what: str
    coordinates: str
    """Maven's."""
    connector: str | None = None
    """A connector that it provides, or else `java_class`."""
    java_class: str = ""
    companions: tuple[str, ...] = ()
    """What it cannot run without. They are not looked for: a cluster may have its classes from other jars."""

    @property
    def with_companions(self) -> tuple[str, ...]:
        return self.coordinates, *self.companions


JDBC = Jar("the JDBC connector", "org.apache.flink:flink-connector-jdbc:3.3.0-1.20", connector="jdbc")
KAFKA = Jar("the Kafka connector", "org.apache.flink:flink-sql-connector-kafka:3.2.0-1.19", connector="upsert-kafka")
HADOOP = Jar(
    "Hadoop's client",
    "org.apache.hadoop:hadoop-client-api:3.3.6",
    java_class="org.apache.hadoop.fs.Path",
    companions=("org.apache.hadoop:hadoop-client-runtime:3.3.6", "commons-logging:commons-logging:1.2"),
)


def missing_connectors(gateway: SqlClient, jars: Iterable[Jar]) -> list[Problem]:
    """Starts no job, and connects to no database."""
    with gateway.session() as session:
        return [
            Problem(
                message=f"The SQL Gateway lacks {jar.what}.",
                fix=f"Put {', '.join(jar.with_companions)} in `lib/` of the gateway, the JobManager and every"
                " TaskManager, and restart them.",
            )
            for jar in dict.fromkeys(jars)
            if not (_has_connector(session, jar.connector) if jar.connector else _has_class(session, jar.java_class))
        ]


def _has_connector(session: Session, connector: str) -> bool:
    """A connector that is there complains of its missing options instead."""
    session.execute(create_table(connector, {"n": "INT"}, {"connector": connector}))
    return "Could not find any factory" not in _complaint(session, f"EXPLAIN SELECT * FROM `{connector}`")


def _has_class(session: Session, name: str) -> bool:
    """Flink loads a function's class, and only then finds that it is no function."""
    session.execute("DROP TEMPORARY SYSTEM FUNCTION IF EXISTS probe")
    complaint = _complaint(session, f"CREATE TEMPORARY SYSTEM FUNCTION probe AS {literal(name)}")
    return "ClassNotFoundException" not in (complaint or _complaint(session, "EXPLAIN SELECT probe()"))


def _complaint(session: Session, sql: str) -> str:
    try:
        session.execute(sql)
    except Rejected as error:
        return str(error)
    return ""
