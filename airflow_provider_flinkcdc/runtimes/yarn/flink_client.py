"""Flink's own client, which hands a cluster to YARN from this machine."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import permutations
from pathlib import Path

from airflow_provider_flinkcdc.flink.http import root_cause
from airflow_provider_flinkcdc.flink.provider_jar import PROVIDER_JAR
from airflow_provider_flinkcdc.model.cluster_settings import YarnSettings
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.runtimes.application.platform import ENTRY_CLASS, PROGRAM_FILE, Launch
from airflow_provider_flinkcdc.runtimes.jars import user_jar

_UPLOAD_SECONDS = 300
_POLL_SECONDS = 0.5
_FOLDER = "flinkcdc-yarn-"
_NOT_A_TRACE = re.compile(r"(?m)^(\d{4}-\d\d-\d\d .*|-{20,}|SLF4J.*| The program finished with.*)$")


def submit(
    address: ClusterAddress,
    settings: YarnSettings,
    launch: Launch,
    options: Mapping[str, str],
    has_arrived: Callable[[], bool],
) -> None:
    """Returns once YARN has it. The client itself would wait for as long as the queue is full."""
    _refuse_nested_keys(options)
    _remove_what_killed_callers_left()
    # Only its owner may enter the folder, where the program has its passwords.
    with tempfile.TemporaryDirectory(prefix=_FOLDER) as name:
        folder = Path(name)
        command = _command(address, settings, launch, {**options, "yarn.properties-file.location": name}, folder)
        variables = {
            "FLINK_CONF_DIR": str(Path(settings.flink_home, "conf")),
            "FLINK_LOG_DIR": name,
            "HADOOP_CONF_DIR": settings.hadoop_conf_dir,
            "HADOOP_CLASSPATH": settings.hadoop_classpath,
            "HADOOP_USER_NAME": None if settings.keytab else address.user,
        }
        with (folder / "output").open("w") as output:
            client = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | {key: value for key, value in variables.items() if value},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            _await(client, has_arrived)
        finally:
            # Asked more gently, it would take the application back.
            with suppress(ProcessLookupError):
                os.killpg(client.pid, signal.SIGKILL)
            client.wait()
        if not has_arrived():
            raise _failure(address, (folder / "output").read_text(errors="replace"))


def _refuse_nested_keys(options: Mapping[str, str]) -> None:
    """Flink writes them as nested YAML, and then either fails or drops the longer one."""
    for short, long in permutations(options, 2):
        if long.startswith(f"{short}."):
            raise Rejected(f"On YARN, Flink cannot take both `{short}` and `{long}`. Use the first one's newer name.")


def _remove_what_killed_callers_left() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > 2 * _UPLOAD_SECONDS:
                shutil.rmtree(folder)


def _await(client: subprocess.Popen[bytes], has_arrived: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _UPLOAD_SECONDS
    while client.poll() is None and not has_arrived():
        if time.monotonic() > deadline:
            raise Unreachable(f"Flink's client has not reached YARN in {_UPLOAD_SECONDS} s. See `hadoop_conf_dir`.")
        time.sleep(_POLL_SECONDS)


def _command(
    address: ClusterAddress, settings: YarnSettings, launch: Launch, options: dict[str, str], folder: Path
) -> list[str]:
    scripts = Path(settings.flink_home, "bin")
    if not os.access(scripts / "flink", os.X_OK):
        raise DeclarationError(
            f"The extra `flink_home` of connection {address.conn_id} must be a Flink distribution on this machine,"
            f" and {scripts} has no `flink` to run."
        )
    if launch.program is None:
        return [str(scripts / "yarn-session.sh"), "--detached", *_flags(options)]
    (folder / PROGRAM_FILE).write_bytes(launch.program_file)
    shipped, main_jar = [folder / PROGRAM_FILE], folder / "flinkcdc.jar"
    main_jar.write_bytes(PROVIDER_JAR.read_bytes())
    if job := launch.program.jar:
        if not (content := user_jar.built(job)):
            raise Refused(f"{job.path} has changed since it was planned.")
        shipped.append(main_jar)
        (main_jar := folder / job.file_name).write_bytes(content)
    options["yarn.ship-files"] = ";".join(filter(None, [options.get("yarn.ship-files"), *map(str, shipped)]))
    # Without `--detached`, the client sets `execution.attached` whatever the options say.
    start = [str(scripts / "flink"), "run-application", "--detached", "--target", "yarn-application", *_flags(options)]
    return [*start, "--class", ENTRY_CLASS, str(main_jar), PROGRAM_FILE]


def _flags(options: Mapping[str, str]) -> list[str]:
    return [f"-D{key}={value}" for key, value in options.items()]


def _failure(address: ClusterAddress, output: str) -> Rejected:
    if re.search("org[./]apache[./]hadoop.*(\n|$)(?s:.*)ClassNotFoundException|No ClusterClientFactory found", output):
        cause = "it lacks Hadoop's classes. Set the extra `hadoop_classpath` to what `hadoop classpath` prints."
    elif "java.lang.String cannot be cast to class java.util.Map" in output:
        cause = "a key in its config.yaml is the beginning of another option's, as `restart-strategy` is."
    else:
        cause = root_cause(_NOT_A_TRACE.sub("", output).strip()) or "it gave no reason"
    return Rejected(f"Flink's client could not start a cluster on {address.conn_id}: {cause}")
