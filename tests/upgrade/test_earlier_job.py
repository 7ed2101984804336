"""The job of release 0.1.0 is never stopped for one that has not been tried."""

import pytest

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.operation import Load, Traits
from airflow_provider_flinkcdc.ledger.state import EarlierJob, PipelineState
from airflow_provider_flinkcdc.lifecycle.actions import SubmitStream, TakeSavepoint
from airflow_provider_flinkcdc.lifecycle.decide import decide
from airflow_provider_flinkcdc.lifecycle.step import Seen
from airflow_provider_flinkcdc.model.flink_jobs import Job, JobState, Observed
from airflow_provider_flinkcdc.model.results import RestorePoint
from tests.support.operations import changed, operation_in

POINT = RestorePoint(path="saved", kind="savepoint", job_id="old", revision=1, taken_at=moment(0))
EARLIER = PipelineState(wanted="running", revision=1, job_id="old", job_ended=False, earlier_job=EarlierJob())
TABLES = {"tables": ("t", "floats"), "previous_tables": ("t", "floats")}
DEPLOY = operation_in("stop", revision=1, resume=True, **TABLES)
RUNS = Observed(Job("old", "shop", JobState.RUNNING, steady=True))


@pytest.mark.parametrize("phase", ["alter", "slice", "stop", "finish"])
def test_an_operation_that_has_not_tried_the_new_job_ends_and_leaves_the_earlier_one_running(phase):
    step = decide(
        EARLIER.marked(["t"], needs_sweep=True), changed(DEPLOY, phase=phase), Seen(now=1, new_id="new", stream=RUNS)
    )

    assert (step.operation.phase.name, step.action, step.state.job_ended) == ("done", None, False)
    assert "flinkcdc deploy" in step.operation.message


@pytest.mark.parametrize(
    "change",
    [{"upgrades": True}, {"resume": False}, {"traits": Traits(backfills=False)}],
    ids=["an upgrade", "a stop", "a custom job"],
)
def test_any_other_stops_it_with_a_savepoint(change):
    step = decide(EARLIER, changed(DEPLOY, **change), Seen(now=1, new_id="new", stream=RUNS))

    assert step.action == TakeSavepoint(then_stop=True)


@pytest.mark.parametrize(
    ("loaded", "kind", "overwrites", "to_sweep", "to_backfill"),
    [
        (True, "savepoint", True, (), ()),
        (True, "checkpoint", False, (), ()),
        (True, "checkpoint", True, (), ("t", "floats")),
        (False, "savepoint", False, ("t", "floats"), ("floats",)),
    ],
)
def test_what_the_earlier_job_may_have_left_wrong_is_recorded_first(loaded, kind, overwrites, to_sweep, to_backfill):
    state = EARLIER.but(job_ended=True, restore_point=POINT.but(kind=kind), earlier_job=EarlierJob(inexact=("floats",)))
    starting = changed(DEPLOY, phase="start", upgrades=True, traits=Traits(overwrites=overwrites))

    step = decide(state, starting, Seen(now=1, new_id="new", loaded=loaded))

    assert (step.action, step.state.to_sweep, step.state.to_backfill) == (SubmitStream("saved"), to_sweep, to_backfill)


def test_a_failed_upgrade_from_empty_state_does_not_go_back_to_state_that_no_job_can_read():
    state = EARLIER.but(job_id="new", job_ended=True, restore_point=POINT)
    load = Load(tables=("t",), from_empty_state=True)
    failed = changed(DEPLOY, phase="undo", revision=2, upgrades=True, load=load, failure="It did not start.")

    step = decide(state, failed, Seen(now=1, new_id="newer"))

    assert (step.operation.phase.name, step.action, step.state.earlier_job) == ("done", None, EarlierJob())
