"""Keeps secrets out of text that came from a server."""

from __future__ import annotations

from collections.abc import Iterable


def redact(text: str, secrets: Iterable[str]) -> str:
    """Masks each secret, also as it is spelled inside an SQL literal."""
    spellings = {spelling for secret in secrets if secret for spelling in (secret, secret.replace("'", "''"))}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, "***")
    return text
