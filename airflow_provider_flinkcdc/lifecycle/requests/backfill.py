"""Backfill and repair: both rewrite the target's rows from the source."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import WorkPhase
from airflow_provider_flinkcdc.ledger.work import Batch
from airflow_provider_flinkcdc.lifecycle.backfill import begin
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Repair
from airflow_provider_flinkcdc.pipelines.kinds import workload_class


def backfill(opener: Opener, request: Backfill) -> AnyStep:
    workload = opener.deployed
    if opener.state.is_retired:
        raise Refused(f"{opener.record.name} is retired, so its target tables are no longer its to write. Deploy it.")
    todo = workload.plan_backfill(request, pauses=opener.state.wanted == "running")
    rules = workload.rules.but(pacing=request.pacing)
    if isinstance(todo, Batch):
        if request.live:
            raise Refused(f"{opener.record.name}: `--live` is for a mirror. A script needs the stream stopped.")
        return opener.pause("Ran the backfill script.").note(rules=rules, work=todo)
    step = opener.pause(f"Backfilled {', '.join(todo)}.").note(rules=rules)
    way = {"from_start": request.from_start, "only_differences": request.only_differences}
    return begin(step, "asked", todo, request.where, opener.record.now, **way)


def repair(opener: Opener, request: Repair) -> AnyStep:
    work = workload_class(request.pipeline).plan_repair(request, opener.workloads.servers, opener.definition)
    goal = f"Repaired {', '.join(request.keys)}."
    step = opener.pause(goal) if work.then else opener.begin(WorkPhase(), goal)
    return step.note(work=work if work.tables else None)
