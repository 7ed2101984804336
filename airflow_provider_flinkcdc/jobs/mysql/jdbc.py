"""How a Flink job reaches MySQL."""

from __future__ import annotations

from urllib.parse import quote, urlencode

from airflow_provider_flinkcdc.jobs.connectors import Jar
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.tls import TlsMode

DRIVER = "com.mysql.cj.jdbc.Driver"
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


def endpoint(address: DatabaseAddress, session: tuple[str, ...], **properties: str) -> Endpoint:
    query = urlencode({**tls_properties(address), **_DRIVER_SETTINGS, **properties})
    url = f"jdbc:mysql://{host(address)}:{port(address)}/{quote(address.database, safe='')}?{query}"
    return Endpoint(
        engine="mysql", driver=DRIVER, url=url, user=address.user, password=address.password, session=session
    )
