"""How a Flink job reaches PostgreSQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.certificates import own_authorities
from airflow_provider_flinkcdc.engines.connectors import jdbc_url
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.postgres.libpq import SSL_MODES
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.tls import TlsMode

CDC_JAR = Jar("the PostgreSQL CDC connector", "org.apache.flink:flink-sql-connector-postgres-cdc:3.5.0", "postgres-cdc")
DRIVER_JAR = Jar("PostgreSQL's JDBC driver", "org.postgresql:postgresql:42.7.8", java_class="org.postgresql.Driver")

_DRIVER_SETTINGS = {
    "ApplicationName": "flinkcdc",
    "preferQueryMode": "simple",
    "tcpKeepAlive": "true",
    # Otherwise an error quotes the rows, and the ledger keeps errors.
    "logServerErrorDetail": "false",
}


def tls_properties(address: DatabaseAddress) -> dict[str, str]:
    mode = address.tls.mode
    # The driver's default, for which Debezium has no word.
    if mode is None or mode is TlsMode.PREFERRED:
        return {}
    properties = {"sslmode": SSL_MODES[mode]}
    if not address.tls.verifies:
        return properties
    authorities = own_authorities(address)
    # Of a bundle, this factory would read only the first.
    if len(authorities) == 1:
        factory = "org.postgresql.ssl.SingleCertValidatingFactory"
        return properties | {"sslfactory": factory, "sslfactoryarg": authorities[0]}
    return properties | {"sslfactory": "org.postgresql.ssl.DefaultJavaSSLFactory"}


def url(address: DatabaseAddress, **properties: str) -> str:
    schema = {"currentSchema": address.options["schema"]} if "schema" in address.options else {}
    return jdbc_url("postgresql", address, tls_properties(address) | properties | schema)


def endpoint(address: DatabaseAddress, session: tuple[str, ...], **properties: str) -> Endpoint:
    return Endpoint(
        engine="postgres",
        driver=DRIVER_JAR.java_class,
        url=url(address, **_DRIVER_SETTINGS, **properties),
        user=address.user,
        password=address.password,
        session=session,
    )
