"""SQL Server."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.connectors import cdc_options, login, server
from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Options
from airflow_provider_flinkcdc.engines.jars import JDBC, Jar
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.tls import TlsMode

# It holds the JDBC driver too.
CDC_JAR = Jar(
    "the SQL Server CDC connector", "org.apache.flink:flink-sql-connector-sqlserver-cdc:3.5.0", "sqlserver-cdc"
)


def url(address: DatabaseAddress) -> str:
    name = address.database.replace("}", "}}")
    tls = ";".join(map("=".join, _tls(address).items()))
    return f"jdbc:sqlserver://{server(address)};databaseName={{{name}}};{tls}"


def _tls(address: DatabaseAddress) -> Options:
    if address.tls.mode is TlsMode.OFF:
        return {"encrypt": "false"}
    return {"encrypt": "true", "trustServerCertificate": "true" if address.tls.mode is TlsMode.REQUIRED else "false"}


def _cdc(address: DatabaseAddress) -> Options:
    return cdc_options(address) | {f"debezium.database.{name}": value for name, value in _tls(address).items()}


class SqlServer(Engine):
    name = "mssql"
    database = "database:SqlServerDatabase"
    source = "source:SqlServerSource"
    default_port = 1433
    tls_modes = (TlsMode.OFF, TlsMode.REQUIRED, TlsMode.VERIFY_FULL)
    encrypts_unasked = True
    connectors = (
        Connector("jdbc", lambda address: {"url": url(address), **login(address)}, (JDBC, CDC_JAR)),
        Connector("sqlserver-cdc", _cdc, (CDC_JAR,)),
    )
    url_schemes = ("sqlserver",)
    sqlglot_dialect = "tsql"
    # A `datetime` refuses six digits.
    time_format = "%Y-%m-%d %H:%M:%S"

    def default_schema(self, user: str) -> str:
        return "dbo"

    def jdbc_tls(self, address: DatabaseAddress) -> Options:
        return _tls(address)
