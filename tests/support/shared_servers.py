"""One of each server for a whole test run, however many workers it has.

They belong to pytest's main process, which outlives the workers. A worker asks it for an address.
"""

import pickle
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Lock

import execnet

from sandbox.addresses import ClusterAddress, DatabaseAddress
from sandbox.elasticsearch import Elasticsearch
from sandbox.errors import SandboxError
from sandbox.flink import AWKWARD_ZONE, Flink
from sandbox.k8s.cluster import Kubernetes
from sandbox.kafka import Kafka
from sandbox.lifetime import run_directory
from sandbox.mysql import FEW_CORES, SMALL, MySQL
from sandbox.opensearch import OpenSearch
from sandbox.postgres import Postgres
from sandbox.s3 import S3
from sandbox.yarn import Yarn

Address = ClusterAddress | DatabaseAddress

# Each look at a job lists all that the cluster remembers, which would come to hundreds.
_FORGETFUL = {"jobstore.expiration-time": 150}
_flink = partial(Flink, slots=32, time_zone=AWKWARD_ZONE, few_rows=True, config=_FORGETFUL)
_SERVERS = {
    "mysql": partial(MySQL, settings=FEW_CORES),
    # Flink CDC's own reader fails at an impossible date or a compressed transaction in any database of its server.
    "mysql_for_odd_logs": partial(MySQL, settings={**SMALL, "performance-schema": "ON"}),
    "postgres": Postgres,
    "kubernetes": Kubernetes,
    "yarn": partial(Yarn, systems=["postgres"]),
    "s3": S3,
    "kafka": Kafka,
    "opensearch": OpenSearch,
    "elasticsearch": Elasticsearch,
    "flink": partial(_flink, systems=["postgres", "kafka", "mssql", "oracle", "elasticsearch"]),
    "flink_for_systems": partial(_flink, systems=["postgres", "opensearch", "paimon"]),
}


class SharedServers:
    """Starts each server when it is first asked for. `close` ends them, and leaves their logs in `log_copies`."""

    def __init__(self, log_copies: Path) -> None:
        self._running = ExitStack()
        self._log_copies = log_copies
        self._locks = {name: Lock() for name in _SERVERS}
        self._addresses: dict[str, Address] = {}

    def address(self, name: str) -> Address:
        with self._locks[name]:
            if name not in self._addresses:
                server = _SERVERS[name](self._running.enter_context(run_directory()) / name)
                self._running.callback(self._keep_logs, name, server.address.log_dir)
                self._running.callback(server.stop)
                server.start()
                self._addresses[name] = server.address
            return self._addresses[name]

    def serve(self, channel: execnet.Channel) -> None:
        """Answer the `ask` at the channel's other end."""

        def answer(name: str) -> None:
            try:
                channel.send(pickle.dumps(self.address(name)))
            except Exception as error:
                channel.send(f"{type(error).__name__}: {error}")

        channel.setcallback(answer)

    def close(self) -> None:
        self._running.close()

    def _keep_logs(self, name: str, log_dir: Path) -> None:
        (self._log_copies / name).mkdir(parents=True, exist_ok=True)
        for log in log_dir.glob("*.log"):
            shutil.copy(log, self._log_copies / name)


def ask(channel: execnet.Channel, name: str) -> Address:
    channel.send(name)
    answer = channel.receive()
    if isinstance(answer, str):
        raise SandboxError(answer)
    return pickle.loads(answer)
