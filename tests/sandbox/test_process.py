"""Children end with their parent."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandbox.process import Command, Process
from tests.support.waiting import wait_until

PARENT = """
import signal, sys
from pathlib import Path
from sandbox.process import Command, Process

signal.signal(signal.SIGINT, signal.default_int_handler)
child = Process(Command(["sh", "-c", "sleep 600 & echo $$ $!; wait"]), Path(sys.argv[1]))
signal.pause()
"""


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_children_and_grandchildren_die_with_the_parent(ending, tmp_path, pytestconfig):
    log = tmp_path / "child.log"
    with subprocess.Popen([sys.executable, "-c", PARENT, log], cwd=pytestconfig.rootpath) as parent:
        try:
            descendants = wait_until(lambda: log.exists() and log.read_text().split(), what="the child to start")
            assert all(map(is_running, descendants))
        finally:
            parent.send_signal(ending)

    wait_until(lambda: not any(map(is_running, descendants)), what="the descendants to end")


def test_a_child_outlives_the_thread_that_started_it(tmp_path):
    with ThreadPoolExecutor() as threads:
        process = threads.submit(Process, Command(["sleep", "600"]), tmp_path / "child.log").result()

    process.stop()

    assert process.exit_code == -signal.SIGTERM
