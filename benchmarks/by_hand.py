"""The same job, written as Flink CDC's documentation shows it and sent through the gateway."""

import secrets
import time
from collections.abc import Mapping
from typing import Self

from benchmarks.cluster import Cluster
from benchmarks.data import create_table
from benchmarks.database import Database, Pair, wait_until
from sandbox.addresses import ClusterAddress

_COLUMNS = (
    "id BIGINT, customer_id INT, sku STRING, warehouse STRING, qty INT, price DECIMAL(12, 2), status STRING,"
    " note STRING, shipped BOOLEAN, order_date DATE, created_at TIMESTAMP(6), updated_at TIMESTAMP(3),"
    " PRIMARY KEY (id) NOT ENFORCED"
)


class JobByHand:
    """Copies `orders`. On leaving, the job is cancelled.

    :param prompt: Poll and flush as often as the product does. By default rows wait for over a second in buffers.
    """

    def __init__(self, cluster: ClusterAddress, pair: Pair, *, prompt: bool = False) -> None:
        self._cluster = Cluster(cluster)
        self._pair = pair
        self._prompt = prompt
        self._name = f"by_hand_{secrets.token_hex(4)}"
        self._job = ""

    def __enter__(self) -> Self:
        self._pair.target.run(create_table())
        return self

    def __exit__(self, *_: object) -> None:
        self._cluster.cancel(self._name)

    def copy(self, rows: int) -> float:
        """Starts the job. Returns the seconds until the target shows every row."""
        target = self._pair.target

        # Counting the rows over and over would slow the job down.
        def inserted() -> int:
            return int(target.value("SHOW GLOBAL STATUS LIKE 'Innodb_rows_inserted'"))

        enough, started = inserted() + rows, time.monotonic()
        self._submit(self._session())
        wait_until(lambda: inserted() >= enough, "the job by hand to copy", timeout=120 + rows / 500, every=0.2)
        wait_until(lambda: target.value("SELECT COUNT(*) FROM orders") == rows, "the last rows", every=0.2)
        return time.monotonic() - started

    def stop(self) -> str:
        return self._cluster.stop(self._job)

    def resume(self, savepoint: str) -> None:
        self._submit(self._session(), savepoint)

    def redeploy(self) -> None:
        """All that can be done before the stop is."""
        session = self._session()
        self._submit(session, self.stop())

    def _session(self) -> str:
        source, target = self._pair.source, self._pair.target
        reader = {
            "connector": "mysql-cdc",
            "hostname": source.server.host,
            "port": source.server.port,
            "database-name": source.name,
            "server-time-zone": "UTC",
            **({"debezium.poll.interval.ms": 10} if self._prompt else {}),
        }
        writer = {
            "connector": "jdbc",
            "url": f"jdbc:mysql://{target.server.host}:{target.server.port}/{target.name}",
            **({"sink.buffer-flush.interval": "100ms"} if self._prompt else {}),
        }
        session = self._cluster.open_session()
        self._cluster.execute(session, _table("source", source, reader))
        self._cluster.execute(session, _table("target", target, writer))
        return session

    def _submit(self, session: str, savepoint: str | None = None) -> None:
        config = {"pipeline.name": self._name, "execution.checkpointing.interval": "3s"}
        if savepoint:
            config["execution.state-recovery.path"] = savepoint
        self._job = self._cluster.execute(session, "INSERT INTO `target` SELECT * FROM `source`", config)
        self._cluster.close_session(session)


def _table(name: str, database: Database, options: Mapping[str, object]) -> str:
    login = {"username": database.server.user, "password": database.server.password, "table-name": "orders"}
    pairs = ", ".join(f"'{option}' = '{value}'" for option, value in {**options, **login}.items())
    return f"CREATE TABLE `{name}` ({_COLUMNS}) WITH ({pairs})"
