"""Runs a command, and writes its seconds, peak kilobytes and exit code to a file.

Linux counts a parent's size in its child's peak, so the parent has to be as small as this.
"""

import os
import signal
import sys
import time

if __name__ == "__main__":
    report, limit, *command = sys.argv[1:]
    started = time.monotonic()
    pid = os.posix_spawnp(command[0], command, os.environ)
    for each in (signal.SIGALRM, signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda *_: os.kill(pid, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, float(limit))
    _, status, usage = os.wait4(pid, 0)
    figures = f"{time.monotonic() - started} {usage.ru_maxrss} {os.waitstatus_to_exitcode(status)}"
    os.write(os.open(report, os.O_WRONLY), figures.encode())
