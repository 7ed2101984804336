"""A run of the sandbox: its scratch folder, and how it ends."""

import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def run_directory() -> Iterator[Path]:
    """A temporary folder for data and logs. It is kept if the block fails, since errors point at the logs in it."""
    directory = Path(tempfile.mkdtemp(prefix="flinkcdc-"))
    # PostgreSQL may run as another user, who has to pass through.
    directory.chmod(0o711)
    failed = False
    try:
        yield directory
    except Exception:
        failed = True
        raise
    finally:
        if not failed:
            shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Let Ctrl-C or SIGTERM end the block quietly, after unwinding it. For the main thread only."""
    previous = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
