"""One Kafka broker that is its own controller."""

import os
from pathlib import Path

from sandbox.addresses import DatabaseAddress
from sandbox.java import jars, java_home
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server

_CLUSTER_ID = "c2FuZGJveC1vbmUtYnJvaw"


class Kafka(Server):
    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self._controller_port = free_port()
        self.address = DatabaseAddress("kafka", HOST, free_port(), "", "", self._directory)
        super().__init__("Kafka", self._directory / "kafka.log", self.address.port, self._controller_port)

    def prepare(self) -> Command:
        data, config = self._directory / "data", self._directory / "server.properties"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{HOST}:{self._controller_port}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{HOST}:{self.address.port},CONTROLLER://{HOST}:{self._controller_port}",
            "log.dirs": data,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
        }
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        broker = jars(
            "kafka-broker", "org.apache.kafka:kafka_2.13:4.1.0", "org.slf4j:slf4j-simple:1.7.36", transitive=True
        )
        classpath = os.pathsep.join(str(jar) for jar in broker if not jar.name.startswith("log4j-slf4j"))
        java = [f"{java_home()}/bin/java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath]
        if not data.exists():
            run(Command([*java, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", config]), self.log)
        self._logged_before = self.log.stat().st_size
        return Command([*java, "kafka.Kafka", config])

    def is_ready(self) -> bool:
        return b"Kafka Server started" in self.log.read_bytes()[self._logged_before :]
