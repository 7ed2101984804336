"""What each round does. All of it follows from the seed."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

_ALWAYS = ("cli", "task", "triggerer", "taskmanager", "jobmanager", "target")
VICTIMS = {"mysql": _ALWAYS, "postgres": (*_ALWAYS, "source", "replication")}
"""By the source's engine. A MySQL source shares its server with the ledger."""
IN_AIRFLOW = ("task", "triggerer")
OPERATIONS = ("copy", "redeploy", "backfill", "repair")
"""`copy` is a first deploy, and the wait for its tables."""


@dataclass(frozen=True)
class Shape:
    """The parts of the declaration that redeploys edit."""

    parallelism: int = 1
    with_customers: bool = True
    with_note: bool = True

    @property
    def checkpoint_interval(self) -> int:
        """It goes with the parallelism, which Flink cannot see: that counts threads within one task."""
        return 1 + self.parallelism

    def edits(self) -> dict[str, "Shape"]:
        return {
            "parallelism": replace(self, parallelism=3 - self.parallelism),
            "remove table" if self.with_customers else "add table": replace(
                self, with_customers=not self.with_customers
            ),
            "exclude column" if self.with_note else "add column": replace(self, with_note=not self.with_note),
        }


@dataclass(frozen=True)
class Round:
    number: int
    seed: str
    victim: str
    operation: str
    variant: str
    """Operations of one variant take about equally long."""
    before: Shape
    after: Shape
    share: float
    """How far into the operation's measured duration, or into a copy's rows, the kill is sent."""
    quiet: bool = False
    """The source is silent but for single rows, seconds apart."""
    phase: str | None = None
    """If set, the kill is sent on first sight of this phase instead, and nothing needs measuring."""


def schedule(
    seed: int, count: int, victims: Sequence[str] = (), operations: Sequence[str] = OPERATIONS, source: str = "mysql"
) -> list[Round]:
    """Every pair of a victim and an operation comes up once before any comes up again."""
    chance = random.Random(seed)
    chosen = list(islice(_shuffled_for_ever(pairs(victims or VICTIMS[source], operations), chance), count))
    # Airflow is busy even when idle, so it starts only once the other rounds are over.
    chosen.sort(key=lambda pair: pair[0] in IN_AIRFLOW)
    rounds, shape = [], Shape()
    for number, (victim, operation) in enumerate(chosen, 1):
        variants = {
            "copy": [("first", shape)],
            "redeploy": list(shape.edits().items()),
            "backfill": [("whole", shape), ("whole", shape), ("sliced", shape)],
            "repair": [("full", shape)],
        }
        variant, after = chance.choice(variants[operation])
        share, quiet = chance.random(), source == "postgres" and number % 3 > 0
        rounds.append(Round(number, f"{seed}/{number}", victim, operation, variant, shape, after, share, quiet))
        shape = after
    return rounds


def pairs(victims: Sequence[str], operations: Sequence[str]) -> list[tuple[str, str]]:
    # A check and its repair run in the worker, so the triggerer has no part in them. A copy needs no caller at all.
    idle = [("triggerer", "repair"), *((who, "copy") for who in IN_AIRFLOW)]
    return [(who, what) for who in victims for what in operations if (who, what) not in idle]


def _shuffled_for_ever(items: list[tuple[str, str]], chance: random.Random) -> Iterator[tuple[str, str]]:
    while items:
        yield from chance.sample(items, len(items))
