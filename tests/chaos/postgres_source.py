"""A PostgreSQL source on a server that nothing else writes to, and the two ways in which it is killed."""

from contextlib import suppress
from pathlib import Path

import psutil

from sandbox.postgres import Postgres
from tests.support.stack import ScratchDatabase
from tests.support.waiting import wait_until

_END_READERS = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE active"


class PostgresSource(Postgres):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.database = ScratchDatabase(**vars(self.address), name="shop")
        self._admin = ScratchDatabase(**vars(self.address), name="postgres")

    def kill(self) -> None:
        """Each backend leads its own process group, and while one lives the server cannot start again."""
        backends = psutil.Process(self.pid).children() if self.pid else []
        super().kill()
        for backend in backends:
            with suppress(psutil.NoSuchProcess):
                backend.kill()

    def cut_replication(self) -> bool:
        """Whether a job was connected."""
        return bool(self._admin.rows(_END_READERS))

    def wipe(self) -> None:
        """The database's slots go with it."""
        wait_until(lambda: not self.cut_replication(), what="idle slots")
        self._admin.run(f"DROP DATABASE IF EXISTS {self.database.name} WITH (FORCE)")
        self._admin.run(f"CREATE DATABASE {self.database.name}")
