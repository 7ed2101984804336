"""What `make chaos` prints."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from tests.chaos.referee import Result
from tests.chaos.rounds import OPERATIONS, VICTIMS, pairs

_ROW = "{:<12} {:<10} {:>6} {:>8} {:>9} {:>9}  {}"


def line(result: Result, seconds: float) -> str:
    round_ = result.round
    what = f"{round_.operation} ({round_.variant}{', quiet' if round_.quiet else ''})"
    verdict = f"FAILED: {result.fault}" if result.fault else f"converged in {result.seconds_to_converge:.0f} s"
    return (
        f"{round_.number:>3} {round_.victim:<11} {what:<32} at {round_.share:>3.0%} in {result.phase or '-':<9}"
        f" {seconds:>3.0f} s  {', '.join(result.calls)}; {verdict}"
    )


def table(results: Sequence[Result]) -> str:
    """The seconds are those from the kill to equal tables."""
    rows = [_ROW.format("victim", "operation", "rounds", "failures", "median s", "longest s", "phases hit")]
    for pair in pairs(VICTIMS["postgres"], OPERATIONS):
        if played := [result for result in results if (result.round.victim, result.round.operation) == pair]:
            rows.append(_ROW.format(*pair, *_figures(played)))
    return "\n".join([*rows, _ROW.format("all", "", *_figures(results))])


def _figures(results: Sequence[Result]) -> list[object]:
    phases = Counter(result.phase for result in results if result.phase)
    seconds = [result.seconds_to_converge for result in results if not result.fault]
    return [
        phases.total(),
        sum(bool(result.fault) for result in results),
        *(f"{figure(seconds):.0f}" if seconds else "-" for figure in (median, max)),
        ", ".join(f"{phase} {count}" for phase, count in phases.most_common()),
    ]
