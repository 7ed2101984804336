"""A Flink session cluster: a JobManager, a TaskManager and a SQL Gateway.

The JVMs are run directly. Flink's scripts would start several more JVMs to read the config, and keep pid files.
"""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import yaml

from sandbox.addresses import ClusterAddress
from sandbox.certificates import sandbox_authority
from sandbox.flink_install import FLINK_VERSION, flink_home, gateway_jar, library_jars
from sandbox.java import java_home
from sandbox.ports import HOST, free_port
from sandbox.process import Command
from sandbox.server import Server, Service, probe, start_together
from sandbox.system_jars import jars_for

Config = Mapping[str, str | int]

AWKWARD_ZONE = "America/New_York"
"""For tests. It is not MySQL's and has daylight saving, so that code which ignores zones goes wrong there first."""

_EXTRA_JVM_OPTIONS = "env.java.default-opts.all"
_JVM_OPTIONS = (
    "-Dfile.encoding=UTF-8",
    "-Djava.net.preferIPv4Stack=true",
    # With few cores, a concurrent collector competes with the work.
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    # Or each time the loaded classes outgrow a smaller limit, there is a full collection.
    "-XX:MetaspaceSize=256m",
)
# For the JVMs that handle no rows, the optimising compiler costs more than it saves.
_QUICK_START = "-XX:TieredStopAtLevel=1"
# Without the optimising compiler, the room for compiled code would shrink to 48 MB.
_FEW_ROWS = (
    f"{_QUICK_START} -XX:ReservedCodeCacheSize=240m -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)

BRIEF_JVM = (*_FEW_ROWS.split(), "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true")
"""For one that lives for a single small job."""
CONSOLE_LOGGING = """\
rootLogger.level = INFO
rootLogger.appenderRef.console.ref = Console
appender.console.name = Console
appender.console.type = CONSOLE
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{ISO8601} %-5p %c{1} - %m%n
"""

# Flink's start script works these out, and a TaskManager does not start without them.
_TASK_MANAGER_RESOURCES: Config = {
    "taskmanager.cpu.cores": 2,
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.task.heap.size": "2944m",
    "taskmanager.memory.task.off-heap.size": "256m",
    "taskmanager.memory.managed.size": "2g",
    "taskmanager.memory.network.min": "256m",
    "taskmanager.memory.network.max": "256m",
    "taskmanager.memory.jvm-metaspace.size": "1g",
    "taskmanager.memory.jvm-overhead.min": "256m",
    "taskmanager.memory.jvm-overhead.max": "256m",
}


def module_access(version: str = FLINK_VERSION) -> str:
    """The options that Flink needs to reach into the JDK's modules."""
    return str(yaml.safe_load((flink_home(version) / "conf/config.yaml").read_text())["env"]["java"]["opts"]["all"])


class _FlinkServer(Server):
    """One JVM, with a `conf`, `lib` and `tmp` folder of its own under `directory/name`."""

    main_class: str
    jvm_options: Sequence[str]
    systems: Collection[str] = ()
    version = FLINK_VERSION

    def __init__(self, name: str, directory: Path, config: Config, without_jars: Collection[str], *ports: int) -> None:
        super().__init__(f"Flink's {name}", directory / "log" / f"{name}.log", *ports)
        self._home = directory / name
        self._config = config
        self._without_jars = without_jars

    def jars(self) -> list[Path]:
        return [*library_jars(self._without_jars, self.version), *jars_for(self.systems)]

    def prepare(self) -> Command:
        conf, lib, tmp, plugins = folders = [self._home / name for name in ("conf", "lib", "tmp", "plugins")]
        shutil.rmtree(lib, ignore_errors=True)
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for path in self.jars():
            (lib / path.name).symlink_to(path)
        home = flink_home(self.version)
        if not (self._home / "opt").exists():
            (self._home / "opt").symlink_to(home / "opt")
        options = module_access(self.version)
        (conf / "config.yaml").write_text(yaml.safe_dump({"env.java.opts.all": options, **self._config}))
        (conf / "log4j.properties").write_text(CONSOLE_LOGGING)
        # The order that Flink's scripts use: flink-dist comes last.
        classpath = sorted(lib.iterdir(), key=lambda path: (path.name.startswith("flink-dist"), path.name))
        args = [
            str(java_home() / "bin/java"),
            *options.split(),
            *_JVM_OPTIONS,
            *str(self._config.get(_EXTRA_JVM_OPTIONS, "")).split(),
            *self.jvm_options,
            f"-Djava.io.tmpdir={tmp}",
            f"-Djavax.net.ssl.trustStore={sandbox_authority().truststore}",
            f"-Dlog.file={self.log}",
            f"-Dlog4j.configurationFile={conf / 'log4j.properties'}",
            *("-classpath", os.pathsep.join(map(str, classpath))),
            self.main_class,
            *self.arguments(conf),
        ]
        places = {"CONF": conf, "LIB": lib, "PLUGINS": plugins, "OPT": home / "opt"}
        return Command(args, env={**os.environ, **{f"FLINK_{key}_DIR": str(path) for key, path in places.items()}})

    def arguments(self, conf: Path) -> list[str]:
        return ["--configDir", str(conf)]


class JobManager(_FlinkServer):
    main_class = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
    jvm_options = ("-Xms256m", "-Xmx1g", "-XX:MaxMetaspaceSize=1g", _QUICK_START)

    def __init__(self, directory: Path, config: Config, without_jars: Collection[str] = ()) -> None:
        ports = int(config["rest.port"]), int(config["jobmanager.rpc.port"])
        super().__init__("jobmanager", directory, config, without_jars, *ports)

    def is_ready(self) -> bool:
        return bool(probe(f"{_rest_url(self._config)}/overview"))


class TaskManager(_FlinkServer):
    main_class = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
    jvm_options = ("-Xms768m", "-Xmx3g", "-XX:MaxMetaspaceSize=1g")

    def __init__(self, directory: Path, config: Config, without_jars: Collection[str] = ()) -> None:
        super().__init__("taskmanager", directory, config, without_jars)
        self._launches = 0

    def prepare(self) -> Command:
        # A killed TaskManager stays registered for a while. A new id tells its successor from it.
        self._launches += 1
        self._config = {**self._config, "taskmanager.resource-id": f"taskmanager-{self._launches}"}
        return super().prepare()

    def is_ready(self) -> bool:
        registered = probe(f"{_rest_url(self._config)}/taskmanagers").get("taskmanagers", [])
        return any(each["id"] == self._config["taskmanager.resource-id"] and each["slotsNumber"] for each in registered)


class Gateway(_FlinkServer):
    main_class = "org.apache.flink.table.gateway.SqlGateway"
    jvm_options = ("-Xms256m", "-Xmx1536m", "-XX:MaxMetaspaceSize=1g", _QUICK_START)

    def __init__(self, directory: Path, config: Config, without_jars: Collection[str] = ()) -> None:
        port = free_port()
        endpoint: Config = {
            "sql-gateway.endpoint.rest.address": HOST,
            "sql-gateway.endpoint.rest.bind-address": HOST,
            "sql-gateway.endpoint.rest.port": port,
        }
        super().__init__("gateway", directory, {**config, **endpoint}, without_jars, port)
        self.address = ClusterAddress(_rest_url(config), f"http://{HOST}:{port}", self.log.parent)

    def jars(self) -> list[Path]:
        return [*super().jars(), gateway_jar(self.version)]

    def arguments(self, conf: Path) -> list[str]:
        return []

    def is_ready(self) -> bool:
        return bool(probe(f"{self.address.gateway_url}/v1/info"))


class Flink(Service):
    """A cluster with its config, logs and state in `directory`. Its three servers can also be killed one by one.

    :param port: the port of the REST API and web UI; a free one by default.
    :param state_dirs: whether the config names a checkpoint and a savepoint directory.
    :param few_rows: whether jobs are too small to earn back what verifying and optimising their code costs.
    :param without_jars: artifact ids of connectors to leave out, such as ``mysql-connector-j``.
    :param systems: those whose jars go into `lib/` besides MySQL's, such as ``kafka``.
    :param config: Flink options that replace the sandbox's.
    """

    def __init__(
        self,
        directory: Path,
        *,
        port: int | None = None,
        slots: int = 16,
        state_dirs: bool = True,
        time_zone: str = "UTC",
        few_rows: bool = False,
        without_jars: Collection[str] = (),
        systems: Collection[str] = (),
        version: str = FLINK_VERSION,
        config: Config | None = None,
    ) -> None:
        directory = directory.absolute()
        state = {
            "execution.checkpointing.dir": f"file://{directory}/checkpoints",
            "execution.checkpointing.savepoint-dir": f"file://{directory}/savepoints",
        }
        settings: Config = {
            "rest.address": HOST,
            "rest.bind-address": HOST,
            "rest.port": port or free_port(),
            "jobmanager.rpc.address": HOST,
            "jobmanager.bind-host": HOST,
            "jobmanager.rpc.port": free_port(),
            "taskmanager.host": HOST,
            "taskmanager.bind-host": HOST,
            "taskmanager.numberOfTaskSlots": slots,
            "parallelism.default": 1,
            _EXTRA_JVM_OPTIONS: f"-Duser.timezone={time_zone} {_FEW_ROWS if few_rows else ''}".strip(),
            # A TaskManager that is up before its JobManager would otherwise wait 10 s to try again.
            "cluster.registration.error-delay": "500 ms",
            **_TASK_MANAGER_RESOURCES,
            **(state if state_dirs else {}),
            **(config or {}),
        }
        self.job_manager = JobManager(directory, settings, without_jars)
        self.task_manager = TaskManager(directory, settings, without_jars)
        self.gateway = Gateway(directory, settings, without_jars)
        for server in (self.job_manager, self.task_manager, self.gateway):
            server.systems, server.version = systems, version
        self.address = self.gateway.address

    def start(self) -> None:
        start_together(self.job_manager, self.task_manager, self.gateway)

    def stop(self) -> None:
        for server in (self.gateway, self.task_manager, self.job_manager):
            server.stop()

    def kill(self) -> None:
        for server in (self.gateway, self.task_manager, self.job_manager):
            server.kill()


def extra_gateway(directory: Path, cluster: ClusterAddress, *, without_jars: Collection[str] = ()) -> Gateway:
    """Another gateway, not yet started, for a running cluster. Its `address` is the cluster's, by way of it."""
    config: Config = {"rest.address": HOST, "rest.port": int(cluster.rest_url.rpartition(":")[2])}
    return Gateway(directory.absolute(), {"jobmanager.rpc.address": HOST, **config}, without_jars)


def _rest_url(config: Config) -> str:
    return f"http://{HOST}:{config['rest.port']}"
