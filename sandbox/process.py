"""Child processes that cannot outlive this one."""

import os
import pwd
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.errors import SandboxError, log_tail

# Leads the child's process group, and kills the group when its stdin closes, as it does however this process ends.
# PR_SET_PDEATHSIG would miss grandchildren, such as Airflow's workers, and fire when the spawning thread ends.
_WATCHDOG = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0")


@dataclass(frozen=True)
class Command:
    """A program to run. `env` is its whole environment, and `user` the account to run it as, if not this one."""

    args: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    user: pwd.struct_passwd | None = None


class Process:
    """A running command and all its descendants. It runs in the folder of its log."""

    def __init__(self, command: Command, log: Path) -> None:
        self._watchdog = subprocess.Popen(
            _WATCHDOG, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, process_group=0
        )
        user = command.user
        try:
            with log.open("ab") as output:
                self._child = subprocess.Popen(
                    command.args,
                    env=command.env,
                    cwd=log.parent,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    process_group=self._watchdog.pid,
                    user=user.pw_uid if user else None,
                    group=user.pw_gid if user else None,
                    extra_groups=[] if user else None,
                )
        except OSError as error:
            self._kill_group()
            raise SandboxError(f"Could not run {command.args[0]}: {error}") from error

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._child.poll()

    def wait(self, timeout: float) -> int | None:
        """The exit code, or None if it still runs after `timeout` seconds."""
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)
        return self.exit_code

    def stop(self, *, ask_with: signal.Signals = signal.SIGTERM, grace: float = 15) -> None:
        """Ask it to end, and kill whatever is left after `grace` seconds."""
        try:
            self._child.send_signal(ask_with)
            self.wait(grace)
        finally:
            self.kill()

    def kill(self) -> None:
        self._kill_group()
        self._child.wait()

    def _kill_group(self) -> None:
        # Until the watchdog is reaped, no other process can be given the group's id.
        if self._watchdog.returncode is None:
            os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()


def run(command: Command, log: Path, *, timeout: float = 1800) -> None:
    """Run a command to its end, and fail with the end of its output unless it succeeds."""
    process = Process(command, log)
    try:
        exit_code = process.wait(timeout)
    finally:
        process.kill()
    if exit_code != 0:
        outcome = f"did not finish in {timeout:.0f} s" if exit_code is None else f"exited with code {exit_code}"
        raise SandboxError(f"`{' '.join(map(str, command.args))}` {outcome}. {log_tail(log)}")
