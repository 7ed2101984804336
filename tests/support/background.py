"""Work that goes on beside a test."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def in_background(work):
    """Runs `work(done)` in a thread. `done` is set when the block ends, and an error of the work fails the test."""
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, done)
        try:
            yield
        finally:
            done.set()
    running.result()
