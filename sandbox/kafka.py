"""One Kafka broker that is its own controller. One listener is open, and another demands TLS and a login."""

import os
import secrets
from pathlib import Path

from sandbox.addresses import DatabaseAddress
from sandbox.certificates import CERTIFIED_NAME, sandbox_authority
from sandbox.java import jars, java_home
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server

_CLUSTER_ID = "c2FuZGJveC1vbmUtYnJvaw"
_MODULES = "org.apache.kafka.common.security"
SASL_USER = "sandbox"


class Kafka(Server):
    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        ports = port, self._secure_port, self._controller_port = free_port(), free_port(), free_port()
        self.address = DatabaseAddress("kafka", HOST, port, "", "", self._directory, sasl_ssl_port=self._secure_port)
        super().__init__("Kafka", self._directory / "kafka.log", *ports)

    def prepare(self) -> Command:
        data, config = self._directory / "data", self._directory / "server.properties"
        if not (self._directory / "password").exists():
            (self._directory / "password").touch(mode=0o600)
            (self._directory / "password").write_text(secrets.token_hex(12))
        password = sasl_password(self.address)
        plain, secure = f"PLAINTEXT://{HOST}:{self.address.port}", f"SASL_SSL://{{}}:{self._secure_port}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{HOST}:{self._controller_port}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{plain},{secure.format(HOST)},CONTROLLER://{HOST}:{self._controller_port}",
            "advertised.listeners": f"{plain},{secure.format(CERTIFIED_NAME)}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": sandbox_authority().issue(self._directory / "server.pem"),
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{_MODULES}.plain.PlainLoginModule required user_{SASL_USER}="{password}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{_MODULES}.scram.ScramLoginModule required;",
            "log.dirs": data,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
        }
        config.touch(mode=0o600)
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        broker = jars(
            "kafka-broker", "org.apache.kafka:kafka_2.13:4.1.0", "org.slf4j:slf4j-simple:1.7.36", transitive=True
        )
        classpath = os.pathsep.join(str(jar) for jar in broker if not jar.name.startswith("log4j-slf4j"))
        java = [f"{java_home()}/bin/java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath]
        if not data.exists():
            login = f"--add-scram=SCRAM-SHA-512=[name={SASL_USER},password={password}]"
            run(Command([*java, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", config, login]), self.log)
        self._logged_before = self.log.stat().st_size
        return Command([*java, "kafka.Kafka", config])

    def is_ready(self) -> bool:
        return b"Kafka Server started" in self.log.read_bytes()[self._logged_before :]


def sasl_password(broker: DatabaseAddress) -> str:
    return (broker.log_dir / "password").read_text()
