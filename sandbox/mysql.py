"""MySQL 8.0 or 8.4 with a binary log. It offers TLS."""

import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

import pymysql

from sandbox import conda
from sandbox.addresses import DatabaseAddress
from sandbox.cache import cached
from sandbox.certificates import sandbox_authority
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server

_SETTINGS = {
    "bind-address": HOST,
    "mysqlx": "OFF",
    # Relative to the data folder, because a socket's path may not pass 107 bytes.
    "socket": "mysql.sock",
    "skip-name-resolve": "ON",
    "secure-file-priv": "NULL",
    "server-id": "1",
    "log-bin": "binlog",
    "binlog-format": "ROW",
    "binlog-row-image": "FULL",
    # Neither UTC nor Flink's zone, so that code which assumes either goes wrong here first.
    "default-time-zone": "+08:00",
    "max-connections": "500",
    "innodb-buffer-pool-size": "1G",
    "innodb-redo-log-capacity": "256M",
    # No fsync. Commits still reach the operating system, so they survive a kill of the server.
    "sync-binlog": "0",
    "innodb-flush-log-at-trx-commit": "2",
    "innodb-flush-method": "nosync",
    "innodb-doublewrite": "OFF",
}
FEW_CORES = {
    "innodb-log-writer-threads": "OFF",
    "innodb-sync-spin-loops": "0",
    "innodb-purge-threads": "1",
}
"""For tests. Threads that spin or hand work to each other take the CPU from everything else."""
SMALL = {**FEW_CORES, "innodb-buffer-pool-size": "64M", "innodb-redo-log-capacity": "16M", "performance-schema": "OFF"}
"""For a server that only a few tests use."""


class MySQL(Server):
    """A MySQL server with its data and log in `directory`. `settings` are mysqld options, without the dashes.

    It is 8.0 by default, since the `mysql-cdc` connector of a custom job cannot read 8.4.
    """

    def __init__(
        self,
        directory: Path,
        *,
        port: int | None = None,
        settings: Mapping[str, str] | None = None,
        version: str = "8.0",
    ) -> None:
        self._version = version
        self._directory = directory.absolute()
        self._settings = {**_SETTINGS, **(settings or {})}
        self.address = DatabaseAddress(
            "mysql", HOST, port or free_port(), "sandbox", secrets.token_hex(12), self._directory
        )
        super().__init__("MySQL", self._directory / "mysql.log", self.address.port)

    def prepare(self) -> Command:
        prefix = conda.environment(f"mysql-{self._version}", f"mysql-server={self._version}")
        data = self._directory / "data"
        certificate = sandbox_authority().issue(self._directory / "server.pem")
        tls = {"ssl-cert": certificate, "ssl-key": certificate}
        settings = {"datadir": data, "port": self.address.port, **tls, **self._settings}
        if not data.exists():
            # Without `auto.cnf`, each server makes up a UUID of its own.
            shutil.copytree(_empty_data(prefix), data, ignore=shutil.ignore_patterns("auto.cnf"))
        return _mysqld(prefix, {**settings, "init-file": self._write_account_script()})

    def is_ready(self) -> bool:
        return takes_logins(self.address)

    def _write_account_script(self) -> Path:
        account = f"'{self.address.user}'@'%'"
        script = self._directory / "account.sql"
        script.touch(mode=0o600)
        script.write_text(
            "SET sql_log_bin = 0;\n"
            "ALTER USER root@localhost ACCOUNT LOCK;\n"
            f"CREATE USER IF NOT EXISTS {account};\n"
            f"ALTER USER {account} IDENTIFIED BY '{self.address.password}';\n"
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        )
        return script


def takes_logins(address: DatabaseAddress) -> bool:
    try:
        pymysql.connect(
            host=address.host, port=address.port, user=address.user, password=address.password, read_timeout=5
        ).close()
    except pymysql.MySQLError:
        return False
    return True


def _empty_data(prefix: Path) -> Path:
    """A data folder to copy, since making one takes longer than starting the server."""

    def initialize(folder: Path) -> None:
        settings = {**_SETTINGS, **SMALL, "datadir": folder / "data", "initialize-insecure": "ON"}
        run(_mysqld(prefix, settings), folder / "install.log")

    return cached(f"{prefix.name}-data", initialize) / "data"


def _mysqld(prefix: Path, settings: Mapping[str, object]) -> Command:
    options = {"basedir": prefix, **settings, **({"user": "root"} if os.geteuid() == 0 else {})}
    return Command([prefix / "bin/mysqld", "--no-defaults", *(f"--{key}={value}" for key, value in options.items())])
