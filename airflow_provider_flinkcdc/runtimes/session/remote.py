"""How Flink's own clients, which run on this machine, are pointed at a cluster."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlsplit

import yaml

from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError

# What Flink's distribution opens for itself on Java 17.
JVM_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in (
            *("java.lang", "java.net", "java.io", "java.nio", "sun.nio.ch", "java.lang.reflect", "java.text"),
            *("java.time", "java.util", "java.util.concurrent", "java.util.concurrent.atomic"),
        )
    ),
    # They live for seconds.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
)


def write_config(address: ClusterAddress, client: str, home: Path, settings: dict[str, str]) -> dict[str, str]:
    """Writes `conf/config.yaml` under `home`, and returns the part of it that leads to the cluster."""
    url = urlsplit(address.rest_url)
    if address.user or address.token or url.scheme == "https":
        raise DeclarationError(
            f"{client} is run without a login or TLS, and connection {address.conn_id} has one of them."
            " Give this pipeline a connection to the JobManager's own address."
        )
    remote = {
        "execution.target": "remote",
        "execution.attached": "false",
        "rest.address": url.hostname,
        "rest.port": url.port or 80,
        "rest.retry.max-attempts": 3,
        **({"rest.path": url.path} if url.path else {}),
    }
    (home / "conf").mkdir()
    (home / "conf/config.yaml").write_text(yaml.safe_dump(remote | settings))
    return {key: str(value) for key, value in remote.items()}


def library(address: ClusterAddress, extra: str) -> list[Path]:
    """The jars in `lib/` of the distribution that the connection's extra names."""
    home = getattr(address, extra)
    jars = sorted(Path(home, "lib").glob("*.jar")) if home else []
    if not jars:
        raise DeclarationError(
            f"Connection {address.conn_id} needs the extra `{extra}`: a folder on this machine with jars in `lib/`."
            + (f" {home} has none." if home else "")
        )
    return jars
