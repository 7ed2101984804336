"""The jars that a cluster needs for a custom pipeline, from its files and its connections."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.jars import HADOOP, JDBC, Jar
from airflow_provider_flinkcdc.engines.registry import all_engines
from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.flink.variables import names_in
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import CdcYamlJob, CustomJob, JarJob, SqlJob
from airflow_provider_flinkcdc.pipelines.custom.credentials import CONN_ID, options_of
from airflow_provider_flinkcdc.pipelines.custom.sql_job import read_stream
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript

_HIVE = Jar(
    "the Hive connector",
    "org.apache.flink:flink-connector-hive_2.12:1.20.1",
    companions=(
        "org.apache.hive:hive-exec:2.3.10",
        "org.apache.thrift:libfb303:0.9.3",
        "org.antlr:antlr-runtime:3.5.2",
    ),
)
_OF_NO_ENGINE: dict[str, tuple[Jar, ...]] = {
    "hive": (_HIVE, HADOOP),
    **dict.fromkeys(("datagen", "print", "blackhole", "filesystem", "generic_in_memory"), ()),
}
_FLINKS_OWN_FORMATS = ("csv", "json", "raw", "debezium-json", "canal-json", "maxwell-json", "ogg-json")


def needed_jars(job: CustomJob, connections: Connections) -> tuple[list[Jar], list[str]]:
    if isinstance(job, JarJob):
        return [], ["What its jar needs is not known: bundle its connectors in it."]
    if isinstance(job, CdcYamlJob):
        return [], ["Flink CDC's client sends the connectors in `lib/` of its own folder, `flink_cdc_home`."]
    needs = [need for statement in _statements(job) for need in _needs(statement, connections)]
    unknown = [f"No jar is known for {what}. Add it yourself." for what, jars in needs if jars is None]
    return [jar for _, jars in needs for jar in jars or ()], unknown


def _statements(job: SqlJob) -> Iterator[Statement]:
    yield from read_stream(job.script.text, job.script.path, job.variables).statements
    if file := job.backfill_script:
        # A variable may be left to the backfill's caller.
        variables = dict.fromkeys(names_in(file.text), "0") | job.variables
        yield from UserScript.read(file.text, file.path, variables).statements


def _needs(statement: Statement, connections: Connections) -> Iterator[tuple[str, tuple[Jar, ...] | None]]:
    """Each thing that it uses, and its jars if they are known."""
    options = options_of(statement)
    name = options.get("type" if statement.opening.startswith("CREATE CATALOG") else "connector")
    if name == "jdbc":
        url = options.get("url") or options.get("base-url") or ""
        scheme = url.removeprefix("jdbc:").partition(":")[0]
        engine = connections.database(options[CONN_ID]).engine if CONN_ID in options else scheme
        yield "the JDBC connector", (JDBC,)
        yield f"the JDBC driver at {statement.source}:{statement.line}", _jars_of("jdbc", engine)
    elif name:
        yield f"the connector `{name}`", _OF_NO_ENGINE.get(name, _jars_of(name))
    for key in ("format", "key.format", "value.format"):
        if key in options and options[key] not in _FLINKS_OWN_FORMATS:
            yield f"the format `{options[key]}`", None


def _jars_of(connector: str, system: str | None = None) -> tuple[Jar, ...] | None:
    """`system` is an engine's name, or that of its JDBC driver."""
    engines = (each for each in all_engines() if system in (None, each.name, *each.url_schemes[:1]))
    return next((own.jars for engine in engines for own in engine.connectors if own.name == connector), None)
