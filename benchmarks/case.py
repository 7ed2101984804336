"""What a case is, and what it is given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.database import Database
from benchmarks.results import Limit, Ratio, Run
from benchmarks.servers import Servers

Side = Callable[[], Run]
"""Prepares one run, times it, and verifies its outcome."""

# The targets that say "about 3 s" are held to this.
ABOUT_THREE_SECONDS = 3.3


@dataclass(frozen=True)
class Bench:
    servers: Servers
    ledger: Database
    directory: Path
    scale: float

    def scaled(self, size: int, least: int = 1000) -> int:
        return max(round(size * self.scale), least)


@dataclass(frozen=True)
class Contest:
    size: str
    ours: Mapping[str, Side]
    peers: Mapping[str, Side] = field(default_factory=dict)
    targets: Sequence[Ratio | Limit] = ()
    once: bool = False
    """For long work that is held to no target."""


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    prepare: Callable[[Bench], AbstractContextManager[Contest]]


def case(prepare: Callable[[Bench], Iterator[Contest]]) -> Case:
    """From a generator that sets up, yields a contest and cleans up. Its docstring's first line is the title."""
    title = (prepare.__doc__ or "").partition("\n")[0].rstrip(".")
    return Case(prepare.__name__.replace("_", "-"), title, contextmanager(prepare))
