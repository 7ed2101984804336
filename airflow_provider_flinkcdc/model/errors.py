"""Errors, named after situations. Each message is meant for the user, and holds no secret."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class FlinkCdcError(Exception):
    """The base of every error that this package raises on purpose."""

    exit_code = 1


class DeclarationError(FlinkCdcError):
    """A declaration, an option or a connection's settings are wrong, so a retry cannot help."""

    exit_code = 2


class Unreachable(FlinkCdcError):
    """A server gave no usable answer. The request may or may not have taken effect."""


class Rejected(FlinkCdcError):
    """A server answered, and refused the login or the request."""


class Refused(FlinkCdcError):
    """An operation would be unsafe or cannot work. Nothing was changed."""


class OperationFailed(FlinkCdcError):
    """An operation ended without doing what was asked. The message says what runs now."""


class TimedOut(FlinkCdcError):
    """The caller's time ran out."""


class NotCaughtUp(FlinkCdcError):
    """The stream is stopped, dead or behind, so the target cannot be shown to be current."""


class LeaseLost(FlinkCdcError):
    """Another process took over the pipeline while this one was stalled."""


class PipelineBusy(FlinkCdcError):
    """Another operation holds the pipeline."""

    exit_code = 5

    def __init__(self, message: str, operation_id: int | None = None) -> None:
        super().__init__(message)
        self.operation_id = operation_id


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest valid name; empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean `{by_folded[nearest[0]]}`?" if nearest else ""
