"""A Hive metastore on Derby, and the `hive-site.xml` that leads to it."""

import os
from pathlib import Path

from sandbox.java import jars, java_home
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command
from sandbox.server import Server
from sandbox.system_jars import jars_for

_STORAGE = (
    "org.apache.hive:hive-metastore:2.3.10",
    "org.apache.derby:derby:10.14.2.0",
    "org.datanucleus:datanucleus-api-jdo:4.2.4",
    "org.datanucleus:datanucleus-core:4.1.17",
    "org.datanucleus:datanucleus-rdbms:4.1.19",
    "org.datanucleus:javax.jdo:3.2.0-m3",
    "javax.transaction:jta:1.1",
    "org.slf4j:slf4j-api:1.7.36",
)


class HiveMetastore(Server):
    """`directory` serves as a catalog's `hive-conf-dir`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._port = free_port()
        super().__init__("Hive's metastore", self.directory / "metastore.log", self._port)

    def prepare(self) -> Command:
        warehouse = f"-Dhive.metastore.warehouse.dir=file://{self.directory}/warehouse"
        uris = f"<property><name>hive.metastore.uris</name><value>thrift://{HOST}:{self._port}</value></property>"
        (self.directory / "hive-site.xml").write_text(f"<configuration>{uris}</configuration>")
        classpath = os.pathsep.join(map(str, [*jars_for(["hive"]), *jars("hive-metastore", *_STORAGE)]))
        options = [
            "-XX:TieredStopAtLevel=1",
            "--add-opens=java.base/java.net=ALL-UNNAMED",
            "-Dderby.system.durability=test",
            "-Ddatanucleus.schema.autoCreateAll=true",
            "-Ddatanucleus.connectionPoolingType=None",
            "-Dhive.metastore.schema.verification=false",
        ]
        program = str(Path(__file__).with_name("Metastore.java"))
        return Command(
            [java_home() / "bin/java", *options, warehouse, "-cp", classpath, program, HOST, str(self._port)]
        )

    def is_ready(self) -> bool:
        return not is_free(self._port)
