from __future__ import annotations

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """A frozen value, validated on construction, that survives a trip through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
