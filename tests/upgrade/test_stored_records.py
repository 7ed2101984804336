"""What release 0.1.0 stored opens, and its job is never stopped for one that has not been tried."""

import json

import pytest

from airflow_provider_flinkcdc.flink.rest import Job, JobState
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.records import EarlierJob, Load, Operation, PipelineState, Traits
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.operations.decide import decide
from airflow_provider_flinkcdc.operations.steps import Observed, Seen, SubmitStream, TakeSavepoint

STORED_STATE = {
    "wanted": "running",
    "revision": 1,
    "job_id": "old",
    "job_ended": False,
    "load": 1,
    "steady_as_of": 17.5,
    "unswept": [],
    "inexact": ["floats"],
    "unfilled": ["t"],
    "mended_through": ["7"],
    "inexact_in_a_snapshot": ["floats"],
}
POINT = RestorePoint(path="saved", kind="savepoint", job_id="old", revision=1, taken_at=moment(0))
EARLIER = PipelineState(wanted="running", revision=1, job_id="old", job_ended=False, earlier_job=EarlierJob())
TABLES = {"tables": ("t", "floats"), "previous_tables": ("t", "floats")}
DEPLOY = Operation(kind="deploy", caller="", request="", goal="", phase="stop", revision=1, resume=True, **TABLES)
RUNS = Observed(Job("old", "shop", JobState.RUNNING, steady=True))


def test_values_that_were_still_to_be_rewritten_are_backfilled_and_the_job_is_known_as_the_earlier_one():
    state = PipelineState.model_validate_json(json.dumps(STORED_STATE))

    assert (state.unfilled, state.mended_through) == (("t", "floats"), None)
    assert state.earlier_job == EarlierJob(inexact=("floats",))
    assert PipelineState.model_validate_json(state.model_dump_json()) == state
    assert PipelineState.model_validate(STORED_STATE | {"job_id": None}).earlier_job is None


@pytest.mark.parametrize("phase", ["alter", "slice", "stop", "sweep"])
def test_an_operation_that_has_not_tried_the_new_job_ends_and_leaves_the_earlier_one_running(phase):
    step = decide(EARLIER.but(unswept=("t",)), DEPLOY.but(phase=phase), Seen(now=1, new_id="new", stream=RUNS))

    assert (step.operation.phase, step.action, step.state.job_ended) == ("done", None, False)
    assert "flinkcdc deploy" in step.operation.message


@pytest.mark.parametrize(
    "change",
    [{"upgrades": True}, {"resume": False}, {"traits": Traits(refills=False)}],
    ids=["an upgrade", "a stop", "a user's own job"],
)
def test_any_other_stops_it_with_a_savepoint(change):
    step = decide(EARLIER, DEPLOY.but(**change), Seen(now=1, new_id="new", stream=RUNS))

    assert step.action == TakeSavepoint(then_stop=True)


@pytest.mark.parametrize(
    ("loaded", "kind", "overwrites", "unswept", "unfilled"),
    [
        (True, "savepoint", True, (), ()),
        (True, "checkpoint", False, (), ()),
        (True, "checkpoint", True, (), ("t", "floats")),
        (False, "savepoint", False, ("t", "floats"), ("floats",)),
    ],
)
def test_what_the_earlier_job_may_have_left_wrong_is_recorded_first(loaded, kind, overwrites, unswept, unfilled):
    state = EARLIER.but(job_ended=True, restore_point=POINT.but(kind=kind), earlier_job=EarlierJob(inexact=("floats",)))
    starting = DEPLOY.but(phase="start", upgrades=True, traits=Traits(overwrites=overwrites))

    step = decide(state, starting, Seen(now=1, new_id="new", loaded=loaded))

    assert (step.action, step.state.unswept, step.state.unfilled) == (SubmitStream("saved"), unswept, unfilled)


def test_a_failed_upgrade_from_empty_state_does_not_go_back_to_state_that_no_job_can_read():
    state = EARLIER.but(job_id="new", job_ended=True, restore_point=POINT)
    load = Load(tables=("t",), from_empty_state=True)
    failed = DEPLOY.but(phase="undo", revision=2, upgrades=True, load=load, failure="It did not start.")

    step = decide(state, failed, Seen(now=1, new_id="newer"))

    assert (step.operation.phase, step.action, step.state.earlier_job) == ("done", None, EarlierJob())
