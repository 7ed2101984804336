"""Tells which options are secrets, and keeps them out of text that came from a server."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.model.connections import DatabaseAddress

_SECRET_OPTION = re.compile(r"password|secret|token|jaas|(api|access|account)[.-]?key|user-info", re.IGNORECASE)
_SECRET_IN_A_URL = re.compile(r"(password|pwd)=|://[^/@\s]*:[^/@\s]*@|^jdbc:oracle:\w+:[^@]+@", re.IGNORECASE)


def is_secret(option: str, value: str) -> bool:
    # DataGen names its options after columns.
    named = _SECRET_OPTION.search(option) and not option.startswith("fields.")
    return bool(value and (named or _SECRET_IN_A_URL.search(value)))


def secrets_of(address: DatabaseAddress) -> tuple[str, ...]:
    return address.password, *(value for key, value in address.options.items() if is_secret(key, value))


def redact(text: str, secrets: Iterable[str]) -> str:
    """Masks each secret, also as it is spelled inside an SQL literal."""
    spellings = {spelling for secret in secrets if secret for spelling in (secret, secret.replace("'", "''"))}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, "***")
    return text
