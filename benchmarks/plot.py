"""One picture of every ratio that has a target."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.report import compared, figure
from benchmarks.results import CaseResult, Ratio

_MET, _MISSED = "#2a7ab0", "#d9622b"


def plot(cases: Mapping[str, CaseResult], file: Path) -> bool:
    """False if there is nothing to draw."""
    rows = [
        (f"{name}{'' if case.scale == 1 else f' at scale {case.scale:g}'}: {compared(target)}", ratio, target.at_most)
        for name, case in cases.items()
        for target in case.targets
        if isinstance(target, Ratio) and target.at_most and (ratio := case.reading(target))
    ]
    if not rows:
        return False
    # Only now, so that it does not slow every invocation down.
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    labels, ratios, goals = zip(*rows, strict=True)
    places = range(len(rows))
    with matplotlib.rc_context({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "benchmarks"}):
        picture = Figure(figsize=(8, 1 + 0.23 * len(rows)), layout="constrained")
        axes = picture.subplots()
        colours = [_MET if ratio <= goal else _MISSED for _, ratio, goal in rows]
        axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.6, color=colours)
        axes.scatter(goals, places, marker="|", s=130, color="black", zorder=3)
        axes.axvline(1, color="grey", linewidth=0.6)
        axes.set_xscale("log", base=2)
        axes.set_xlim(min(1, *ratios, *goals) / 1.3, max(1, *ratios, *goals) * 1.3)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel("ratio of median times; less is better")
        axes.set_yticks(places, labels)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.secondary_yaxis("right").set_ticks(places, [figure(ratio) for ratio in ratios])
        legend = [
            Patch(color=_MET, label="met"),
            Patch(color=_MISSED, label="missed"),
            Line2D([], [], marker="|", markersize=10, linestyle="", color="black", label="target"),
        ]
        picture.legend(handles=legend, loc="outside upper right", ncols=3, frameon=False)
        picture.savefig(file, dpi=130, metadata={"Date": None})
    return True
