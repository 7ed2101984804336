"""The Flink distribution, and the jars that are added to it."""

import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from sandbox.cache import cached
from sandbox.errors import SandboxError
from sandbox.java import jar
from sandbox.process import Command, run

FLINK_VERSION = "1.20.3"
FLINK_2_VERSION = "2.2.1"
CONNECTORS = (
    "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0",
    "org.apache.flink:flink-connector-jdbc:3.3.0-1.20",
    "com.mysql:mysql-connector-j:8.4.0",
)


def flink_home(version: str = FLINK_VERSION) -> Path:
    """The distribution as it is released. Nothing writes to it."""
    return cached(f"flink-{version}", lambda home: _install(home, version))


def gateway_jar(version: str) -> Path:
    return jar(f"org.apache.flink:flink-sql-gateway:{version}")


def s3_plugin() -> Path:
    return jar("org.apache.flink:flink-s3-fs-presto:1.20.0")


def library_jars(without: Collection[str] = (), version: str = FLINK_VERSION) -> list[Path]:
    """Flink's own jars and the connectors, less those whose artifact ids are in `without`. Flink 2 loads none."""
    connectors = {coordinates.split(":")[1]: coordinates for coordinates in CONNECTORS if version == FLINK_VERSION}
    if unknown := set(without) - set(connectors):
        raise SandboxError(f"Cannot leave out {sorted(unknown)}: the connectors are {sorted(connectors)}.")
    added = [jar(coordinates) for artifact, coordinates in connectors.items() if artifact not in without]
    return [*(flink_home(version) / "lib").glob("*.jar"), *added]


def _install(home: Path, version: str) -> None:
    packages = home / "packages"
    args = [
        *(sys.executable, "-m", "uv", "pip", "install", "--no-deps", f"--python={sys.executable}"),
        # Only the jars and scripts are kept, so take a wheel that exists, whichever Python runs here.
        "--python-version=3.11",
        f"--target={packages}",
        f"apache-flink=={version}",
        f"apache-flink-libraries=={version}",
    ]
    run(Command(args), home / "install.log")
    for part in ("bin", "conf", "lib", "opt", "plugins"):
        (packages / "pyflink" / part).rename(home / part)
    shutil.rmtree(packages)
