"""How Flink's connectors reach MySQL, and the sink that the stream and the batch job share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from urllib.parse import quote

from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.jobs.connectors import Jar
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.tls import TlsMode

DRIVER = "com.mysql.cj.jdbc.Driver"
DRIVER_JAR = Jar("MySQL's JDBC driver", "com.mysql:mysql-connector-j:8.4.0", java_class=DRIVER)

UTC_SESSION = "time_zone='+00:00'"
# Strict, so that nothing is cut to fit; without NO_ZERO_DATE, so that whatever the source holds may be written.
# A wait for a lock cannot be cancelled, and Flink kills a TaskManager whose task takes three minutes to cancel.
_WRITING_SESSION = (
    f"{UTC_SESSION},foreign_key_checks=0,sql_mode='STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES',"
    "innodb_lock_wait_timeout=20,lock_wait_timeout=20"
)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_SSL_MODES = dict(zip(TlsMode, ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"), strict=True))


def host(address: DatabaseAddress) -> str:
    name = address.flink_host or address.host
    return f"[{name}]" if ":" in name and not name.startswith("[") else name


def port(address: DatabaseAddress) -> int:
    return address.flink_port or address.port


def ssl_mode(address: DatabaseAddress) -> str:
    """The driver cannot take a CA as text: it verifies by the JVM's trust store."""
    if address.tls.mode is not None:
        return _SSL_MODES[address.tls.mode]
    return "DISABLED" if host(address) in _LOOPBACK else "PREFERRED"


def tls_properties(address: DatabaseAddress) -> dict[str, str]:
    # MySQL 8's default login needs the server's key where there is no TLS.
    return {"sslMode": ssl_mode(address), "allowPublicKeyRetrieval": "false" if address.tls.is_required else "true"}


def driver_properties(address: DatabaseAddress, session: str) -> dict[str, str]:
    """Escaped for a URL."""
    return {
        **tls_properties(address),
        "characterEncoding": "UTF-8",
        "characterSetResults": "UTF-8",
        "connectionTimeZone": "UTC",
        "connectTimeout": "30000",
        "socketTimeout": "3600000",
        "sessionVariables": quote(session, safe=""),
    }


def jdbc_options(address: DatabaseAddress, session: str, **properties: str) -> dict[str, str]:
    query = "&".join(f"{name}={value}" for name, value in (driver_properties(address, session) | properties).items())
    return {
        "connector": "jdbc",
        "driver": DRIVER,
        "url": f"jdbc:mysql://{host(address)}:{port(address)}/{quote(address.database, safe='')}?{query}",
        "username": address.user,
        "password": address.password,
    }


def sink_table(name: str, target: DatabaseAddress, table: str, columns: Mapping[str, str], key: Iterable[str]) -> str:
    """DDL for a Flink table `name` that upserts into, and deletes from, the target's `table`."""
    options = jdbc_options(target, _WRITING_SESSION, rewriteBatchedStatements="true") | {
        # The connector adds backticks, and escapes none.
        "table-name": table.replace("`", "``"),
        "sink.buffer-flush.max-rows": "2000",
        "sink.buffer-flush.interval": "100ms",
    }
    return create_table(name, columns, options, key)
