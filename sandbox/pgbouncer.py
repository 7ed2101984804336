"""PgBouncer in transaction mode, in front of a PostgreSQL."""

from __future__ import annotations

import os
import pwd
from dataclasses import replace
from pathlib import Path

from sandbox import debian
from sandbox.addresses import DatabaseAddress
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command
from sandbox.server import Server


class PgBouncer(Server):
    """It refuses to run as root, and then goes on as `nobody`."""

    def __init__(self, directory: Path, server: DatabaseAddress) -> None:
        self._directory = directory.absolute()
        self._server = server
        self.address = replace(server, port=free_port(), log_dir=self._directory)
        super().__init__("PgBouncer", self._directory / "pgbouncer.log", self.address.port)

    def prepare(self) -> Command:
        root, server = debian.unpacked("pgbouncer", "pgbouncer"), self._server
        users, settings = self._directory / "users.txt", self._directory / "pgbouncer.ini"
        for file in (users, settings):
            file.touch(mode=0o600)
        users.write_text(f'"{server.user}" "{server.password}"\n')
        settings.write_text(
            f"[databases]\n* = host={server.host} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.address.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\n"
            # So that a client's transactions meet different sessions.
            "pool_mode = transaction\nmin_pool_size = 3\nserver_round_robin = 1\n"
        )
        user = ["--user", "nobody"] * (os.geteuid() == 0)
        if user:
            os.chown(users, pwd.getpwnam("nobody").pw_uid, -1)
        return Command([root / "usr/sbin/pgbouncer", *user, settings], env=debian.library_path(root))

    def is_ready(self) -> bool:
        return not is_free(self.address.port)
