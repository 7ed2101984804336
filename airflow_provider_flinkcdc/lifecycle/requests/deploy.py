"""Deploy, resync and rollback: each carries out a plan."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.phases import AlterPhase
from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener, Opening
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.names import joined, without
from airflow_provider_flinkcdc.model.requests import Rollback
from airflow_provider_flinkcdc.pipelines.plans import Planned, PlanOptions, refuse_for


def deploy(opener: Opener, pipeline: Pipeline, options: PlanOptions, expect: str | None = None) -> Opening:
    return carry_out(opener, opener.workloads.plan(pipeline, opener.record, options), expect)


def roll_back(opener: Opener, request: Rollback) -> Opening:
    ledger = opener.deployed.workloads.ledger
    current = ledger.revision(opener.state.revision or 0)
    # So that a retry does not go back a second time, or forward again.
    if current.rollback_to and request.to in (None, current.rollback_to):
        message = f"It is rolled back to revision {current.rollback_to} already. To go elsewhere, name a revision."
        return Opening(opener.nothing(message))
    earlier = _revision_to_roll_back_to(ledger, opener.state, request.to)
    return carry_out(opener, opener.workloads.of(earlier.definition).plan_rollback(opener.record, earlier))


def owning(opener: Opener, planned: Planned) -> PipelineState:
    """The state, with the clusters and the target tables that the plan takes in."""
    state = opener.state
    ends = tuple(each.flink_conn_id for each in (opener.definition, planned.definition) if each)
    kept = planned.visited if opener.workloads.of(planned.definition).rules.traits.keeps_rows else ()
    return state.but(
        clusters=joined(state.clusters, ends if len(set(ends)) > 1 else ()),
        known_targets=without(joined(state.known_targets, planned.targets), kept),
        visited_targets=joined(state.visited_targets, planned.visited),
        revivals=0,
    )


def carry_out(opener: Opener, planned: Planned, expect: str | None = None) -> Opening:
    plan, revision, state = planned.plan, planned.revision, opener.state
    refuse_for(opener.record.name, plan.problems)
    if expect not in (None, plan.hash):
        raise Refused(
            f"{plan.pipeline}: the plan is now {plan.hash}, not {expect}. Nothing was changed."
            " Review it again with `flinkcdc plan`."
        )
    if planned.emptied:
        # Recorded now: once the table is there again, nothing shows that it is empty by accident.
        state = state.but(load=state.load + 1).marked(planned.emptied, needs_backfill=True)
    number = revision.number if revision else state.revision
    # Those of the deployed revision still count if the new one does not start.
    standing = state.due_exposures if revision else ()
    opener = opener.with_state(state.with_exposures([*standing, *(e.but(revision=number) for e in planned.exposures)]))
    workload, warnings = opener.workloads.of(planned.definition), (*map(str, plan.problems), *planned.warnings)
    if plan.action == "nothing":
        return Opening(opener.tidy(workload, planned.ddl).note(warnings=warnings))
    verb = {"start": "Started", "redeploy": "Redeployed", "resume": "Resumed"}[plan.action]
    back_to = revision and not revision.follows and revision.rollback_to
    goal = f"Rolled back to revision {back_to}, as revision {number}." if back_to else f"{verb} revision {number}."
    step = opener.begin(AlterPhase(ddl=planned.ddl), goal, workload).note(revision=number, warnings=warnings)
    load = planned.load and planned.load.but(planned_at=state.load)
    step = step.hand_over(resume=True, upgrades=True, leaving=planned.leaving, load=load)
    return Opening(step.with_state(owning(opener, planned)), revision, planned.claim)


def _revision_to_roll_back_to(ledger: Ledger, state: PipelineState, number: int | None) -> Revision:
    ran = state.earlier_revisions
    if number is not None:
        if number not in (*ran, state.revision):
            choices = f"Those that have are {', '.join(map(str, (*ran, state.revision)))}."
            raise DeclarationError(f"{ledger.name}: revision {number} has never run. {choices}")
        return ledger.revision(number)
    deployed = ledger.revision(state.revision or 0)
    for earlier in map(ledger.revision, reversed(ran)):
        # A resync makes a revision too, which may be just like the one before it.
        if earlier.definition != deployed.definition and earlier.origin != deployed.origin:
            return earlier
    raise Refused(f"{ledger.name}: no other definition has run, so there is nothing to roll back to.")
