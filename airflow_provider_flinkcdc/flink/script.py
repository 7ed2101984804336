"""Flink SQL that is ready to submit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Script:
    """One Flink SQL job, ready to submit. It holds credentials, so it is never stored or shown."""

    config: dict[str, str] = field(repr=False)
    setup: tuple[str, ...] = field(repr=False)
    """DDL, run in order."""
    inserts: tuple[str, ...] = field(repr=False)
    """Submitted together, as one statement set."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    python_files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Each module's text, by its file's name. Only PyFlink can run them."""
