"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

from benchmarks.results import CaseResult, Limit, Ratio


def report(cases: Mapping[str, CaseResult]) -> str:
    times = [row for name, case in cases.items() for row in _times(name, case)]
    targets = [[name, *_target(case, target)] for name, case in cases.items() for target in case.targets]
    sections = [
        _table(["case", "work", "size"], ([name, case.title, _size(case)] for name, case in cases.items())),
        _table(["case", "side", "runs", "median, s", "spread, s", "peak MB", "also"], times),
        _table(["case", "measure", "result", "target", "verdict"], targets),
        "\n".join(_notes(cases)),
    ]
    return "\n\n".join(sections)


def compared(target: Ratio) -> str:
    others = " and ".join(target.beside)
    return f"{target.side} / {'the better of ' if len(target.beside) > 1 else ''}{others}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _size(case: CaseResult) -> str:
    return case.size if case.scale == 1 else f"{case.size} (at scale {case.scale:g})"


def _times(name: str, case: CaseResult) -> Iterator[list[str]]:
    for side, runs in case.sides.items():
        if not runs or case.error:
            continue
        seconds = [run.seconds for run in runs]
        over = "over " if any(run.cut_short for run in runs) else ""
        spread = f"{figure(min(seconds))} to {figure(max(seconds))}" if len(runs) > 1 else ""
        peak = max(run.megabytes or 0 for run in runs)
        facts = (f"{fact}: {figure(median(run.facts[fact] for run in runs))}" for fact in runs[0].facts)
        memory = f"{over}{peak:,.0f}" if peak else ""
        yield [name, side, str(len(runs)), over + figure(median(seconds)), spread, memory, "; ".join(facts)]


def _target(case: CaseResult, target: Ratio | Limit) -> list[str]:
    reading = case.reading(target)
    if isinstance(target, Ratio):
        measure, unit = compared(target), ""
        bound = "under " if any(run.cut_short for side in target.beside for run in case.sides[side]) else ""
    else:
        measure, unit, bound = f"{target.side}: {target.fact or 'time'}", "" if target.fact else " s", ""
    goal = "" if target.at_most is None else f"at most {target.at_most:.2g}{unit}"
    if reading is None:
        return [measure, "", goal, "FAILED" if case.error else "not run"]
    verdict = "" if target.at_most is None else "met" if reading <= target.at_most else "MISSED"
    return [measure, f"{bound}{figure(reading)}{unit}", goal, verdict]


def _notes(cases: Mapping[str, CaseResult]) -> Iterator[str]:
    settings: dict[str, list[str]] = {}
    for name, case in cases.items():
        settings.setdefault(f"{case.machine}; {case.date}, commit {case.commit or 'unknown'}", []).append(name)
        if case.error:
            yield f"- {name} FAILED. {case.error}"
        if case.carried_over:
            yield f"- {name}: the runs of {' and '.join(case.carried_over)} are from earlier, not in alternation."
    for setting, names in settings.items():
        yield f"- {setting}: {'all cases' if len(settings) == 1 else ', '.join(names)}."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
