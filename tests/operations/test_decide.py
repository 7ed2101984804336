"""The state machine by itself: single decisions, and whole operations under random crashes and faults."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_flinkcdc.flink.rest import Checkpoint, Checkpoints, Failure, Job, JobState, Trigger
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.records import Load, Operation, PipelineState, Work
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.operations.decide import decide, decide_blind
from airflow_provider_flinkcdc.operations.steps import (
    AwaitLoad,
    Cancel,
    Observed,
    Seen,
    SubmitBatch,
    SubmitStream,
    SweepRows,
    TakeCheckpoint,
    TakeSavepoint,
)

POINT = RestorePoint(path="sp-first", kind="savepoint", job_id="first", revision=1, taken_at=moment(0))
RUNNING = PipelineState(wanted="running", revision=1, job_id="old", job_ended=False, restore_point=POINT, load=1)
STOPPED = RUNNING.but(job_ended=True)
BASE = Operation(
    kind="deploy",
    caller="",
    request="",
    goal="Done.",
    phase="stop",
    revision=1,
    tables=("t",),
    previous_tables=("t",),
    resume=True,
)
OPERATIONS = {
    "redeploy": BASE.but(revision=2),
    "resync": BASE.but(kind="resync", revision=2, load=Load(tables=("t",), unswept=("t",), from_empty_state=True)),
    "backfill": BASE.but(kind="backfill", work=Work(copy_tables=("t",), sweep_tables=("t",))),
    "stop": BASE.but(kind="stop", resume=False),
    "savepoint": BASE.but(kind="savepoint", phase="savepoint", resume=False),
}


def job(state, job_id="old", **observed):
    return Observed(Job(job_id, "shop", JobState(state), steady=state == "RUNNING", seen_at=100), **observed)


def decided(state, operation, **seen):
    return decide(state, operation.but(since=99), Seen(**{"now": 100, "new_id": "new"} | seen))


@pytest.mark.parametrize("state", [state for state in JobState if not state.is_terminal])
def test_a_job_in_any_state_but_a_terminal_one_is_alive_even_after_its_savepoint(state):
    step = decided(RUNNING, BASE.but(savepoint="sp"), stream=job(state))

    assert (step.operation.phase, step.action) == ("stop", None)


def test_a_submission_that_the_cluster_does_not_know_is_sent_again_with_the_same_id():
    first = decided(STOPPED, BASE.but(phase="start"))
    second = decided(first.state, first.operation, new_id="another")

    assert first.action == second.action == SubmitStream("sp-first")
    assert first.state.job_id == second.state.job_id == "new"


def test_without_a_restore_point_nothing_starts():
    step = decided(STOPPED.but(restore_point=None), BASE.but(phase="start"))

    assert (step.action, step.operation.phase) == (None, "done")
    assert "resync" in step.operation.message


def test_a_crash_looping_job_is_cancelled_only_if_it_has_state_to_go_on_from():
    looping = job("RESTARTING", failures=(Failure(99, "Access denied"),))
    with_checkpoint = replace(looping, checkpoints=Checkpoints(Checkpoint(7, "chk-7", False, 50)))
    fresh = RUNNING.but(restore_point=None)

    assert decided(fresh, BASE, stream=with_checkpoint).action is None
    assert decided(fresh, BASE, stream=with_checkpoint, now=200).action == Cancel("old")
    refused = decided(fresh, BASE, stream=looping, now=200)
    assert (refused.action, refused.operation.phase) == (None, "done")
    assert "Access denied" in refused.operation.message


def test_a_job_that_ignored_its_savepoint_is_not_healthy():
    verifying = BASE.but(phase="verify", revision=2, steady_as_of=0, trigger_id="t")
    restored = Checkpoints(restored_from="sp-first", restores=1)

    assert decided(RUNNING, verifying, stream=job("RUNNING"), trigger=Trigger(True)).operation.phase == "undo"
    healthy = decided(RUNNING, verifying, stream=job("RUNNING", checkpoints=restored), trigger=Trigger(True))
    assert healthy.state.revision == 2


def test_going_on_from_older_state_sweeps_every_table_but_those_with_rows_of_the_users_own():
    state = RUNNING.but(inherited=("theirs",), inexact_in_a_snapshot=("theirs",))

    after = decided(state, BASE.but(previous_tables=("t", "theirs"))).state

    assert (after.unswept, after.inexact, after.abandoned, after.load) == (("t",), ("theirs",), ("old",), 2)


def test_a_job_that_may_have_run_before_it_was_lost_is_followed_by_a_sweep():
    first = BASE.but(phase="start", previous_tables=(), load=Load(tables=("t",), from_empty_state=True))

    sent = decided(PipelineState(), first)
    sent_again = decided(sent.state, sent.operation)

    assert (sent.operation.load.unswept, sent_again.operation.load.unswept) == ((), ("t",))


def test_undoing_a_resync_remembers_the_values_that_its_snapshot_changed():
    step = decided(RUNNING.but(inexact_in_a_snapshot=("t",)), OPERATIONS["resync"].but(phase="undo"))

    assert (step.operation.revision, step.state.inexact, step.state.unswept) == (1, ("t",), ())


def test_a_healthy_job_is_not_blamed_for_the_time_that_nobody_watched_it():
    long_ago = tuple(Failure(-5000, "a passing fault") for _ in range(5))
    verifying = BASE.but(phase="verify", revision=2, steady_as_of=0, trigger_id="expired")

    step = decided(RUNNING, verifying, stream=job("RUNNING", failures=long_ago), now=10_000)

    assert (step.operation.failure, step.action) == (None, TakeCheckpoint())


def test_with_the_cluster_down_only_an_operation_that_has_asked_nothing_can_be_given_up():
    assert decide_blind(RUNNING, BASE, "down", "Killed.").operation.phase == "done"
    assert decide_blind(RUNNING, BASE, "down", None).operation.outage == "down"
    assert decide_blind(RUNNING, BASE.but(trigger_id="sent"), "down", "Killed.").operation.phase == "stop"


class World:
    """A cluster in which whatever was asked for happens a step later, unless a fault comes first."""

    def __init__(self):
        self.now = 1000.0
        self.jobs = {"old": self._job("old", "sp-first")}
        self.triggers = {}
        self.stopping = set()
        self.batches = set()
        self.loaded = False

    def _job(self, job_id, restored_from):
        started = Job(job_id, "shop", JobState.RUNNING, steady=True, changed_at=self.now)
        return Observed(started, Checkpoints(restored_from=restored_from, restores=1))

    def alive(self):
        return [job_id for job_id, observed in self.jobs.items() if observed.job.is_alive]

    def set(self, job_id, state, cause=None):
        observed = self.jobs[job_id]
        changed = replace(observed.job, state=state, steady=state is JobState.RUNNING, changed_at=self.now)
        failures = (Failure(self.now, cause), *observed.failures) if cause else observed.failures
        self.jobs[job_id] = replace(observed, job=changed, failures=failures)

    def tick(self, fault):
        self.now += 40 if fault == "stall" else 1
        if fault == "forget":
            self.jobs, self.triggers = {}, {}
        if fault == "expire":
            self.triggers = {key: value for key, value in self.triggers.items() if not value[1].done}
        for key, (job_id, trigger) in self.triggers.items():
            if not trigger.done:
                works = self.jobs[job_id].job.steady and fault not in ("trigger fails", "restart", "die")
                self.triggers[key] = job_id, Trigger(True, path=f"sp-{key}") if works else Trigger(True, failure="no")
                if works and key in self.stopping:
                    self.set(job_id, JobState.FINISHED)
        for job_id in self.alive():
            if self.jobs[job_id].job.state is JobState.CANCELLING:
                self.set(job_id, JobState.CANCELED)
            elif fault in ("die", "restart"):
                self.set(job_id, JobState.FAILED if fault == "die" else JobState.RESTARTING, fault)
            elif not self.jobs[job_id].job.steady:
                self.set(job_id, JobState.RUNNING)
            elif job_id in self.batches and self.now - self.jobs[job_id].job.changed_at > 2:
                self.set(job_id, JobState.FINISHED)
        self.jobs = {key: replace(seen, job=replace(seen.job, seen_at=self.now)) for key, seen in self.jobs.items()}

    def see(self, state, operation, abort_reason):
        return Seen(
            now=self.now,
            new_id=f"id-{self.now}",
            stream=None if state.job_ended else self.jobs.get(state.job_id),
            batch=self.jobs.get(operation.batch_id),
            trigger=self.triggers.get(operation.trigger_id, (None, None))[1],
            strays=tuple(job_id for job_id in self.alive() if job_id in state.abandoned),
            loaded=self.loaded,
            abort_reason=abort_reason,
        )

    def perform(self, step):
        state, operation, action = step.state, step.operation, step.action
        match action:
            case TakeSavepoint() | TakeCheckpoint():
                self.triggers.setdefault(operation.trigger_id, (state.job_id, Trigger(False)))
                if action == TakeSavepoint(then_stop=True):
                    self.stopping.add(operation.trigger_id)
            case Cancel(job_id):
                self.set(job_id, JobState.CANCELLING)
            case SubmitStream(restore_from):
                assert not self.alive()
                assert restore_from or operation.kind == "resync"
                self.jobs[state.job_id] = self._job(state.job_id, restore_from)
            case SubmitBatch():
                assert not self.alive()
                self.batches.add(operation.batch_id)
                self.jobs[operation.batch_id] = self._job(operation.batch_id, None)
            case AwaitLoad():
                self.loaded = True
            case SweepRows() if operation.phase == "sweep":
                assert self.loaded
                return step.set_state(unswept=state.unswept[1:])
            case SweepRows():
                return step.note(work=operation.work.but(sweep_tables=()))
        return step


def drive(world, state, operation, faults):
    abort_reason = None
    for fault in [*faults, *[None] * 200]:
        world.tick(fault)
        abort_reason = "Killed." if fault == "abort" else abort_reason
        step = decide(state, operation, world.see(state, operation, abort_reason))
        if fault == "rejected" and step.action:
            step = step.note(rejections=(*step.operation.rejections, "no"))
        elif fault != "crash before acting":
            after = world.perform(step)
            step = step if fault == "crash after acting" else after
        # As the ledger would store it.
        state = PipelineState.model_validate_json(step.state.model_dump_json())
        operation = Operation.model_validate_json(step.operation.model_dump_json())
        if operation.phase == "done":
            return state, operation
    raise AssertionError(f"The operation never ended: {operation}")


FAULTS = ["crash before acting", "crash after acting", "rejected", "abort", "stall", "expire"]
CLUSTER_FAULTS = ["trigger fails", "restart", "die", "forget"]


@settings(max_examples=600)
@given(st.sampled_from(list(OPERATIONS)), st.lists(st.sampled_from([None] * 8 + FAULTS + CLUSTER_FAULTS), max_size=25))
def test_whatever_goes_wrong_an_operation_ends_and_reconciling_leaves_one_job_or_none_on_purpose(verb, faults):
    world = World()
    state, operation = drive(world, RUNNING, OPERATIONS[verb], faults)
    if verb in ("redeploy", "resync") and not operation.failure:
        assert state.revision == 2
    for _ in range(3):
        world.tick(None)
    assert world.alive() in ([], [state.job_id])

    if state.wanted == "running" and not world.alive():
        state, operation = drive(world, state, BASE.but(kind="reconcile", revision=state.revision), [])
        if operation.failure:
            assert (verb, state.restore_point) == ("resync", None)
            assert "resync" in operation.message
            return
    assert world.alive() == ([state.job_id] if state.wanted == "running" else [])
    assert state.wanted == "running" or verb == "stop"
