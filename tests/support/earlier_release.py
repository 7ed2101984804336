"""Release 0.1.0, from the repository's history, run on this interpreter."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from sandbox.cache import cached

COMMIT = "d7d672e"
_PREAMBLE = """
import os, time, airflow_provider_flinkcdc
assert airflow_provider_flinkcdc.__file__.startswith(os.environ["PYTHONPATH"])
from airflow_provider_flinkcdc import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.requests import *
from airflow_provider_flinkcdc.operations.control import Control

control = Control({name!r}, AirflowConnections(), "release 0.1.0")

def declare(*tables, **settings):
    connections = dict(flink_conn_id="flink", source_conn_id="source", target_conn_id="target")
    return MirrorPipeline(name={name!r}, tables=tables, **connections, **settings)

def run(request):
    return control.run(request, timeout=240)

def leave_open(request, phase, message=""):
    # One decision at a time, since the release goes through some phases without a pause.
    from airflow_provider_flinkcdc.operations import machine

    one_step = machine._step
    machine._step = lambda *arguments: one_step(*arguments) and False
    report = control.begin(request)
    while not (control._ledger.read().open_operation.operation.phase == phase and message in report.message):
        report = control.advance(report.id)
        assert report.state == "open", report.message
        time.sleep(0.05)
"""


def run_release(name, program):
    """Runs Python against the pipeline `name`, with this process's connections and the names of `_PREAMBLE`."""
    folder = cached(f"release-{COMMIT}", _extract)
    done = subprocess.run(
        [sys.executable, "-c", f"{_PREAMBLE.format(name=name)}\n{program}\ncontrol.close()"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr


def _extract(folder):
    command = ["git", "archive", "--format=zip", COMMIT, "airflow_provider_flinkcdc"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    assert done.returncode == 0, f"This needs the whole history: run `git fetch --unshallow`. {done.stderr.decode()}"
    zipfile.ZipFile(io.BytesIO(done.stdout)).extractall(folder)
