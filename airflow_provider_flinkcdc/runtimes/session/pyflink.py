"""Flink SQL through PyFlink, for Python functions."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Timer

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import (
    STATEMENT_TIMEOUT,
    Row,
    SqlSession,
    failure_of,
    setting_in,
)
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, Unreachable
from airflow_provider_flinkcdc.model.secrets import redact
from airflow_provider_flinkcdc.runtimes.session import remote

_WORKER = Path(__file__).with_name("pyflink_worker.py")


def interpreter(address: ClusterAddress) -> str | None:
    """A Python that has PyFlink, if there is one."""
    return address.pyflink_python or (sys.executable if find_spec("pyflink") else None)


class PyFlinkSession(SqlSession):
    """A process, and its JVM, for the length of the session."""

    def __init__(self, address: ClusterAddress, script: Script, timeout: float = STATEMENT_TIMEOUT) -> None:
        super().__init__(script)
        self._name = f"PyFlink for connection {address.conn_id}"
        self._timeout = timeout
        self._folder = tempfile.TemporaryDirectory(prefix="flinkcdc-pyflink-")
        self._log = Path(self._folder.name, "output")
        self._process: subprocess.Popen[str] | None = None
        try:
            self._process = self._launch(address, Path(self._folder.name))
            for statement in self._script.setup:
                self.execute(statement)
        except BaseException:
            self.close()
            raise

    def stream(self, sql: str, config: Mapping[str, str] | None = None) -> Iterator[Row]:
        process = self._process
        if not (process and process.stdin and process.stdout):
            raise Unreachable(f"{self._name} has ended.")
        setting = setting_in(sql)
        watchdog = Timer(self._timeout, self._kill)
        watchdog.start()
        try:
            with suppress(BrokenPipeError):
                print(json.dumps({"sql": sql, "setting": setting, "config": config or {}}), file=process.stdin)
            for answer in map(json.loads, process.stdout):
                if "row" in answer:
                    yield tuple(answer["row"])
                elif answer["trace"]:
                    raise failure_of(self._name, redact(answer["trace"], self._script.secrets))
                else:
                    return
        finally:
            watchdog.cancel()
        last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        reason = redact(last_words, self._script.secrets) or f"a statement took over {self._timeout:g} s"
        raise Unreachable(f"{self._name} has ended: {reason}")

    def close(self) -> None:
        self._kill()
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                pass
        self._folder.cleanup()

    def _kill(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _launch(self, address: ClusterAddress, home: Path) -> subprocess.Popen[str]:
        python = interpreter(address)
        if python is None:
            raise DeclarationError(
                "This needs PyFlink. Install `airflow-provider-flinkcdc[pyflink]`, or name a Python that has"
                f" `apache-flink` in the extra `pyflink_python` of connection {address.conn_id}."
            )
        settings = {"env.java.opts.all": " ".join(remote.JVM_OPTIONS), "python.client.executable": python}
        for name, text in self._script.python_files.items():
            (home / name).write_text(text)
        if self._script.python_files:
            settings["python.files"] = ",".join(str(home / name) for name in self._script.python_files)
        settings |= self._script.config
        settings |= remote.write_config(address, "PyFlink", home, settings)
        (home / "settings.json").write_text(json.dumps(settings))
        # Its log would hold the statements' passwords, and goes with the session.
        variables = {"FLINK_CONF_DIR": str(home / "conf"), "FLINK_LOG_DIR": str(home)}
        # Otherwise the TaskManagers would call back to this process for each Python function.
        variables["_python_worker_execution_mode"] = "process"
        if address.flink_home:
            variables["FLINK_HOME"] = str(remote.library(address, "flink_home")[0].parents[1])
        try:
            with self._log.open("w") as log:
                return subprocess.Popen(
                    # As a file, it would put its folder on the path, whose modules have names such as `http`.
                    [python, "-c", _WORKER.read_text()],
                    cwd=home,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=os.environ | variables,
                    text=True,
                    bufsize=1,
                    start_new_session=True,
                )
        except OSError as error:
            raise DeclarationError(f"{self._name} cannot run {python}: {error.strerror}.") from None
