"""Single decisions of the state machine. tests/crashes runs whole operations."""

from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.operation import Load, Traits
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.ledger.work import Batch, KeyRange
from airflow_provider_flinkcdc.lifecycle.actions import (
    Cancel,
    Dispose,
    FindState,
    SubmitBatch,
    SubmitStream,
    TakeCheckpoint,
    TakeSavepoint,
    VouchForNames,
)
from airflow_provider_flinkcdc.lifecycle.decide import decide, decide_blind
from airflow_provider_flinkcdc.lifecycle.phases.dispose import surplus_savepoints
from airflow_provider_flinkcdc.lifecycle.step import Seen
from airflow_provider_flinkcdc.model.flink_jobs import (
    Checkpoint,
    Checkpoints,
    Failure,
    Job,
    JobState,
    Observed,
    Trigger,
)
from airflow_provider_flinkcdc.model.results import RestorePoint
from tests.support.operations import changed, operation_in

POINT = RestorePoint(path="sp-first", kind="savepoint", job_id="first", revision=1, taken_at=moment(0))
RUNNING = PipelineState(wanted="running", revision=1, job_id="old", job_ended=False, restore_point=POINT, load=1)
STOPPED = RUNNING.but(job_ended=True)
BASE = operation_in("stop", revision=1, tables=("t",), previous_tables=("t",), resume=True)
POOL_RACE = "HikariDataSource (connection-pool) has been closed."


def job(state, job_id="old", **observed):
    return Observed(Job(job_id, "shop", JobState(state), steady=state == "RUNNING", seen_at=100), **observed)


def decided(state, operation, **seen):
    return decide(state, changed(operation, since=99), Seen(**{"now": 100, "new_id": "new"} | seen))


@pytest.mark.parametrize("state", [state for state in JobState if not state.is_terminal])
def test_a_job_in_any_state_but_a_terminal_one_is_alive_even_after_its_savepoint(state):
    step = decided(RUNNING, changed(BASE, savepoint="sp"), stream=job(state))

    assert (step.operation.phase.name, step.action) == ("stop", None)


def test_a_submission_that_the_cluster_does_not_know_is_sent_again_with_the_same_id():
    first = decided(STOPPED, changed(BASE, phase="start"))
    second = decided(first.state, first.operation, new_id="another")

    assert first.action == second.action == SubmitStream("sp-first")
    assert first.state.job_id == second.state.job_id == "new"


def test_without_a_restore_point_nothing_starts():
    step = decided(STOPPED.but(restore_point=None), changed(BASE, phase="start"))

    assert (step.action, step.operation.phase.name) == (None, "done")
    assert "resync" in step.operation.message


def test_a_crash_looping_job_is_cancelled_only_if_it_has_state_to_go_on_from():
    looping = job("RESTARTING", failures=(Failure(99, "Access denied"),))
    with_checkpoint = replace(looping, checkpoints=Checkpoints(Checkpoint(7, "chk-7", False, 50)))
    fresh = RUNNING.but(restore_point=None)

    assert decided(fresh, BASE, stream=with_checkpoint).action is None
    assert decided(fresh, BASE, stream=with_checkpoint, now=200).action == Cancel("old")
    refused = decided(fresh, BASE, stream=looping, now=200)
    assert (refused.action, refused.operation.phase.name) == (None, "done")
    assert "Access denied" in refused.operation.message


def test_a_job_that_ignored_its_savepoint_is_not_healthy():
    verifying = changed(BASE, phase="verify", revision=2, steady_as_of=0, trigger_id="t")
    restored = Checkpoints(restored_from="sp-first", restores=1)

    assert decided(RUNNING, verifying, stream=job("RUNNING"), trigger=Trigger(True)).operation.phase.name == "undo"
    healthy = decided(RUNNING, verifying, stream=job("RUNNING", checkpoints=restored), trigger=Trigger(True))
    assert healthy.state.revision == 2


def test_going_on_from_older_state_sweeps_every_table_but_those_with_rows_of_the_users_own():
    state = RUNNING.marked(["theirs"], is_inherited=True)

    after = decided(state, changed(BASE, previous_tables=("t", "theirs"), searched=True)).state

    assert (after.to_sweep, after.abandoned) == (("t",), ("old",))
    assert after.load > state.load


def test_a_job_that_may_have_run_before_it_was_lost_is_followed_by_a_sweep():
    first = changed(BASE, phase="start", previous_tables=(), load=Load(tables=("t",), from_empty_state=True))

    sent = decided(PipelineState(), first)
    sent_again = decided(sent.state, sent.operation)

    assert (sent.operation.handover.load.to_sweep, sent_again.operation.handover.load.to_sweep) == ((), ("t",))


@pytest.mark.parametrize(("is_mirror", "swept"), [(True, ()), (False, ("t",))])
def test_going_on_from_a_checkpoint_of_a_first_copy_takes_a_sweep_only_for_a_custom_job(is_mirror, swept):
    found = changed(BASE, searched=True, found=POINT.but(kind="checkpoint"), traits=Traits(backfills=is_mirror))

    assert decided(RUNNING, found, loaded=False).state.to_sweep == swept


def test_a_healthy_job_is_not_blamed_for_the_time_that_nobody_watched_it():
    long_ago = tuple(Failure(-5000, "a passing fault") for _ in range(5))
    verifying = changed(BASE, phase="verify", revision=2, steady_as_of=0, trigger_id="expired")

    step = decided(RUNNING, verifying, stream=job("RUNNING", failures=long_ago), now=10_000)

    assert (step.operation.failure, step.action) == (None, TakeCheckpoint())


def test_with_the_cluster_down_only_an_operation_that_has_asked_nothing_can_be_given_up():
    assert decide_blind(RUNNING, BASE, "down", "Killed.").operation.phase.name == "done"
    assert decide_blind(RUNNING, BASE, "down", None).operation.phase.outage == "down"
    assert decide_blind(RUNNING, changed(BASE, trigger_id="sent"), "down", "Killed.").operation.phase.name == "stop"


@pytest.mark.parametrize("phase", ["savepoint", "finish", "dispose"])
@pytest.mark.parametrize("stream", [None, job("CANCELED")], ids=["forgotten", "cancelled"])
def test_an_operation_does_not_end_over_a_stream_that_died_while_it_was_left_running(phase, stream):
    step = decided(RUNNING, changed(BASE, kind="reconcile", phase=phase, resume=False), stream=stream)

    assert (step.operation.phase.name, step.operation.handover.resume, step.operation.failure) == ("stop", True, None)
    assert step.operation.warnings == ("Job old ended during the reconcile.",)


def test_a_savepoint_of_a_lost_job_does_not_say_that_the_job_runs():
    asked = changed(BASE, kind="savepoint", phase="savepoint", trigger_id="t")

    step = decided(RUNNING, asked, trigger=Trigger(True, failure="Could not find Flink job"))

    assert step.operation.message == "The job has ended, so there is no savepoint. Run `flinkcdc reconcile`."


@pytest.mark.parametrize(
    ("kind", "trigger_id", "swept"), [("checkpoint", None, ()), ("savepoint", "t", ()), ("savepoint", None, ("t",))]
)
def test_a_forgotten_job_goes_on_from_what_is_found_and_is_swept_if_that_may_be_old(kind, trigger_id, swept):
    found = POINT.but(path="found", kind=kind)

    assert decided(RUNNING, BASE).action == FindState()
    after = decided(RUNNING, changed(BASE, searched=True, found=found, trigger_id=trigger_id), loaded=True).state

    assert (after.restore_point.path, after.to_sweep) == ("found", swept)


def test_retention_spares_the_savepoint_that_the_job_started_from_and_the_one_to_go_on_from():
    state = RUNNING.but(savepoints=("a", "started", "b", "sp-first", "newest"), restored_from="started")

    assert surplus_savepoints(state, changed(BASE, keep_savepoints=1)) == ("a", "b")


def test_a_savepoint_that_cannot_be_disposed_of_is_a_warning_and_stays_on_the_list():
    state = RUNNING.but(savepoints=("a", "b", "sp-first"))
    disposing = changed(BASE, phase="dispose", keep_savepoints=1, outcome="Done.")

    assert decided(state, changed(disposing, rejections=("denied",)), stream=job("RUNNING")).action == Dispose("b")
    step = decided(state, changed(disposing, rejections=("denied",) * 2), stream=job("RUNNING"))

    assert (step.operation.phase.name, step.operation.failure, step.state) == ("done", None, state)
    assert "denied" in step.operation.warnings[0]


def test_a_job_that_turns_up_after_it_was_given_up_is_cancelled_first_and_its_tables_are_backfilled():
    step = decided(
        RUNNING.but(abandoned=("late",)), BASE, stream=job("RUNNING"), late_jobs=(job("RUNNING", "late").job,)
    )

    assert (step.action, step.state.to_backfill, step.state.to_sweep) == (Cancel("late"), ("t",), ("t",))


@pytest.mark.parametrize(
    ("cause", "count", "phase"),
    [("Access denied", 3, "undo"), (POOL_RACE, 3, "verify"), (POOL_RACE, 7, "undo")],
)
def test_a_new_job_is_given_longer_to_get_past_the_connectors_own_race(cause, count, phase):
    stream = job("RESTARTING", failures=(Failure(99, cause),) * count)
    stream = replace(stream, job=replace(stream.job, changed_at=99))

    assert decided(RUNNING, changed(BASE, phase="verify", revision=2), stream=stream).operation.phase.name == phase


def test_a_start_that_met_another_jobs_time_zone_says_to_use_a_user_of_its_own():
    cause = "The MySQL server has a timezone offset (28800 seconds) which does not match the configured timezone UTC."

    step = decided(
        RUNNING, changed(BASE, phase="verify", revision=2), stream=job("FAILED", failures=(Failure(99, cause),))
    )

    assert "a database user of its own" in step.operation.failure


def test_a_table_with_hidden_columns_is_copied_only_in_a_pause_that_the_stream_has_vouched_for():
    batch = Batch(ranges=(KeyRange(table="t", after=None, through=None, rows=1),))
    pausing = changed(BASE, work=batch, traits=Traits(hiding=("t",)))
    vouched = changed(pausing, is_vouched_for=True)

    assert decided(RUNNING, pausing, stream=job("RUNNING")).action == VouchForNames(("t",))
    assert decided(RUNNING, vouched, stream=job("RUNNING")).action == TakeSavepoint(then_stop=True)
    assert decided(STOPPED, changed(vouched, phase="work")).action == SubmitBatch(batch)
    refused = decided(STOPPED, changed(pausing, phase="work"))
    assert (refused.action, "hidden column of `t`" in refused.operation.failure) == (None, True)
    done = decided(STOPPED, changed(vouched, phase="work", batch_id="batch"), batch=job("FINISHED", "batch"))
    assert not done.handover.is_vouched_for
