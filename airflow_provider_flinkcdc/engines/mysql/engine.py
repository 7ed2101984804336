"""MySQL."""

from __future__ import annotations

import re
from functools import partial
from urllib.parse import quote

from airflow_provider_flinkcdc.engines.connectors import cdc_options, jdbc_catalog_options, jdbc_url, login
from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Options
from airflow_provider_flinkcdc.engines.jars import JDBC
from airflow_provider_flinkcdc.engines.mysql.jdbc import CDC_JAR, DRIVER_JAR, UTC_SESSION, ssl_mode, tls_properties
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.schema import Column
from airflow_provider_flinkcdc.model.tls import TlsMode


def _jdbc(address: DatabaseAddress) -> Options:
    tuning = {"characterEncoding": "UTF-8", "rewriteBatchedStatements": "true"}
    return {"url": jdbc_url("mysql", address, tls_properties(address) | tuning), **login(address)}


def _cdc(address: DatabaseAddress) -> Options:
    return cdc_options(address) | {
        # The connector takes it for a pattern.
        "database-name": re.escape(address.database),
        "debezium.database.ssl.mode": ssl_mode(address).lower(),
        **{f"jdbc.properties.{name}": value for name, value in tls_properties(address).items()},
    }


class MySql(Engine):
    name = sqlglot_dialect = "mysql"
    database = "database:MySqlDatabase"
    source = "source:MySqlSource"
    target = "target:MySqlTarget"
    ledger = "ledger:MySqlLedger"
    default_port = 3306
    tls_modes = tuple(TlsMode)
    verifies_unasked = False
    connectors = (
        Connector("jdbc", _jdbc, (JDBC, DRIVER_JAR)),
        Connector("mysql-cdc", _cdc, (CDC_JAR, DRIVER_JAR)),
        Connector("jdbc", partial(jdbc_catalog_options, "mysql"), (JDBC, DRIVER_JAR), "type"),
    )
    url_schemes = ("mysql", "mariadb")
    times_are_durations = True

    def jdbc_tls(self, address: DatabaseAddress) -> Options:
        return tls_properties(address)

    def script_options(self, connector: Connector, address: DatabaseAddress, own: Options, by_our_jar: bool) -> Options:
        options = super().script_options(connector, address, own, by_our_jar)
        if connector.name == "mysql-cdc" and "server-time-zone" not in own:
            # Otherwise the connector refuses a server whose zone is not the JVM's.
            options |= {"server-time-zone": "UTC", "jdbc.properties.sessionVariables": quote(UTC_SESSION, safe="")}
        return options

    def may_be_a_zero_date(self, column: Column) -> bool:
        return column.type in ("date", "datetime", "timestamp")
