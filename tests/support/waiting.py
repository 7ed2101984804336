"""Waiting on a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 180
"""Seconds for what must happen. Only a failing test waits that long, so it allows for a slow and busy machine."""


def wait_until(condition: Callable[[], T | None], *, timeout: float = PATIENCE, what: str = "") -> T:
    """Call `condition` until it returns something truthy, and return that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout:g} s for {what or 'a condition'}; it last returned {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
