"""What the page makes of a ledger's facts."""

from contextlib import closing
from typing import get_args

import pytest

from airflow_provider_flinkcdc.ledger.fleet import read_fleet
from airflow_provider_flinkcdc.ledger.state import TableState
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.results import AlertKind, Drift, HeldRow, Kind
from airflow_provider_flinkcdc.model.verdicts import TableVerdict
from airflow_provider_flinkcdc.ui.access import Dag
from airflow_provider_flinkcdc.ui.health import health_of
from tests.support.records import HOUR, MINUTE, Past, failed, mirror, passed

UNSURE = TableVerdict(table="orders", verdict="inconclusive", summary="Behind.")
HELD = HeldRow(table="orders", key=("7",), column="note", error="It has a NUL.")
SPOILING = Drift(table="orders", kind="renamed", message="A column was renamed.", spoils_target=True)
STOPPED = {"wanted": "stopped"}

CASES = {
    "fresh": (lambda p: p.deploy().watch(ago=14 * MINUTE).check(), "healthy: Healthy"),
    "stale": (lambda p: p.deploy().watch(ago=16 * MINUTE).check(), "unknown: Stale reading"),
    "never measured": (lambda p: p.deploy().check(), "unknown: No reading"),
    "measured before a redeploy": (lambda p: p.deploy().watch().deploy(ago=0), "unknown: No reading"),
    "dead before a redeploy": (lambda p: p.deploy().watch("dead").deploy(ago=0), "unknown: No reading"),
    "measured during an operation": (lambda p: p.deploy().watch("changing"), "unknown: No reading"),
    "could not be measured": (lambda p: p.deploy().watch("unknown"), "unknown: Not measured"),
    "source unreachable": (lambda p: p.deploy().watch(drift=None), "unknown: Unreachable"),
    "dead long ago": (lambda p: p.deploy().watch("dead", ago=HOUR), "broken: Job is down"),
    "failing": (lambda p: p.deploy().watch("failing"), "broken: Job keeps failing"),
    "behind": (lambda p: p.deploy().watch("behind"), "warning: Behind"),
    "in its snapshot": (lambda p: p.deploy().watch("snapshot"), "busy: Copying tables"),
    "with a held row": (lambda p: p.deploy().watch(held_rows=[HELD], held_count=1), "broken: Rows held back"),
    "of an earlier release": (lambda p: p.deploy().watch("unknown", awaits_upgrade=True), "warning: Awaits upgrade"),
    "spoiled by drift": (lambda p: p.deploy().watch(drift=[SPOILING]), "broken: Target at risk"),
    "alert cleared": (lambda p: p.deploy().watch(alerts={"lag": "Slow."}).watch(ago=0), "healthy: Healthy"),
    "checked since the reading": (lambda p: p.deploy().watch().check(failed(), ago=0), "broken: Check failed"),
    "another table passed since": (
        lambda p: p.deploy().watch().check(failed()).check(passed("customers")),
        "broken: Check failed",
    ),
    "the same table passed since": (lambda p: p.deploy().watch().check(failed()).check(), "healthy: Healthy"),
    "the wrong table has left": (
        lambda p: p.deploy().check(failed()).deploy(mirror("shop", ["b"])).check(passed("b")).watch(),
        "healthy: Healthy",
    ),
    "inconclusive": (lambda p: p.deploy().watch().check(UNSURE), "warning: Check inconclusive"),
    "unfinished": (
        lambda p: p.deploy().operation("resync", state={"tables": {"orders": TableState(needs_sweep=True)}}).watch(),
        "warning: Tables unfinished",
    ),
    "being adopted": (lambda p: p.operation("adopt", phase="stop"), "busy: Adopt under way"),
    "left with the stream stopped": (
        lambda p: p.deploy().watch().operation("backfill", phase="work", ago=5 * MINUTE),
        "broken: Interrupted",
    ),
    "dead during a sweep": (
        lambda p: p.deploy().watch("dead").operation("reconcile", phase="finish"),
        "broken: Job is down",
    ),
    "stopped since the reading": (lambda p: p.deploy().watch().operation("stop", state=STOPPED), "off: Stopped"),
    "retired": (
        lambda p: p.deploy().watch(alerts={"lag": "Slow."}).operation("retire", state={**STOPPED, "is_retired": True}),
        "off: Retired",
    ),
    "first deploy failed": (lambda p: p.deploy(failure="No slots."), "broken: Never started"),
}


@pytest.fixture
def store(tmp_path):
    with closing(Store(DatabaseAddress(conn_id="ledger", engine="sqlite", host=str(tmp_path / "ledger.db")))) as store:
        yield store


def worst(store, **dags):
    return health_of(read_fleet(store).overview("shop"), dags).worst


@pytest.mark.parametrize(("story", "expected"), CASES.values(), ids=CASES)
def test_only_a_recent_reading_of_the_running_job_with_nothing_against_it_is_healthy(store, story, expected):
    story(Past(store, "shop"))

    found = worst(store)

    assert f"{found.level}: {found.label}" == expected


def test_alerts_rank_by_their_harm_within_a_pipeline_and_across_the_fleet(store):
    broken = ["dead", "restarting", "checkpoints", "harmful_drift", "held", "check"]
    kinds = [*broken, "unreachable", "retention", "operation", "lag", "drift"]
    assert set(kinds) == set(get_args(AlertKind))
    Past(store, "calm").deploy().watch()
    for kind in kinds:
        Past(store, kind).deploy().watch(alerts={kind: kind})
    Past(store, "with_all").deploy().watch(alerts={kind: kind for kind in reversed(kinds)})

    fleet = {name: health_of(each, {}) for name, each in read_fleet(store).pipelines.items()}

    assert [finding.text for finding in fleet.pop("with_all").findings] == kinds
    assert sorted(fleet, key=lambda name: fleet[name].order) == [*kinds, "calm"]


@pytest.mark.parametrize("kind", get_args(Kind))
def test_an_open_operation_is_busy_until_nothing_drives_it(store, kind):
    Past(store, "shop").deploy().watch().operation(kind, phase="stop")
    Past(store, "left").deploy().watch().operation(kind, phase="stop", ago=5 * MINUTE)

    driven, left = (health_of(read_fleet(store).overview(name), {}).worst for name in ("shop", "left"))

    assert (driven.level, driven.label) == ("busy", f"{kind.capitalize()} under way")
    assert left.label == "Interrupted"
    assert f"its {kind}" in left.text


def test_a_stale_reading_says_why(store):
    Past(store, "shop").deploy().watch(ago=3 * HOUR)

    paused = Dag("flinkcdc_shop_watch", is_paused=True, is_removed=False)
    assert worst(store, watch=paused).text == "It was last measured 3 h ago. Its watch DAG is paused."
    assert "Airflow has no watch DAG for it" in worst(store).text
