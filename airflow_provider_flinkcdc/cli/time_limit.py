"""Cuts off work that takes longer than `--timeout`."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from airflow_provider_flinkcdc.model.errors import TimedOut


def no_answer(seconds: float) -> TimedOut:
    return TimedOut(
        f"No answer within {seconds:g} s. Nothing was changed. A longer --timeout may name the slow server."
    )


class _Alarm(BaseException):
    """Not an `Exception`, which the interrupted code might catch and carry on from."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For the verbs that change nothing, and so may be cut off anywhere."""

    def ring(*_: object) -> NoReturn:
        raise _Alarm

    signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    except _Alarm:
        raise no_answer(seconds) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
