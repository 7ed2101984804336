"""What was measured, and the JSON file that gathers it over several invocations."""

from pathlib import Path
from statistics import median
from typing import Self

from pydantic import BaseModel, ValidationError

from benchmarks.errors import BenchmarkError


class Run(BaseModel):
    seconds: float
    megabytes: float | None = None
    """The peak resident size of the command, without the servers."""
    facts: dict[str, float] = {}
    cut_short: bool = False
    load: float = 0
    """The machine's load over the minute before the run ended."""

    def then(self, other: "Run") -> "Run":
        return Run(seconds=self.seconds + other.seconds, megabytes=max(self.megabytes or 0, other.megabytes or 0))

    def noting(self, facts: dict[str, float]) -> Self:
        return self.model_copy(update={"facts": self.facts | facts})


class Ratio(BaseModel):
    """A side's median time over that of the quickest of the others."""

    side: str
    beside: list[str]
    at_most: float | None = None


class Limit(BaseModel):
    """On a side's median time, or on the worst that a fact was in any run."""

    side: str
    at_most: float
    fact: str | None = None


class CaseResult(BaseModel):
    title: str
    size: str
    scale: float
    machine: str
    commit: str
    date: str
    targets: list[Ratio | Limit]
    sides: dict[str, list[Run]]
    carried_over: list[str] = []
    """Peers whose runs are from an earlier invocation, and so did not alternate with ours."""
    error: str | None = None

    def median(self, side: str) -> float:
        return median(run.seconds for run in self.sides[side])

    def reading(self, target: Ratio | Limit) -> float | None:
        """None unless every side that it needs has run, and nothing has failed."""
        needed = [target.side, *(target.beside if isinstance(target, Ratio) else ())]
        if self.error or not all(self.sides[side] for side in needed):
            return None
        if isinstance(target, Ratio):
            return self.median(target.side) / min(map(self.median, target.beside))
        if target.fact:
            return max(run.facts[target.fact] for run in self.sides[target.side])
        return self.median(target.side)


class Results(BaseModel):
    cases: dict[str, CaseResult] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except (OSError, ValidationError) as error:
            raise BenchmarkError(f"{path} is not a file of results: {error}") from None

    def write(self, path: Path) -> None:
        draft = path.with_name(f"{path.name}.tmp")
        draft.write_text(self.model_dump_json(indent=1, exclude_defaults=True) + "\n")
        draft.replace(path)
