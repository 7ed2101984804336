"""One OpenSearch node, with no security plugin."""

import os
import pwd
import shutil
from pathlib import Path

import yaml

from sandbox import conda
from sandbox.addresses import DatabaseAddress
from sandbox.ports import HOST, free_port
from sandbox.process import Command
from sandbox.server import Server, probe


class OpenSearch(Server):
    """Like PostgreSQL, it refuses to run as root, who runs it as `nobody`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._transport_port = free_port()
        self.address = DatabaseAddress("opensearch", HOST, free_port(), "", "", self._directory)
        super().__init__("OpenSearch", self._directory / "opensearch.log", self.address.port, self._transport_port)

    def prepare(self) -> Command:
        # It needs the security manager, which the newest JDKs have dropped.
        prefix, own = conda.environment("opensearch-2", "opensearch=2.19", "openjdk=21"), self._directory / "own"
        if self._user:
            # Root's cache is closed to other users.
            if not (self._directory / "programs").exists():
                conda.clone(prefix, self._directory / "programs")
            prefix = self._directory / "programs"
        home = prefix / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)
        if not own.exists():
            self._configure(home, own)
        env = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(own / "config"),
            "OPENSEARCH_TMPDIR": str(own / "tmp"),
        }
        return Command([home / "bin/opensearch"], env=env, user=self._user)

    def is_ready(self) -> bool:
        return str(probe(f"http://{HOST}:{self.address.port}/").get("cluster_uuid", "_na_")) != "_na_"

    def _configure(self, home: Path, own: Path) -> None:
        for folder in ("config", "data", "logs", "tmp"):
            (own / folder).mkdir(parents=True)
        settings = {
            "discovery.type": "single-node",
            "network.host": HOST,
            "http.port": self.address.port,
            "transport.port": self._transport_port,
            "path.data": str(own / "data"),
            "path.logs": str(own / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (own / "config/opensearch.yml").write_text(yaml.safe_dump(settings))
        options = ("-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={own}/tmp")
        (own / "config/jvm.options").write_text("\n".join(options))
        shutil.copy(home / "config/log4j2.properties", own / "config")
        for path in (own, *own.rglob("*")) if self._user else ():
            shutil.chown(path, "nobody")
