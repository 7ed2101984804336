"""PostgreSQL with logical decoding."""

import os
import pwd
import secrets
import signal
import subprocess
from pathlib import Path

from sandbox import conda
from sandbox.addresses import DatabaseAddress
from sandbox.certificates import sandbox_authority
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server

TLS_ONLY = "tls_"
"""A role whose name starts so is let in only over TLS."""

_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_connections": "200",
    "max_replication_slots": "40",
    "max_wal_senders": "40",
    "timezone": "Asia/Kolkata",
    # The default leaves files in /dev/shm when the server is killed.
    "dynamic_shared_memory_type": "mmap",
}
_NO_SYNC = {"fsync": "off", "full_page_writes": "off"}


class Postgres(Server):
    """A PostgreSQL server with its data and log in `directory`.

    PostgreSQL refuses to run as root, so root runs it as `nobody`, who must be able to reach `directory`.
    Any folder in a `run_directory()` will do. It offers TLS, unless told not to.
    """

    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self, directory: Path, *, port: int | None = None, tls: bool = True, syncs: bool = False) -> None:
        self._settings = _SETTINGS if syncs else {**_SETTINGS, **_NO_SYNC}
        self._tls = tls
        self._directory = directory.absolute()
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.address = DatabaseAddress(
            "postgres", HOST, port or free_port(), "sandbox", secrets.token_hex(12), self._directory
        )
        super().__init__("PostgreSQL", self._directory / "postgres.log", self.address.port)

    def prepare(self) -> Command:
        programs = self._programs()
        data = self._directory / "data"
        if not data.exists():
            self._create(data, programs)
        tls = {"ssl": self._tls, "ssl_cert_file": "server.pem", "ssl_key_file": "server.pem"}
        options = [f"--{key}={value}" for key, value in {**self._settings, **tls, "port": self.address.port}.items()]
        return Command([programs / "postgres", "-D", data, *options], env={}, user=self._user)

    def is_ready(self) -> bool:
        address = ["--host", HOST, "--port", str(self.address.port), "--username", self.address.user]
        check = subprocess.run([self._programs() / "pg_isready", "--quiet", "--dbname=postgres", *address], check=False)
        return check.returncode == 0

    def _programs(self) -> Path:
        prefix = conda.environment("postgresql-17", "postgresql=17")
        if self._user is None:
            return prefix / "bin"
        # Root's cache is closed to other users.
        reachable = self._directory / "programs"
        if not reachable.exists():
            conda.clone(prefix, reachable)
        return reachable / "bin"

    def _create(self, data: Path, programs: Path) -> None:
        password = self._directory / "password"
        password.touch(mode=0o600)
        password.write_text(self.address.password)
        data.mkdir(mode=0o700)
        if self._user:
            for path in (data, password):
                os.chown(path, self._user.pw_uid, self._user.pw_gid)
        account = [f"--username={self.address.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
        args = [str(programs / "initdb"), f"--pgdata={data}", "--encoding=UTF8", "--locale=C", "--no-sync", *account]
        run(Command(args, env={}, user=self._user), self.log)
        rules = data / "pg_hba.conf"
        rules.write_text(f"hostnossl all /^{TLS_ONLY} all reject\n{rules.read_text()}")
        certificate = sandbox_authority().issue(data / "server.pem")
        if self._user:
            os.chown(certificate, self._user.pw_uid, self._user.pw_gid)
