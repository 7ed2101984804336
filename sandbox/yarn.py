"""Hadoop's MiniYARNCluster, and a Flink distribution to submit to it from."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from xml.sax.saxutils import escape

import yaml

from sandbox.addresses import YarnAddress
from sandbox.flink import BRIEF_JVM, module_access
from sandbox.flink_install import flink_home, library_jars
from sandbox.java import jars, java_home
from sandbox.kerberos import Kerberos
from sandbox.ports import HOST, free_port
from sandbox.process import Command
from sandbox.server import Server
from sandbox.system_jars import HADOOP, jars_for

SMALL_QUEUE = "small"
"""It has room for one JobManager, and no more."""
_CAPACITY = "yarn.scheduler.capacity"
_LOGGING = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""
_QUEUES = {
    f"{_CAPACITY}.root.queues": f"default,{SMALL_QUEUE}",
    f"{_CAPACITY}.root.default.capacity": 96,
    f"{_CAPACITY}.root.{SMALL_QUEUE}.capacity": 4,
    f"{_CAPACITY}.root.{SMALL_QUEUE}.maximum-capacity": 4,
    f"{_CAPACITY}.maximum-am-resource-percent": 1,
}


class Yarn(Server):
    """It has no HDFS: its one node shares the client's disk."""

    def __init__(self, directory: Path, *, systems: Collection[str] = (), kerberos: Kerberos | None = None) -> None:
        self._directory = directory.absolute()
        self._systems = systems
        self._site = kerberos.hadoop_settings if kerberos else {}
        self._jvm = " ".join([*BRIEF_JVM, *([f"-Djava.security.krb5.conf={kerberos.config}"] if kerberos else [])])
        self._ports_by_name = {
            name: free_port() for name in ("", "webapp.", "scheduler.", "resource-tracker.", "admin.")
        }
        self.address = YarnAddress(f"http://localhost:{self._ports_by_name['webapp.']}", self._directory)
        super().__init__("YARN", self._directory / "yarn.log", *self._ports_by_name.values())

    def prepare(self) -> Command:
        self._logged_before = self.log.stat().st_size if self.log.exists() else 0
        conf = self._directory / "conf"
        conf.mkdir(exist_ok=True)
        variables = {
            "JAVA_HOME": str(java_home()),
            "PATH": os.defpath,
            "HADOOP_CONF_DIR": str(conf),
            "JDK_JAVA_OPTIONS": self._jvm,
            # Or the AWS SDK would ask the cloud's metadata service for a login that it lacks.
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        site = {
            **{f"yarn.resourcemanager.{name}address": f"{HOST}:{port}" for name, port in self._ports_by_name.items()},
            "yarn.minicluster.fixed.ports": "true",
            "yarn.minicluster.use-rpc": "true",
            "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 65536,
            "yarn.nodemanager.resource.cpu-vcores": 32,
            "yarn.nodemanager.bind-host": HOST,
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.container-monitor.enabled": "false",
            "yarn.nodemanager.env-whitelist": ",".join(variables),
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 300,
            "yarn.application.classpath": f"{conf},{self._directory}/hadoop/*",
            **self._site,
        }
        for name, settings in (("core-site", site), ("yarn-site", site), ("capacity-scheduler", _QUEUES)):
            entries = (
                f"<property><name>{k}</name><value>{escape(str(v))}</value></property>" for k, v in settings.items()
            )
            (conf / f"{name}.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
        (self._directory / "log4j.properties").write_text(_LOGGING)
        self._write_distribution(self._directory / "flink")
        (self._directory / "hadoop").mkdir(exist_ok=True)
        for jar in jars("hadoop", *HADOOP):
            shutil.copy(jar, self._directory / "hadoop")
        classpath = os.pathsep.join(map(str, [conf, *_server_jars()]))
        options = ["-Xmx768m", "--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Djava.io.tmpdir={self._directory}"]
        options.append(f"-Dlog4j.configuration={(self._directory / 'log4j.properties').as_uri()}")
        program = Path(__file__).with_name("MiniYarn.java")
        return Command([java_home() / "bin/java", *options, "-cp", classpath, program], variables)

    def is_ready(self) -> bool:
        return b"YARN is ready." in self.log.read_bytes()[self._logged_before :]

    def _write_distribution(self, home: Path) -> None:
        shutil.rmtree(home, ignore_errors=True)
        for name in ("bin", "conf"):
            shutil.copytree(flink_home() / name, home / name)
        (home / "lib").mkdir()
        for jar in (*library_jars(), *jars_for(self._systems)):
            (home / "lib" / jar.name).symlink_to(jar)
        config = {
            "env.java.home": str(java_home()),
            "env.java.opts.all": module_access(),
            "env.java.opts.client": self._jvm,
            "yarn.staging-directory": (self._directory / "staging").as_uri(),
            "yarn.heartbeat.container-request-interval": "200 ms",
            "cluster.registration.error-delay": "500 ms",
            **dict.fromkeys(("jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address"), HOST),
        }
        (home / "conf/config.yaml").write_text(yaml.safe_dump(config))


def _server_jars() -> list[Path]:
    return jars("yarn", "org.apache.hadoop:hadoop-minicluster:3.3.6", "junit:junit:4.13.2", transitive=True)
