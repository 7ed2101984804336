"""How a Flink job reaches MySQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.connectors import jdbc_url
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.tls import TlsMode

DRIVER = "com.mysql.cj.jdbc.Driver"
CDC_JAR = Jar("the MySQL CDC connector", "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0", connector="mysql-cdc")
DRIVER_JAR = Jar("MySQL's JDBC driver", "com.mysql:mysql-connector-j:8.4.0", java_class=DRIVER)

UTC_SESSION = "time_zone='+00:00'"
_DRIVER_SETTINGS = {
    "characterEncoding": "UTF-8",
    "characterSetResults": "UTF-8",
    "connectTimeout": "30000",
    "socketTimeout": "3600000",
    "useLocalSessionState": "true",
}
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_SSL_MODES = dict(zip(TlsMode, ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"), strict=True))


def ssl_mode(address: DatabaseAddress) -> str:
    """The driver cannot take a CA as text: it verifies by the JVM's trust store."""
    if address.tls.mode is not None:
        return _SSL_MODES[address.tls.mode]
    return "DISABLED" if address.host_for_flink in _LOOPBACK else "PREFERRED"


def tls_properties(address: DatabaseAddress) -> dict[str, str]:
    # MySQL 8's default login needs the server's key where there is no TLS.
    return {"sslMode": ssl_mode(address), "allowPublicKeyRetrieval": "false" if address.tls.is_required else "true"}


def endpoint(address: DatabaseAddress, session: tuple[str, ...], **properties: str) -> Endpoint:
    url = jdbc_url("mysql", address, {**tls_properties(address), **_DRIVER_SETTINGS, **properties})
    return Endpoint(
        engine="mysql", driver=DRIVER, url=url, user=address.user, password=address.password, session=session
    )
