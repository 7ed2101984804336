"""The jars that a cluster needs for a pipeline, from its declaration and its connections. No server is asked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing

from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.flink.variables import names_in
from airflow_provider_flinkcdc.jobs.connectors import HADOOP, JDBC, KAFKA, Jar
from airflow_provider_flinkcdc.jobs.credentials import CONN_ID, options_of
from airflow_provider_flinkcdc.jobs.mssql.source import SqlServerSource
from airflow_provider_flinkcdc.jobs.mysql.source import MySqlSource
from airflow_provider_flinkcdc.jobs.oracle.source import OracleSource
from airflow_provider_flinkcdc.jobs.paimon.target import PaimonTarget
from airflow_provider_flinkcdc.jobs.postgres.source import PostgresSource
from airflow_provider_flinkcdc.jobs.programs.reading import read_program
from airflow_provider_flinkcdc.jobs.programs.sql_job import read_stream
from airflow_provider_flinkcdc.jobs.search.target import ElasticsearchTarget, OpenSearchTarget
from airflow_provider_flinkcdc.jobs.systems import open_target, source_for
from airflow_provider_flinkcdc.jobs.user_script import UserScript
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.program import JarJob, SqlJob
from airflow_provider_flinkcdc.model.program_declarations import Pipeline


def _coordinates(jars: Iterable[Jar]) -> tuple[str, ...]:
    return tuple(coordinates for jar in jars for coordinates in jar.with_companions)


def _drivers(jars: Iterable[Jar]) -> tuple[str, ...]:
    return _coordinates(jar for jar in jars if not jar.connector)


_BY_NAME = {
    "mysql-cdc": _coordinates(MySqlSource.jars),
    "postgres-cdc": _coordinates(PostgresSource.jars),
    "sqlserver-cdc": _coordinates(SqlServerSource.jars),
    "oracle-cdc": _coordinates(OracleSource.jars),
    **dict.fromkeys(("kafka", "upsert-kafka"), KAFKA.with_companions),
    "opensearch-2": _coordinates(OpenSearchTarget.jars),
    "elasticsearch-7": _coordinates(ElasticsearchTarget.jars),
    "paimon": _coordinates(PaimonTarget.jars),
    "hive": (
        "org.apache.flink:flink-connector-hive_2.12:1.20.1",
        "org.apache.hive:hive-exec:2.3.10",
        "org.apache.thrift:libfb303:0.9.3",
        "org.antlr:antlr-runtime:3.5.2",
        *HADOOP.with_companions,
    ),
    **dict.fromkeys(("datagen", "print", "blackhole", "filesystem", "generic_in_memory"), ()),
}
_JDBC = {
    "mysql": _drivers(MySqlSource.jars),
    **dict.fromkeys(("postgres", "postgresql"), _drivers(PostgresSource.jars)),
    # The CDC connector holds the driver.
    **dict.fromkeys(("mssql", "sqlserver"), _coordinates(SqlServerSource.jars)),
    "oracle": _drivers(OracleSource.jars),
}
_FLINKS_OWN_FORMATS = ("csv", "json", "raw", "debezium-json", "canal-json", "maxwell-json", "ogg-json")


def needed_jars(pipeline: Pipeline, connections: Connections) -> tuple[list[str], list[str]]:
    """Maven's coordinates, and a sentence for each thing that they leave out."""
    jars: set[str] = set()
    notes: list[str] = []
    if isinstance(pipeline, MirrorPipeline):
        source = source_for(connections.database(pipeline.source_conn_id))
        with closing(open_target(connections.database(pipeline.target_conn_id))) as target:
            jars.update(_coordinates((*source.jars, *target.jars)))
    elif isinstance(job := read_program(pipeline).job, SqlJob):
        for statement in _statements(job):
            for what, found in _needs(statement, connections):
                jars.update(found or ())
                notes += [f"No jar is known for {what}. Add it yourself."] if found is None else []
    elif isinstance(job, JarJob):
        notes.append("What its jar needs is not known: bundle its connectors in it.")
    else:
        notes.append("Flink CDC's client sends the connectors in `lib/` of its own folder, `flink_cdc_home`.")
    if jars.intersection(_BY_NAME["opensearch-2"]):
        notes.append("The OpenSearch connector bundles nothing. Add its runtime dependencies, but for log4j and slf4j.")
    return sorted(jars), list(dict.fromkeys(notes))


def _statements(job: SqlJob) -> Iterator[Statement]:
    yield from read_stream(job.script.text, job.script.path, job.variables).statements
    if file := job.backfill_script:
        # A variable may be left to the backfill's caller.
        variables = dict.fromkeys(names_in(file.text), "0") | job.variables
        yield from UserScript.read(file.text, file.path, variables).statements


def _needs(statement: Statement, connections: Connections) -> Iterator[tuple[str, tuple[str, ...] | None]]:
    """Each thing that it uses, and its jars if they are known."""
    options = options_of(statement)
    name = options.get("type" if statement.opening.startswith("CREATE CATALOG") else "connector")
    if name == "jdbc":
        url = options.get("url") or options.get("base-url") or ""
        scheme = url.removeprefix("jdbc:").partition(":")[0]
        engine = connections.database(options[CONN_ID]).engine if CONN_ID in options else scheme
        yield "the JDBC connector", (JDBC.coordinates,)
        yield f"the JDBC driver at {statement.source}:{statement.line}", _JDBC.get(engine)
    elif name:
        yield f"the connector `{name}`", _BY_NAME.get(name)
    for key in ("format", "key.format", "value.format"):
        if key in options and options[key] not in _FLINKS_OWN_FORMATS:
            yield f"the format `{options[key]}`", None
