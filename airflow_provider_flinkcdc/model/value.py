"""The base of the model's frozen values."""

from __future__ import annotations

from typing import Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

_Of = TypeVar("_Of", covariant=True)


class Fields(Generic[_Of]):
    """As the type of `**changes`: any of that value's fields, each with its own type. See `typecheck/`."""


class Value(BaseModel):
    """A frozen value, validated on construction, that survives a trip through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Fields[Self]) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)
