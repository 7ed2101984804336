"""PostgreSQL."""

from __future__ import annotations

from functools import partial

from airflow_provider_flinkcdc.engines.connectors import (
    INCREMENTAL,
    cannot_honour,
    cdc_options,
    is_incremental,
    jdbc_catalog_options,
    login,
)
from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Options
from airflow_provider_flinkcdc.engines.jars import JDBC
from airflow_provider_flinkcdc.engines.postgres import jdbc
from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.tls import TlsMode


def _cdc(address: DatabaseAddress) -> Options:
    tls = {f"debezium.database.{name}": value for name, value in jdbc.tls_properties(address).items()}
    return cdc_options(address) | {"schema-name": engine_of(address).schema(address), **tls}


_JDBC_JARS = (JDBC, jdbc.DRIVER_JAR)


class Postgres(Engine):
    name = sqlglot_dialect = "postgres"
    database = "database:PostgresDatabase"
    source = "source:PostgresSource"
    target = "target:PostgresTarget"
    ledger = "ledger:PostgresLedger"
    optional_driver = "psycopg"
    other_conn_types = url_schemes = ("postgresql",)
    default_port = 5432
    tls_modes = tuple(TlsMode)
    verifies_unasked = False
    connectors = (
        Connector("jdbc", lambda address: {"url": jdbc.url(address), **login(address)}, _JDBC_JARS),
        Connector("postgres-cdc", _cdc, (jdbc.CDC_JAR, jdbc.DRIVER_JAR)),
        Connector("jdbc", partial(jdbc_catalog_options, "postgresql"), _JDBC_JARS, "type"),
    )
    folds_names = True
    holds_zero_dates = False

    def default_schema(self, user: str) -> str:
        return "public"

    def jdbc_tls(self, address: DatabaseAddress) -> Options:
        return jdbc.tls_properties(address)

    def script_options(self, connector: Connector, address: DatabaseAddress, own: Options, by_our_jar: bool) -> Options:
        """Our jar reads without the connector's pool."""
        options = super().script_options(connector, address, own, by_our_jar)
        if connector.name == "postgres-cdc" and is_incremental(own) and address.tls.is_required and not by_our_jar:
            what = f"With '{INCREMENTAL}', postgres-cdc pools connections that take no TLS options, so it"
            raise cannot_honour(address, what, "Leave that option out, or use a pipeline without `python_files`.")
        return options
