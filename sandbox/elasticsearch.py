"""One Elasticsearch node, which asks for a login. It is its makers' bare server, with few modules."""

import os
import pwd
import secrets
import shutil
from pathlib import Path

import requests
import yaml

from sandbox import conda
from sandbox.addresses import DatabaseAddress
from sandbox.cache import cache_dir, cached
from sandbox.java import java_home, maven
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server, local_session

VERSIONS = {7: "7.17.28", 8: "8.17.0"}
_JVM_OPTIONS = ("-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=${ES_TMPDIR}")
_UNPACK = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:unpack"


class Elasticsearch(Server):
    """It refuses to run as root, who runs it as `nobody`."""

    def __init__(self, directory: Path, major: int = 7) -> None:
        self._directory = directory.absolute()
        self._home = self._directory / "home"
        self._version = VERSIONS[major]
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._transport_port = free_port()
        password = secrets.token_hex(12)
        self.address = DatabaseAddress("elasticsearch", HOST, free_port(), "sandbox", password, self._directory)
        log = self._directory / "elasticsearch.log"
        super().__init__("Elasticsearch", log, self.address.port, self._transport_port)

    def prepare(self) -> Command:
        env = {"PATH": os.defpath, "ES_JAVA_HOME": str(self._java_home()), "ES_TMPDIR": str(self._home / "tmp")}
        if not self._home.exists():
            # It writes into its home, and root's cache is closed to other users.
            shutil.copytree(_installed(self._version), self._home)
            self._configure()
            login = (self.address.user, "-p", self.address.password, "-r", "superuser")
            run(Command([self._home / "bin/elasticsearch-users", "useradd", *login], env), self.log)
            for path in (self._home, *self._home.rglob("*")) if self._user else ():
                shutil.chown(path, "nobody")
        return Command([self._home / "bin/elasticsearch"], env=env, user=self._user)

    def is_ready(self) -> bool:
        url, login = f"http://{HOST}:{self.address.port}/_cluster/health", (self.address.user, self.address.password)
        try:
            with local_session() as session:
                return session.get(url, params={"wait_for_status": "yellow"}, auth=login, timeout=5).ok
        except requests.RequestException:
            return False

    def _java_home(self) -> Path:
        if not (self._user and java_home().is_relative_to(cache_dir())):
            return java_home()
        if not (self._directory / "jdk").exists():
            conda.clone(java_home().parents[1], self._directory / "jdk")
        return self._directory / "jdk/lib/jvm"

    def _configure(self) -> None:
        (self._home / "tmp").mkdir()
        settings = {
            "discovery.type": "single-node",
            "network.host": HOST,
            "http.port": self.address.port,
            "transport.port": self._transport_port,
            "cluster.routing.allocation.disk.threshold_enabled": False,
            "xpack.security.enabled": True,
        }
        (self._home / "config/elasticsearch.yml").write_text(yaml.safe_dump(settings))
        (self._home / "config/jvm.options").write_text("\n".join(_JVM_OPTIONS))


def _installed(version: str) -> Path:
    def unpack(folder: Path) -> None:
        archive = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{version}:zip"
        run(maven(folder, _UNPACK, f"-Dartifact={archive}", f"-DoutputDirectory={folder}"), folder / "install.log")

    return cached(f"elasticsearch-server-{version}", unpack) / f"elasticsearch-{version}"
