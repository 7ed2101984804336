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
GATEWAY = f"org.apache.flink:flink-sql-gateway:{FLINK_VERSION}"
CONNECTORS = (
    "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0",
    "org.apache.flink:flink-connector-jdbc:3.3.0-1.20",
    "com.mysql:mysql-connector-j:8.4.0",
)


def flink_home() -> Path:
    """The distribution as it is released. Nothing writes to it."""
    return cached(f"flink-{FLINK_VERSION}", _install)


def library_jars(without: Collection[str] = ()) -> list[Path]:
    """Flink's own jars and the connectors, less the connectors whose artifact ids are in `without`."""
    connectors = {coordinates.split(":")[1]: coordinates for coordinates in CONNECTORS}
    if unknown := set(without) - set(connectors):
        raise SandboxError(f"Cannot leave out {sorted(unknown)}: the connectors are {sorted(connectors)}.")
    added = [jar(coordinates) for artifact, coordinates in connectors.items() if artifact not in without]
    return [*(flink_home() / "lib").glob("*.jar"), *added]


def _install(home: Path) -> None:
    packages = home / "packages"
    args = [
        *(sys.executable, "-m", "uv", "pip", "install", "--no-deps", f"--python={sys.executable}"),
        # Only the jars and scripts are kept, so take a wheel that exists, whichever Python runs here.
        "--python-version=3.11",
        f"--target={packages}",
        f"apache-flink=={FLINK_VERSION}",
        f"apache-flink-libraries=={FLINK_VERSION}",
    ]
    run(Command(args), home / "install.log")
    for part in ("bin", "conf", "lib", "opt", "plugins"):
        (packages / "pyflink" / part).rename(home / part)
    shutil.rmtree(packages)
