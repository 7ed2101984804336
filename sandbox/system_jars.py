"""The jars that Flink needs for each system besides MySQL, and the clients that run beside the provider."""

import sys
from collections.abc import Collection
from pathlib import Path

from sandbox.cache import cached
from sandbox.flink_install import FLINK_VERSION
from sandbox.java import jars
from sandbox.process import Command, run

HADOOP = (
    "org.apache.hadoop:hadoop-client-api:3.3.6",
    "org.apache.hadoop:hadoop-client-runtime:3.3.6",
    "commons-logging:commons-logging:1.2",
)
SYSTEMS = {
    "postgres": ("org.apache.flink:flink-sql-connector-postgres-cdc:3.5.0", "org.postgresql:postgresql:42.7.8"),
    "mssql": ("org.apache.flink:flink-sql-connector-sqlserver-cdc:3.5.0",),
    "oracle": ("org.apache.flink:flink-sql-connector-oracle-cdc:3.5.0", "com.oracle.database.jdbc:ojdbc8:19.3.0.0"),
    "kafka": ("org.apache.flink:flink-sql-connector-kafka:3.2.0-1.19",),
    "opensearch": ("org.apache.flink:flink-connector-opensearch2:2.0.0-1.19",),
    "elasticsearch": ("org.apache.flink:flink-sql-connector-elasticsearch7:3.0.1-1.17",),
    "paimon": ("org.apache.paimon:paimon-flink-1.20:1.3.1", *HADOOP),
    "hive": (
        "org.apache.flink:flink-connector-hive_2.12:1.20.1",
        "org.apache.hive:hive-exec:2.3.10",
        "org.apache.thrift:libfb303:0.9.3",
        "org.antlr:antlr-runtime:3.5.2",
        *HADOOP,
    ),
}
_CDC_CLIENT = (
    *(f"org.apache.flink:flink-cdc-{part}:3.2.0" for part in ("cli", "common", "composer", "runtime")),
    "org.apache.flink:flink-cdc-pipeline-connector-mysql:3.2.0",
    "org.apache.flink:flink-cdc-pipeline-connector-values:3.1.0",
    "com.mysql:mysql-connector-j:8.4.0",
)


def jars_for(systems: Collection[str]) -> list[Path]:
    # OpenSearch's connector does not bundle its client, whose logging would replace Flink's.
    found = (jar for name in systems for jar in jars(name, *SYSTEMS[name], transitive=name == "opensearch"))
    return list({jar.name: jar for jar in found if not jar.name.startswith(("log4j", "slf4j"))}.values())


def flink_cdc_home() -> Path:
    """Flink CDC's client, with the pipeline connectors `mysql` and `values`. They clash with the SQL connectors."""

    def link(home: Path) -> None:
        (home / "lib").mkdir()
        for jar in jars("flink-cdc-client", *_CDC_CLIENT):
            (home / "lib" / jar.name).symlink_to(jar)

    return cached("flink-cdc-3.2.0", link)


def pyflink_python() -> Path:
    """In an environment of its own, since PyFlink holds back pyarrow and numpy."""

    def install(home: Path) -> None:
        uv, log = (sys.executable, "-m", "uv"), home / "install.log"
        run(Command([*uv, "venv", "--python=3.11", home / "venv"]), log)
        packages = (f"apache-flink=={FLINK_VERSION}", "setuptools<81")
        run(Command([*uv, "pip", "install", f"--python={home / 'venv/bin/python'}", *packages]), log)

    return cached(f"pyflink-{FLINK_VERSION}", install) / "venv/bin/python"
