"""The jars that a cluster may need."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.model.job_plan import Need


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
    note: str = ""
    """What `flinkcdc jars` should say of it."""

    @property
    def with_companions(self) -> tuple[str, ...]:
        return self.coordinates, *self.companions

    @property
    def need(self) -> Need:
        return Need(what=self.what, java_class=self.java_class, connector=self.connector)


JDBC = Jar("the JDBC connector", "org.apache.flink:flink-connector-jdbc:3.3.0-1.20", connector="jdbc")
HADOOP = Jar(
    "Hadoop's client",
    "org.apache.hadoop:hadoop-client-api:3.3.6",
    java_class="org.apache.hadoop.fs.Path",
    companions=("org.apache.hadoop:hadoop-client-runtime:3.3.6", "commons-logging:commons-logging:1.2"),
)
