"""Reconcile: brings a dead job back, follows the source, finishes tables, and takes the savepoint that is due."""

from __future__ import annotations

import time
from contextlib import closing, suppress

from airflow_provider_flinkcdc.ledger.phases import AlterPhase, SavepointPhase
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.causes import explained, needs_purged_log
from airflow_provider_flinkcdc.lifecycle.requests.deploy import carry_out
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener, Opening
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.flink_jobs import Observed, while_alive
from airflow_provider_flinkcdc.model.requests import Reconcile
from airflow_provider_flinkcdc.model.results import Drift
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload
from airflow_provider_flinkcdc.pipelines.stream import observe_stream

# How long the watch leaves a job that keeps dying. Each revival costs the source a connection and a replay.
_PROMPT_REVIVALS = 2
_FIRST_WAIT = 600
_LONGEST_WAIT = 3600
_PATIENCE_SECONDS = 10


def reconcile(opener: Opener, request: Reconcile) -> Opening:
    return _following(opener) or Opening(_reconciling(opener, request))


def resume(opener: Opener) -> AnyStep:
    """A stopped stream comes back as a dead one does."""
    state, name = opener.state, opener.deployed.definition.name
    if state.wanted == "running":
        return _reconciling(opener, Reconcile())
    if state.is_retired or state.restore_point is None:
        raise Refused(f"{name} has no state to go on from. Run `flinkcdc deploy`.")
    step = _reconciling(opener.with_state(state.but(wanted="running")), Reconcile())
    return step.note(goal=f"Resumed revision {state.revision}.").set_state(revivals=0)


def _following(opener: Opener) -> Opening | None:
    """Deploys what has changed at the source, where the job cannot follow that. What is refused stays as drift."""
    state, workload = opener.state, opener.current
    if workload is None or state.wanted == "stopped" or state.earlier_job:
        return None
    ledger = opener.workloads.ledger
    own, newest = ledger.revision(state.revision or 0), ledger.revision(ledger.next_revision_number() - 1)
    with suppress(FlinkCdcError):
        has_changed = any(each.kind != "added" or each.spoils_target for each in workload.drift())
        if not (has_changed and _has_had_its_turn(opener)):
            return None
        planned = workload.plan_following(opener.record, own)
        # One that has failed is left to a person, as each try stops the stream.
        is_new = planned and (newest == own or planned.definition != newest.definition)
        if planned and is_new and planned.plan.action not in ("refuse", "nothing"):
            return carry_out(opener, planned)
    return None


def _has_had_its_turn(opener: Opener) -> bool:
    """Whether the job is past the change, and has not followed it. It knows a rename, which a deploy only guesses."""
    workload, started = opener.deployed, time.monotonic()
    job = workload.runtime.job(opener.state.job_id or "")
    if job is None or not job.steady:
        return False
    with closing(workload.proof(job)) as proof:
        while not proof.poll():
            if time.monotonic() - started > _PATIENCE_SECONDS:
                return False
            time.sleep(0.1)
    return workload.followed(opener.workloads.ledger.revision(opener.state.revision or 0)) is None


def _reconciling(opener: Opener, request: Reconcile) -> AnyStep:
    state, workload, now = opener.state, opener.current, opener.record.now
    if workload is None:
        return opener.nothing("It was never deployed.")
    if state.wanted == "stopped":
        return opener.tidy(workload)
    live = while_alive(observe_stream(workload.runtime, state))
    if not live and request.backs_off and (rest := _seconds_left(state, now)):
        raise Refused(
            f"{opener.record.name}: the job has died again after being brought back {state.revivals}"
            f" times, so the watch waits {duration(rest)}. Fix the cause, and run `flinkcdc reconcile`."
        )
    if upgrade := workload.plan_upgrade(opener.record):
        step = opener.begin(AlterPhase(ddl=upgrade.ddl), "Upgraded the job of release 0.1.0.")
        step = step.note(warnings=upgrade.warnings).hand_over(resume=True, upgrades=True, load=upgrade.load)
    elif live:
        return _look_after(opener, workload, live)
    else:
        step = opener.pause("Brought the stream back.")
    return step.with_state(_after_revival(state, now))


def _look_after(opener: Opener, workload: AnyWorkload, stream: Observed) -> AnyStep:
    name, drift = opener.record.name, _drift(workload)
    warnings = tuple(found.message for found in drift)
    if stream.keeps_failing:
        cause = " ".join([explained(stream.cause), *warnings])
        fix = "" if needs_purged_log(stream.cause) else " Flink goes on restarting it. Fix the cause, and deploy."
        raise Refused(f"{name}: job {stream.job.id} keeps failing: {cause}{fix}")
    undecided = workload.fails_on_new_columns and any(found.kind in ("added", "renamed") for found in drift)
    failure = " ".join(["The source has changed under the job.", *warnings]) if undecided else None
    interval = workload.definition.savepoint_interval
    is_due = interval and opener.record.now - opener.state.saved_at >= interval and not stream.is_failing
    # A cluster that will not go would otherwise take every turn.
    tidying = opener.tidy(workload, seeks_clusters=not (is_due or failure)).note(warnings=warnings)
    if not tidying.operation.is_done:
        return tidying
    if is_due:
        # It fails all the same: where a savepoint is due at every run, no other run would.
        failure = failure and f"{failure} A scheduled savepoint was due."
        return opener.begin(SavepointPhase(), "Took a scheduled savepoint.").note(warnings=warnings, failure=failure)
    if failure:
        raise Refused(f"{name}: {failure}")
    return tidying


def _drift(workload: AnyWorkload) -> tuple[Drift, ...]:
    """A source that is down must not keep the job from being looked after."""
    with suppress(FlinkCdcError):
        return workload.drift()
    return ()


def _seconds_left(state: PipelineState, now: float) -> float:
    if state.revivals < _PROMPT_REVIVALS:
        return 0
    wait: float = min(_FIRST_WAIT * 2 ** (state.revivals - _PROMPT_REVIVALS), _LONGEST_WAIT)
    return max(state.revived_at + wait - now, 0)


def _after_revival(state: PipelineState, now: float) -> PipelineState:
    in_a_row = now - state.revived_at < 2 * _LONGEST_WAIT
    return state.but(revivals=state.revivals + 1 if in_a_row else 1, revived_at=now)
