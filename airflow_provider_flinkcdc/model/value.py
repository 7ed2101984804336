from __future__ import annotations

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """A frozen value, validated on construction, that survives a trip through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


def without_keys(stored: Any, *keys: str) -> Any:
    """For a validator that opens what an earlier release stored."""
    return {key: value for key, value in stored.items() if key not in keys} if isinstance(stored, dict) else stored
