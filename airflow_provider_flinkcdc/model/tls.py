"""How a connection is protected. Python's clients and the job's connectors all go by this."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum


class TlsMode(IntEnum):
    """From the weakest to the strongest."""

    OFF = 0
    PREFERRED = 1
    REQUIRED = 2
    VERIFY_CA = 3
    VERIFY_FULL = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Tls:
    mode: TlsMode | None = None
    """None where the connection says nothing, and its engine's default holds."""
    ca: str | None = None
    """The path of a PEM file. Without one, each machine verifies by the authorities that it trusts."""
    asked_by: str = field(default="", compare=False, repr=False)
    """The extras that it came from, for messages."""

    @property
    def is_required(self) -> bool:
        return self.mode is not None and self.mode >= TlsMode.REQUIRED

    @property
    def verifies(self) -> bool:
        return self.mode is not None and self.mode >= TlsMode.VERIFY_CA
