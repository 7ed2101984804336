"""Every case, by group, in the order in which they run and are reported."""

from benchmarks.cases import backfill, backlog, comparing, copying, fleet, page, postgres, scaling, streaming

GROUPS = {
    "copying": [*copying.CASES, *postgres.CASES],
    "streaming": [*backlog.CASES, *streaming.CASES],
    "backfilling": backfill.CASES,
    "comparing": comparing.CASES,
    "fleet": fleet.CASES,
    "ui": page.CASES,
    "scaling": scaling.CASES,
    "extra": comparing.HARD_CASES,
}
USUAL_GROUPS = [group for group in GROUPS if group != "extra"]
CASES = {case.name: case for cases in GROUPS.values() for case in cases}
