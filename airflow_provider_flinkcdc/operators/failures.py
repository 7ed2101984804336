"""How a task's log tells of a failure that has a reason: that reason first, and no traceback."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import structlog
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout
from pydantic import ValidationError

from airflow_provider_flinkcdc.model.describe import gist
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Refused

if TYPE_CHECKING:
    from airflow.sdk.types import Logger
    from structlog.typing import EventDict

_EXPLAINED = "flinkcdc_is_explained"


@contextmanager
def as_bad_input() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = (f"`{fault['loc'][0]}`: {fault['msg']}." for fault in error.errors())
        raise DeclarationError(f"{' '.join(faults)} Nothing was changed.") from None


@contextmanager
def no_retry_on_bad_input() -> Iterator[None]:
    try:
        with as_bad_input():
            yield
    except (DeclarationError, Refused) as error:
        raise AirflowFailException(str(error)) from None


@contextmanager
def reason_first(log: Logger) -> Iterator[None]:
    """Any other error is a bug, and keeps its traceback."""
    try:
        yield
    except (FlinkCdcError, AirflowFailException, AirflowSensorTimeout) as error:
        if not hasattr(error, _EXPLAINED):
            setattr(error, _EXPLAINED, True)
            log.error("%s", reason := gist(str(error)))
            if reason != str(error):
                log.error("%s", str(error))
            # Airflow logs whatever a task raises, and has no setting for that. Its loggers share this list.
            processors = structlog.get_config()["processors"]
            if _without_traceback not in processors:
                processors.insert(0, _without_traceback)
        raise


def _without_traceback(_logger: object, _level: str, event: EventDict) -> EventDict:
    if event.get("exc_info") is True and hasattr(sys.exception(), _EXPLAINED):
        del event["exc_info"]
    return event
