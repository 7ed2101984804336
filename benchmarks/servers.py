"""The servers that the cases share, and the state file that keeps them between invocations."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from benchmarks.errors import BenchmarkError
from sandbox.addresses import ClusterAddress, DatabaseAddress
from sandbox.flink import Flink
from sandbox.mysql import MySQL
from sandbox.progress import step

# MySQL's defaults, which the sandbox turns off.
_SYNCING = {
    "sync-binlog": "1",
    "innodb-flush-log-at-trx-commit": "1",
    "innodb-flush-method": "fsync",
    "innodb-doublewrite": "ON",
}


@dataclass(frozen=True)
class Servers:
    """On one MySQL, a stream would have to read past the target's writes in the log, which a dump never does."""

    source: DatabaseAddress
    target: DatabaseAddress
    flink: ClusterAddress
    far_target: DatabaseAddress | None = None
    """The address by which the product reaches the target, if not its own."""

    def write(self, path: Path) -> None:
        draft = path.with_name(f"{path.name}.tmp")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self), default=str))
        draft.replace(path)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            state = json.loads(path.read_text())
            source, target = (DatabaseAddress(**state[name]) for name in ("source", "target"))
            return cls(source, target, ClusterAddress(**state["flink"]))
        except (OSError, ValueError, KeyError, TypeError):
            raise BenchmarkError(f"{path} is not a file that `python -m benchmarks --up {path}` wrote.") from None


@contextmanager
def start_servers(directory: Path) -> Iterator[Servers]:
    with ExitStack() as running:
        with step("Starting two MySQL servers and Flink"):
            source, target = (
                running.enter_context(MySQL(directory / name, settings={"default-time-zone": "+00:00", **own})).address
                for name, own in (("source", {"server-id": "1"}), ("target", {"server-id": "2", **_SYNCING}))
            )
            flink = running.enter_context(Flink(directory / "flink", systems=["postgres"])).address
        yield Servers(source, target, flink)
