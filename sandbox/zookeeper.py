"""The ZooKeeper that Flink's distribution holds, for high availability on YARN."""

from __future__ import annotations

from pathlib import Path

from sandbox.flink import BRIEF_JVM
from sandbox.flink_install import flink_home
from sandbox.java import java_home
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command
from sandbox.server import Server


class ZooKeeper(Server):
    def __init__(self, directory: Path) -> None:
        self._directory, self._port = directory.absolute(), free_port()
        self.quorum = f"{HOST}:{self._port}"
        super().__init__("ZooKeeper", self._directory / "zookeeper.log", self._port)

    def prepare(self) -> Command:
        config = self._directory / "zoo.cfg"
        settings = {"dataDir": self._directory, "clientPortAddress": HOST, "clientPort": self._port}
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        java = [
            java_home() / "bin/java",
            *BRIEF_JVM,
            "-Dzookeeper.admin.enableServer=false",
            "-cp",
            flink_home() / "lib/*",
        ]
        main = "org.apache.flink.runtime.zookeeper.FlinkZooKeeperQuorumPeer"
        return Command([*map(str, java), main, "--zkConfigFile", config, "--peerId", "1"])

    def is_ready(self) -> bool:
        return not is_free(self._port)
