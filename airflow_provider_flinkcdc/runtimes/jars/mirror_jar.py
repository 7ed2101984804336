"""A mirror's job. It takes the provider's jar and the REST API, and no SQL Gateway."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from airflow_provider_flinkcdc.flink.provider_jar import plan_main, run_main
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import UNSPLIT_CODE, submission_config
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoint
from airflow_provider_flinkcdc.model.job_plan import JobPlan, JobReport, Need, Slice
from airflow_provider_flinkcdc.runtimes.jars.jar_answers import ask, newest_message
from airflow_provider_flinkcdc.runtimes.program import IGNORE_UNCLAIMED_STATE, Program
from airflow_provider_flinkcdc.runtimes.runtime import LostJob

REPORTER = "5e3b69c3364bd05669e9dbe0d2409c7b"
"""The id that Flink derives from the name of the operator which answers for the job."""


def try_out(cluster: RestClient, plan: JobPlan) -> dict[str, str]:
    """Builds the job, and starts nothing. Gives each vertex's description by its id, or raises `Rejected`."""
    cluster.keep_secret(*plan.secrets)
    return plan_main(cluster, _program(plan, UNSPLIT_CODE).request_to_plan())


def submit(cluster: RestClient, plan: JobPlan, job_id: str, restore_from: str | None) -> None:
    """Returns once the cluster has the job. Flink refuses an id that it has seen before."""
    cluster.keep_secret(*plan.secrets)
    run_main(cluster, program(plan, job_id, restore_from).request_to_run())


def program(plan: JobPlan, job_id: str, restore_from: str | None) -> Program:
    config = submission_config(job_id, restore_from)
    if restore_from:
        # The sinks of a table that was taken out have left state. The job fails by itself if its own is missing.
        config[IGNORE_UNCLAIMED_STATE] = "true"
    return _program(plan.but(restores=bool(restore_from)), config)


def report(cluster: RestClient, job_id: str) -> JobReport | None:
    """None until the job's task has begun, and while it restarts."""
    document = newest_message(cluster, job_id, REPORTER)
    return JobReport.model_validate_json(document) if document else None


def send_slice(cluster: RestClient, job_id: str, rows: Slice) -> None:
    """The job's report says whether it has arrived."""
    newest_message(cluster, job_id, REPORTER, text=json.dumps(rows.model_dump()))


def lacking(cluster: RestClient, needs: Sequence[Need]) -> list[Need]:
    """Those that are not in the JobManager's `lib/`."""
    places = ask(cluster, {"needs": [need.model_dump() for need in needs]})
    return [needs[place] for place in places]


def newest_saved_state(cluster: RestClient, lost: LostJob) -> Checkpoint | None:
    """Its newest complete checkpoint or savepoint, as the JobManager finds them in its storage."""
    checkpoints = f"{lost.checkpoint_dir.rstrip('/')}/{lost.job_id}"
    folders = {checkpoints: "chk-", lost.savepoint_dir: f"savepoint-{lost.job_id[:6]}-"}
    found = [_state(entry["path"], entry["written"] / 1000) for entry in ask(cluster, {"folders": folders})]
    if lost.last_only and all(state.is_savepoint for state in found):
        return None
    # Some stores keep only whole seconds.
    return max(found, key=lambda state: (state.taken_at, state.is_savepoint, state.id), default=None)


def _state(path: str, taken_at: float) -> Checkpoint:
    folder = path.rpartition("/")[2]
    is_savepoint = folder.startswith("savepoint-")
    return Checkpoint(0 if is_savepoint else int(folder.removeprefix("chk-")), path, is_savepoint, taken_at)


def _program(plan: JobPlan, overrides: Mapping[str, str]) -> Program:
    config = {**plan.config, **overrides}
    return Program("flinkcdc.job.MirrorJob", [plan.but(config=config).model_dump_json()], config)
