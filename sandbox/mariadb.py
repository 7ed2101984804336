"""MariaDB with a binary log, as Debian packages it."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from sandbox import debian
from sandbox.addresses import DatabaseAddress
from sandbox.mysql import takes_logins
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server

_SETTINGS = {
    "bind-address": HOST,
    "socket": "mariadb.sock",
    "skip-name-resolve": "ON",
    "server-id": "1",
    "log-bin": "binlog",
    "binlog-format": "ROW",
    "character-set-server": "utf8mb4",
    "default-time-zone": "+08:00",
    "innodb-flush-log-at-trx-commit": "2",
    "innodb-log-file-size": "16M",
}


class MariaDB(Server):
    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self.address = DatabaseAddress("mysql", HOST, free_port(), "sandbox", secrets.token_hex(12), self._directory)
        super().__init__("MariaDB", self._directory / "mariadb.log", self.address.port)

    def prepare(self) -> Command:
        root, data = debian.unpacked("mariadb", "mariadb-server-core", "mariadb-client-core"), self._directory / "data"
        common = [
            "--no-defaults",
            f"--basedir={root / 'usr'}",
            f"--datadir={data}",
            *["--user=root"] * (os.geteuid() == 0),
        ]
        if not data.exists():
            install = [str(root / "usr/bin/mariadb-install-db"), *common, "--skip-test-db", "--skip-name-resolve"]
            run(Command(install, env=debian.library_path(root)), self._directory / "install.log")
        account, script = f"'{self.address.user}'@'%'", self._directory / "account.sql"
        script.touch(mode=0o600)
        script.write_text(f"GRANT ALL ON *.* TO {account} IDENTIFIED BY '{self.address.password}' WITH GRANT OPTION;\n")
        settings = {**_SETTINGS, "port": self.address.port, "init-file": script}
        options = (f"--{key}={value}" for key, value in settings.items())
        return Command([root / "usr/sbin/mariadbd", *common, *options], env=debian.library_path(root))

    def is_ready(self) -> bool:
        return takes_logins(self.address)
