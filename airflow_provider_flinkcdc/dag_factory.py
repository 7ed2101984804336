"""The DAGs that run a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import DAG, Param
from airflow.sdk.exceptions import AirflowSkipException

from airflow_provider_flinkcdc.model.actions import CONTROL_ACTIONS
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.limits import MIN_PAUSE
from airflow_provider_flinkcdc.operators import (
    FlinkCdcBackfillOperator,
    FlinkCdcCheckOperator,
    FlinkCdcControlOperator,
    FlinkCdcDeployOperator,
    FlinkCdcWatchOperator,
)
from airflow_provider_flinkcdc.operators.check import OnInconclusive
from airflow_provider_flinkcdc.operators.interval import within_interval
from airflow_provider_flinkcdc.operators.task import PipelineTask
from airflow_provider_flinkcdc.operators.watch import OnAlert
from airflow_provider_flinkcdc.sensors import FlinkCdcCaughtUpSensor
from airflow_provider_flinkcdc.timetable import DaysOnRequest

if TYPE_CHECKING:
    from airflow.sdk import Context
    from airflow.sdk.definitions.dag import ScheduleArg

_RETRIES = {"retries": 2, "retry_delay": timedelta(minutes=1)}


def pipeline_dags(
    pipeline: Pipeline,
    *,
    check_schedule: ScheduleArg = "@hourly",
    watch_schedule: ScheduleArg = "*/5 * * * *",
    on_alert: OnAlert = None,
    on_inconclusive: OnInconclusive = "retry",
    deferrable: bool = True,
    default_args: dict[str, Any] | None = None,
    tags: Sequence[str] = (),
) -> dict[str, DAG]:
    """Defines `flinkcdc_NAME_deploy`, `_backfill`, `_check`, `_watch` and `_control`. Returns them by that word.

    A pipeline with nothing to compare gets no `_check`, and one with nothing to run in batch no `_backfill`.
    Airflow finds them without their being assigned, in any file that has the words "airflow" and "dag" in it.

    :param pipeline: A declaration. For YAML files, call this on each of `load_pipelines(path)`.
    :param check_schedule: How often the target is checked. None checks only on request.
    :param watch_schedule: How often the watch runs.
    :param on_alert: Notifiers, called once when a problem starts and once when it clears, with `alert` in the context.
    :param on_inconclusive: What a check without an answer does: `retry`, `fail`, `skip` or `pass`.
    :param deferrable: False keeps long waits in the worker, for an Airflow without a triggerer.
    :param default_args: For every task, such as `pool` or `on_failure_callback`. Without `retries`, a fault that may
        pass is tried twice more, a minute apart.
    :param tags: Tags for the DAGs, besides `flinkcdc` and the pipeline's name.
    """
    if not isinstance(pipeline, Pipeline):
        raise DeclarationError(
            f"`pipeline_dags` takes one pipeline, not a {type(pipeline).__name__}. For YAML files, write"
            " `for pipeline in load_pipelines(path): pipeline_dags(pipeline)`."
        )
    name = pipeline.name
    own = default_args or {}
    defaults = {**_RETRIES, "retry_any_failure": "retries" in own, **own}
    guard = _form_guard(own.get("pre_execute"))
    task: dict[str, Any] = {"pipeline": pipeline, "deferrable": deferrable, "pre_execute": guard}

    def new_dag(verb: str, description: str, schedule: ScheduleArg = None, **form: Param) -> DAG:
        return DAG(
            f"flinkcdc_{name}_{verb}",
            description=description,
            schedule=schedule,
            params=form,
            catchup=False,
            # A paused watch DAG would leave an interrupted operation, and so a stopped stream, as it is.
            is_paused_upon_creation=False,
            # A run that waits out a long snapshot must not hold back the deploy that is meant to fix it.
            max_active_runs=16 if verb in ("deploy", "control") else 1,
            default_args=defaults,
            tags={"flinkcdc", name, *tags},
        )

    restart = _switch("Restart", "Redeploy from a savepoint even if nothing has changed.")
    with new_dag("deploy", f"Start {name}, or bring its job in line with its declaration.", restart=restart) as deploy:
        deployed = FlinkCdcDeployOperator(task_id="deploy", restart=_field("restart"), **task)
        deployed >> FlinkCdcCaughtUpSensor(task_id="caught_up", **task)

    dags = {"deploy": deploy}
    if pipeline.backfills_by == "tables":
        dags["backfill"] = _backfill_dag(pipeline, new_dag, task, on_inconclusive)
    elif pipeline.backfills_by == "script":
        dags["backfill"] = _script_backfill_dag(pipeline, new_dag, task, on_inconclusive)
    if pipeline.tables or pipeline.checks:
        dags["check"] = _check_dag(pipeline, new_dag, task, on_inconclusive, check_schedule)
    with new_dag("watch", f"Keep {name} running, measure its lag, and alert.", watch_schedule) as watch:
        FlinkCdcWatchOperator(task_id="watch", on_alert=on_alert, timeout=timedelta(minutes=30), **task)

    return dags | {"watch": watch, "control": _control_dag(pipeline, new_dag, task)}


def _backfill_dag(
    pipeline: Pipeline, new_dag: Callable[..., DAG], task: dict[str, Any], on_inconclusive: OnInconclusive
) -> DAG:
    tables = [*dict.fromkeys(table.full_name for table in pipeline.tables)]
    where = _text("Range", "One SQL expression, such as id BETWEEN 100 AND 200. Leave it empty for every row.")
    options = {
        "interval_column": _text(
            "Day column", "Only the rows whose date or time in this column lies in the run's data interval, in UTC."
        ),
        "max_pause": _number("Longest pause", "Seconds for which the stream may be stopped at a time.", 300, MIN_PAUSE),
        "max_rows_per_second": _number("Rows a second", "The most to read from the source. Empty for no limit."),
        "replica_conn_id": _text("Replica", "A connection to read from, not the source."),
        "live": _switch("Live", "Have the running stream rewrite the rows, and stop nothing."),
        "only_differences": _switch("Only differences", "Compare first, and rewrite only the rows that differ."),
        "from_start": _switch("From the start", "Do not go on from an unfinished backfill's last slice."),
        "allow_deletes": _allow_deletes(),
    }
    about = f"Pause {pipeline.name}, overwrite its target from the source, resume, delete extra rows, and check."
    with new_dag("backfill", about, DaysOnRequest(), tables=_table_picker(tables), where=where, **options) as backfill:
        chosen = {field: _field(field) for field in ("tables", "where", *options)}
        (
            FlinkCdcBackfillOperator(task_id="backfill", **chosen, **task)
            >> FlinkCdcCaughtUpSensor(task_id="caught_up", tables=chosen["tables"], skip_if_stopped=True, **task)
            >> FlinkCdcCheckOperator(
                task_id="check",
                # With no table picked, the check would take in the query checks, which the range may not fit.
                tables=_field("tables", if_empty=tables),
                where=_backfilled_range(pipeline),
                on_inconclusive=on_inconclusive,
                **task,
            )
        )
    return backfill


def _script_backfill_dag(
    pipeline: Pipeline, new_dag: Callable[..., DAG], task: dict[str, Any], on_inconclusive: OnInconclusive
) -> DAG:
    form = {
        "variables": Param({}, type=["null", "object"], title="Variables", description="The script's ${NAME}s."),
        "max_pause": _number("Longest pause", "Seconds after which the script is given up.", 300, MIN_PAUSE),
    }
    with new_dag("backfill", f"Pause {pipeline.name}, run its backfill script, and resume.", **form) as backfill:
        ran = FlinkCdcBackfillOperator(task_id="backfill", **{field: _field(field) for field in form}, **task)
        caught_up = ran >> FlinkCdcCaughtUpSensor(task_id="caught_up", skip_if_stopped=True, **task)
        if pipeline.checks:
            caught_up >> FlinkCdcCheckOperator(task_id="check", on_inconclusive=on_inconclusive, **task)
    return backfill


def _check_dag(
    pipeline: Pipeline,
    new_dag: Callable[..., DAG],
    task: dict[str, Any],
    on_inconclusive: OnInconclusive,
    check_schedule: ScheduleArg,
) -> DAG:
    tables = [*dict.fromkeys(table.full_name for table in pipeline.tables)]
    form = {
        "tables": _table_picker([*tables, *(query.name for query in pipeline.checks)]),
        "full": _switch("Full comparison", "Compare every row instead of a sample."),
        "sample": _number("Sample size", "Rows from each table. Leave it empty for the declared tolerance."),
        "repair": _switch("Repair", "Rewrite the rows that differ, delete the extra ones, and check again."),
        "allow_deletes": _allow_deletes(),
    }
    with new_dag("check", f"Compare the target of {pipeline.name} with its source.", check_schedule, **form) as check:
        FlinkCdcCheckOperator(
            task_id="check",
            # The schedule starts when Airflow first sees the DAG, which is before anyone can have deployed.
            only_if_deployed=_is_scheduled,  # type: ignore[arg-type]
            on_inconclusive=on_inconclusive,
            **{field: _field(field) for field in form},
            **task,
        )
    return check


def _control_dag(pipeline: Pipeline, new_dag: Callable[..., DAG], task: dict[str, Any]) -> DAG:
    def skip_unless_started(context: Context) -> None:
        if not CONTROL_ACTIONS[context["params"]["action"]].starts_the_stream:
            raise AirflowSkipException("This action starts no stream that would have to catch up.")
        task["pre_execute"](context)

    actions = "\n".join(f"- **{name}**: {each.about} {each.deletes}" for name, each in CONTROL_ACTIONS.items())
    deleting = ", ".join(name for name, each in CONTROL_ACTIONS.items() if each.deletes)
    form = {
        "action": Param("savepoint", type="string", enum=list(CONTROL_ACTIONS), title="Action", description_md=actions),
        "confirm": _text("Pipeline's name", f"Type {pipeline.name} for an action that can delete: {deleting}."),
        "to": _number("Revision", "For rollback. Leave it empty for the last one that differs from the deployed one."),
        "allow_deletes": _allow_deletes(),
        "sinks_are_empty": _switch("Sinks are empty", "For resync of a job whose sinks only append: you emptied them."),
        "job_id": _text("Job", "For adopt. Leave it empty for the live job that has the pipeline's name."),
    }
    with new_dag("control", f"Stop, resume, roll back, resync or retire {pipeline.name}.", **form) as control:
        acted = FlinkCdcControlOperator(task_id="control", **{field: _field(field) for field in form}, **task)
        sensor: dict[str, Any] = {**task, "pre_execute": skip_unless_started}
        acted >> FlinkCdcCaughtUpSensor(task_id="caught_up", **sensor)
    return control


def _text(title: str, description: str) -> Param:
    return Param(None, type=["null", "string"], title=title, description=description)


def _switch(title: str, description: str) -> Param:
    return Param(False, type="boolean", title=title, description=description)


def _number(title: str, description: str, default: int | None = None, minimum: int = 1) -> Param:
    return Param(default, type=["null", "integer"], minimum=minimum, title=title, description=description)


def _allow_deletes() -> Param:
    about = "Needed to delete all of a target table, or more than half of one: the most rows that may go."
    return _number("Allow deletes", about, minimum=0)


def _table_picker(names: list[str]) -> Param:
    """What `*` stands for is not known until a task runs."""
    choices: dict[str, Any] = {"items": {"type": "string", "enum": names}, "examples": names}
    return Param(
        [],
        type=["null", "array"],
        **({"items": {"type": "string"}} if EVERY_TABLE in names else choices),
        title="Tables",
        description="Leave it empty for all of them.",
    )


def _field(name: str, if_empty: object = None) -> Any:
    """A form's value as it was typed. Through Jinja, a list would become text and an empty field "None"."""

    def form_value(context: Context, **_: object) -> object:
        value = context["params"][name]
        return if_empty if value in (None, "", []) else value

    return form_value


def _backfilled_range(pipeline: Pipeline) -> Any:
    def backfilled_range(context: Context, **_: object) -> str | None:
        return within_interval(pipeline, _field("where")(context), _field("interval_column")(context), context)

    return backfilled_range


def _is_scheduled(context: Context, **_: object) -> bool:
    return bool(context["dag_run"].run_type == "scheduled")


def _form_guard(then: Callable[[Context], None] | None) -> Callable[[Context], None]:
    def reject_unknown_params(context: Context) -> None:
        with cast(PipelineTask, context["task"]).vetting(context):
            _vet_form(context)
        if then:
            then(context)

    return reject_unknown_params


def _vet_form(context: Context) -> None:
    """Airflow accepts any key in a run's conf, so a misspelled `where` would backfill every row."""
    known = list(context["dag"].params)
    for key, value in (context["dag_run"].conf or {}).items():
        if key not in known:
            hint = did_you_mean(key, known) or f" It takes {', '.join(known) or 'none'}."
            raise DeclarationError(f"This DAG has no param `{key}`, and changed nothing.{hint}")
        if context["params"][key] != value:
            raise DeclarationError(
                f"Airflow ignored the value given for `{key}`, so this DAG changed nothing."
                " Set [core] dag_run_conf_overrides_params = True."
            )
    by_day = context["dag_run"].run_type == "backfill" and "interval_column" in known
    if by_day and not context["params"]["interval_column"]:
        raise DeclarationError(
            "Without `interval_column`, each day's run would backfill the same rows, so this one changed nothing."
            """ Add it: --dag-run-conf '{"interval_column": "created_at"}'."""
        )
