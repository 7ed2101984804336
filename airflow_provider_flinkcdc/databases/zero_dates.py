"""MySQL's dates with a zero year, month or day. In a target that has no such date, NULL stands for one."""

from __future__ import annotations

from airflow_provider_flinkcdc.model.connections import Engine
from airflow_provider_flinkcdc.model.schema import Column

_TYPES = ("date", "datetime", "timestamp")


def holds_zero_dates(engine: Engine) -> bool:
    return engine not in ("postgres", "paimon")


def may_become_null(column: Column, source: Engine, target: Engine) -> bool:
    return source == "mysql" and column.type in _TYPES and not holds_zero_dates(target)
