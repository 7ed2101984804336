"""What every request needs in order to become an operation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from airflow_provider_flinkcdc.ledger.operation import Deletes, Handover, Operation, Rules
from airflow_provider_flinkcdc.ledger.phases import AlterPhase, AnyPhase, Ddl, Done, StopPhase
from airflow_provider_flinkcdc.ledger.records import PipelineRecord, Revision
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.spent_clusters import spent
from airflow_provider_flinkcdc.lifecycle.stale import stale_tables, taking_on
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Step
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Request, Resync, kind_of, request_digest
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.ownership import Claim
from airflow_provider_flinkcdc.pipelines.placement import left_connections, other_job_problems
from airflow_provider_flinkcdc.pipelines.plans import refuse_for
from airflow_provider_flinkcdc.pipelines.stream import late_jobs
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


@dataclass(frozen=True)
class Opening:
    """An operation that is done already has nothing to do, and is not recorded."""

    step: AnyStep
    revision: Revision | None = None
    claim: Claim | None = None


@dataclass(frozen=True)
class Opener:
    workloads: Workloads
    record: PipelineRecord
    request: Request
    caller: str

    @property
    def state(self) -> PipelineState:
        return self.record.state

    @property
    def current(self) -> AnyWorkload | None:
        return self.workloads.at(self.state.revision) if self.state.revision else None

    @property
    def definition(self) -> Definition | None:
        return self.current.definition if self.current else None

    @property
    def deployed(self) -> AnyWorkload:
        if self.current is None:
            raise Refused(f"{self.record.name} has never been deployed. Run `flinkcdc deploy`.")
        return self.current

    def begin(self, phase: AnyPhase, goal: str, workload: AnyWorkload | None = None) -> AnyStep:
        """`workload` is the one to run afterwards, if that is not the deployed one."""
        request, current, workload = self.request, self.current, workload or self.current
        operation = Operation(
            kind=kind_of(request),
            caller=self.caller,
            request=request_digest(request),
            goal=goal,
            revision=self.state.revision,
            job_id=self.state.job_id,
            phase=phase,
            rules=workload.rules if workload else Rules(),
            handover=Handover(
                tables=workload.definition.table_names if workload else (),
                previous_tables=current.definition.table_names if current else (),
            ),
            deletes=Deletes(allowed=request.allow_deletes if isinstance(request, Resync | Backfill) else 0),
        )
        return Step(self.state, operation)

    def nothing(self, message: str) -> AnyStep:
        return self.begin(Done(), message).wait(message)

    def pause(self, goal: str) -> AnyStep:
        """Stops the stream for some work, and then starts it again if it is wanted."""
        resume = self.state.wanted == "running"
        if resume and self.current:
            self._refuse_other_jobs(self.current)
            self.current.prepare_stream(self.record.first_server_id)
        return self.begin(StopPhase(), goal).hand_over(resume=resume)

    def tidy(self, workload: AnyWorkload, ddl: tuple[Ddl, ...] = (), *, seeks_clusters: bool = True) -> AnyStep:
        """The job is as it should be. What is left is whatever an earlier operation did not see to its end."""
        state, running, name = self.state, self.state.wanted == "running", self.record.name

        def has_late_job(runtime: Runtime) -> bool:
            return bool(late_jobs(runtime.jobs(name), state))

        def has_spent_cluster(runtime: Runtime) -> bool:
            return bool(spent(runtime.own_clusters(name), state))

        self._refuse_other_jobs(workload)
        left = partial(left_connections, self.workloads.servers, workload.definition, state)
        elsewhere = left(has_late_job) if state.abandoned else ()
        stale = stale_tables(state, workload, workload.report(state.job_id or "")) if running else {}
        untidy = left(has_spent_cluster) if seeks_clusters else ()
        leftovers = has_late_job(workload.runtime) or (seeks_clusters and has_spent_cluster(workload.runtime))
        if elsewhere or untidy or leftovers or ddl or stale or (running and state.unfinished):
            step = taking_on(self.begin(AlterPhase(ddl=ddl), "Tidied up."), stale)
            return step.hand_over(elsewhere=elsewhere, untidy=untidy)
        outcome = f"Job {state.job_id} runs revision {state.revision}." if running else "The stream is stopped."
        return self.nothing(f"Nothing to do. {outcome}")

    def with_state(self, state: PipelineState) -> Opener:
        return replace(self, record=replace(self.record, state=state))

    def _refuse_other_jobs(self, workload: AnyWorkload) -> None:
        refuse_for(self.record.name, other_job_problems(workload.runtime, self.record.name, self.state))
