"""`python -m tests.support.dying_command PATTERN ARGS...` is `flinkcdc ARGS...`, killed by one of its own side effects.

That is the first to match: a request as `METHOD path body`, once it is answered, or a program that it has started.
"""

import os
import re
import signal
import subprocess
import sys

from urllib3 import HTTPConnectionPool

from airflow_provider_flinkcdc.cli.main import main


def die_after(owner, name, describe):
    original = getattr(owner, name)

    def call(*args, **options):
        result = original(*args, **options)
        if re.search(PATTERN, describe(*args, **options)):
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, call)


if __name__ == "__main__":
    PATTERN = sys.argv.pop(1)
    die_after(
        HTTPConnectionPool, "urlopen", lambda _, method, url, *args, body=b"", **options: f"{method} {url} {body!r}"
    )
    die_after(subprocess.Popen, "__init__", lambda _, command, *args, **options: " ".join(map(str, command)))
    sys.exit(main())
