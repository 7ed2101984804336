"""The database of a Hive metastore, and the `hive-site.xml` that leads to it."""

import os
from pathlib import Path
from xml.sax.saxutils import escape

from sandbox.java import jars, java_home
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command
from sandbox.server import Server


class HiveMetastore(Server):
    """`directory` serves as a catalog's `hive-conf-dir`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._port = free_port()
        super().__init__("Derby", self.directory / "derby-server.log", self._port)

    def prepare(self) -> Command:
        settings = {
            "javax.jdo.option.ConnectionURL": f"jdbc:derby://{HOST}:{self._port}/metastore;create=true",
            "javax.jdo.option.ConnectionDriverName": "org.apache.derby.jdbc.ClientDriver",
            "datanucleus.schema.autoCreateAll": "true",
            "datanucleus.connectionPoolingType": "None",
            "hive.metastore.schema.verification": "false",
            "hive.metastore.warehouse.dir": f"file://{self.directory}/warehouse",
        }
        listed = "".join(
            f"<property><name>{k}</name><value>{escape(v)}</value></property>" for k, v in settings.items()
        )
        (self.directory / "hive-site.xml").write_text(f"<configuration>{listed}</configuration>")
        classpath = os.pathsep.join(map(str, jars("derby", "org.apache.derby:derbynet:10.14.2.0", transitive=True)))
        server = ["org.apache.derby.drda.NetworkServerControl", "start", "-h", HOST, "-p", str(self._port)]
        options = ["-XX:TieredStopAtLevel=1", "-Dderby.system.durability=test"]
        return Command([java_home() / "bin/java", *options, "-cp", classpath, *server, "-noSecurityManager"])

    def is_ready(self) -> bool:
        return not is_free(self._port)
