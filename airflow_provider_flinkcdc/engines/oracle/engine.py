"""Oracle."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from airflow_provider_flinkcdc.engines.connectors import cdc_options, login, server
from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Options
from airflow_provider_flinkcdc.engines.jars import JDBC, Jar
from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.engines.security_extras import ENCRYPTED, PLAIN
from airflow_provider_flinkcdc.model.connections import DatabaseAddress

CDC_JAR = Jar("the Oracle CDC connector", "org.apache.flink:flink-sql-connector-oracle-cdc:3.5.0", "oracle-cdc")
DRIVER_JAR = Jar(
    "Oracle's JDBC driver", "com.oracle.database.jdbc:ojdbc8:19.3.0.0", java_class="oracle.jdbc.OracleDriver"
)


def url(address: DatabaseAddress) -> str:
    return f"jdbc:oracle:thin:@//{server(address)}/{address.database}"


def container_of(address: DatabaseAddress) -> DatabaseAddress:
    """Where LogMiner runs. A pluggable database's schemas are not there."""
    return replace(address, database=address.options.get("container") or address.database, options={})


def _cdc(address: DatabaseAddress) -> Options:
    """LogMiner is told which pluggable database to follow."""
    container = container_of(address)
    is_pluggable = container.database != address.database
    return cdc_options(address) | {
        "url": url(container),
        "database-name": container.database.upper(),
        "schema-name": engine_of(address).schema(address),
        **({"debezium.database.pdb.name": address.database.upper()} if is_pluggable else {}),
    }


class Oracle(Engine):
    name = sqlglot_dialect = "oracle"
    database = "database:OracleDatabase"
    source = "source:OracleSource"
    optional_driver = "oracledb"
    default_port = 1521
    tls_extras: ClassVar = {"protocol": {"tcp": PLAIN, "tcps": ENCRYPTED}}
    connectors = (
        Connector("jdbc", lambda address: {"url": url(address), **login(address)}, (JDBC, DRIVER_JAR)),
        Connector("oracle-cdc", _cdc, (CDC_JAR, DRIVER_JAR)),
    )
    url_schemes = ("oracle",)
    # A DATE refuses a fraction.
    time_format = "%Y-%m-%d %H:%M:%S"

    def default_schema(self, user: str) -> str:
        return user.upper()
