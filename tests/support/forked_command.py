"""Runs `flinkcdc` in a fork of a process that has imported it, since the imports take most of a command's time."""

import multiprocessing
import os
import sys
from tempfile import NamedTemporaryFile

from airflow_provider_flinkcdc.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",
        "sqlalchemy.dialects.sqlite",
        "airflow_provider_flinkcdc.cli.run",
        "airflow_provider_flinkcdc.engines.mysql.database",
        "airflow_provider_flinkcdc.monitor.check",
        "airflow_provider_flinkcdc.control",
    ]
)


def run_forked(arguments, folder, env, timeout):
    """The exit code, stdout and stderr."""
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        process = _FORKS.Process(target=_run, args=(arguments, folder, env, stdout.name, stderr.name))
        process.start()
        try:
            process.join(timeout)
            return process.exitcode, stdout.read(), stderr.read()
        finally:
            process.kill()


def _run(arguments, folder, env, *outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY), descriptor)
    sys.argv = ["flinkcdc", *map(str, arguments)]
    sys.exit(main())
