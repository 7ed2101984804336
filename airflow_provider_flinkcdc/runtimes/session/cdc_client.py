"""Flink CDC's own client, which submits a pipeline file from this machine."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import STATEMENT_TIMEOUT, failure_of, submission_config
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, Unreachable
from airflow_provider_flinkcdc.model.secrets import redact
from airflow_provider_flinkcdc.runtimes.runtime import CdcFile
from airflow_provider_flinkcdc.runtimes.session import remote

_CLIENT = "org.apache.flink.cdc.cli.CliFrontend"
_NAME = "Flink CDC's client"


def prepare(cluster: RestClient) -> None:
    """It has no dry run, so this only sees that it is there."""
    _command(cluster.address)


def submit(cluster: RestClient, file: CdcFile, job_id: str, restore_from: str | None) -> None:
    # Only its owner may enter the folder, where the file has its passwords.
    with tempfile.TemporaryDirectory(prefix="flinkcdc-client-") as folder:
        home = Path(folder)
        remote.write_config(cluster.address, _NAME, home, {**file.config, **submission_config(job_id, restore_from)})
        (home / "pipeline.yaml").write_text(file.text)
        trust = []
        if file.truststore:
            (home / "trusted.p12").write_bytes(file.truststore)
            trust = [f"-Djavax.net.ssl.trustStore={home / 'trusted.p12'}"]
        command = [*_command(cluster.address, *trust), str(home / "pipeline.yaml"), "--flink-home", folder]
        try:
            ran = subprocess.run(
                command, cwd=home, capture_output=True, text=True, errors="replace", timeout=STATEMENT_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"{_NAME} did not end in {STATEMENT_TIMEOUT} s.") from None
    if ran.returncode:
        trace = ran.stderr.rpartition('Exception in thread "main" ')[2]
        raise failure_of(_NAME, redact(trace, file.secrets))


def _command(address: ClusterAddress, *jvm_options: str) -> list[str]:
    java = shutil.which("java", path=Path(home, "bin") if (home := os.environ.get("JAVA_HOME")) else None)
    if java is None:
        raise DeclarationError(f"{_NAME} needs Java on this machine. Set JAVA_HOME, or put `java` on the PATH.")
    own = remote.library(address, "flink_cdc_home")
    # The SQL connectors hold another release of the same classes.
    flink = [jar for jar in remote.library(address, "flink_home") if "-cdc-" not in jar.name]
    classpath = os.pathsep.join(map(str, [*flink, *own]))
    jvm = [java, *remote.JVM_OPTIONS, *jvm_options, "-classpath", classpath]
    return [*jvm, _CLIENT, *(f"--jar={jar}" for jar in own)]
