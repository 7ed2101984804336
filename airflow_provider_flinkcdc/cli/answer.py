"""What a verb answers for one pipeline, or for one bad file."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.cli.terminal import Block
    from airflow_provider_flinkcdc.model.errors import FlinkCdcError
    from airflow_provider_flinkcdc.model.results import Result

# A folder exits with the first of these that any of its pipelines gave.
_PRECEDENCE = (2, 1, 3, 5, 4, 0)


@dataclass
class Answer:
    document: dict[str, Any]
    """The JSON form. An `error` in it is also printed on stderr."""
    blocks: list[Block] = field(default_factory=list)
    exit_code: int = 0
    result: Result | None = None
    """For the views of a whole folder."""

    @property
    def subject(self) -> str:
        return str(self.document.get("pipeline") or self.document.get("file") or "")

    @property
    def error(self) -> str:
        return str(self.document.get("error") or "")

    @property
    def rank(self) -> int:
        """The worst is the least."""
        return _PRECEDENCE.index(self.exit_code)


def failure(pipeline: str | None, error: FlinkCdcError) -> Answer:
    return Answer({"version": 1, "pipeline": pipeline, "error": str(error)}, exit_code=error.exit_code)
