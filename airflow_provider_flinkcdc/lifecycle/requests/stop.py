"""Stop, retire and savepoint. Each first sees that the cluster answers."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import SavepointPhase, StopPhase
from airflow_provider_flinkcdc.ledger.work import Retirement
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.errors import Refused


def stop(opener: Opener) -> AnyStep:
    if opener.state.wanted == "stopped":
        return opener.nothing("The stream is stopped already." if opener.current else "It was never deployed.")
    opener.deployed.runtime.describe()
    return opener.begin(StopPhase(), "Stopped the stream.")


def retire(opener: Opener) -> AnyStep:
    # A first deploy that failed may have left a slot behind.
    number = opener.state.revision or opener.workloads.ledger.next_revision_number() - 1
    if not number:
        return opener.nothing("It was never deployed.")
    workload = opener.workloads.at(number)
    workload.runtime.describe()
    return opener.begin(StopPhase(), "Retired it.", workload).note(revision=number, work=Retirement())


def savepoint(opener: Opener) -> AnyStep:
    workload, point = opener.deployed, opener.state.restore_point
    if opener.state.wanted == "stopped":
        if point is None:
            raise Refused(f"{opener.record.name}: the stream is stopped, and has no state. {RESYNC}")
        return opener.nothing(f"The stream is stopped. Its state is at {point.path}.").note(savepoint=point.path)
    workload.runtime.describe()
    return opener.begin(SavepointPhase(), "Took a savepoint.")
