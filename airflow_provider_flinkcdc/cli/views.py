"""How each answer looks in a terminal. All text goes through `line`, so none of it is read as markup or escapes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from rich import filesize
from rich.table import Table
from rich.text import Text

from airflow_provider_flinkcdc.cli.terminal import Block
from airflow_provider_flinkcdc.model import advice, describe
from airflow_provider_flinkcdc.model.results import (
    BackfillProgress,
    CaughtUp,
    Drift,
    History,
    OperationReport,
    Plan,
    Status,
)
from airflow_provider_flinkcdc.model.verdicts import CheckResult

_COLOURS = {
    **dict.fromkeys(("pass", "succeeded", "streaming"), "green"),
    **dict.fromkeys(("fail", "failed", "dead", "failing", "refuse", "problem", "error", "invalid"), "red"),
    **dict.fromkeys(("alert", "harmful drift", "expectation failed", "differences", "held row"), "red"),
    **dict.fromkeys(("inconclusive", "open", "behind", "snapshot", "unknown", "warning", "drift", "busy"), "yellow"),
}
_ACTIONS = {
    "start": "start the stream",
    "nothing": "change nothing",
    "redeploy": "stop the stream with a savepoint and redeploy it",
    "resume": "resume the stream",
    "refuse": "be refused",
}


def line(text: str, style: str = "") -> Text:
    return Text(describe.printable(text), style)


def only_finishes_tables(plan: Plan) -> bool:
    return plan.action == "nothing" and bool(plan.costs or plan.ddl)


def deploy_would(plan: Plan) -> str:
    return "keep the job, and put the target right" if only_finishes_tables(plan) else _ACTIONS[plan.action]


def plan_rows(plan: Plan) -> list[tuple[str, str]]:
    rows = [
        *map(_drift, plan.drift),
        *(("change", change) for change in plan.changes),
        *(("cost", cost) for cost in plan.costs),
    ]
    for problem in sorted(plan.problems, key=lambda problem: problem.warning):
        rows += [("warning" if problem.warning else "problem", problem.message), ("  fix", problem.fix)]
    return rows


def plan(plan: Plan) -> Iterator[Block]:
    yield _headline(f"{plan.pipeline}: a deploy would {deploy_would(plan)}", plan.action)
    yield _labelled([*plan_rows(plan), ("plan hash", plan.hash)])
    if plan.ddl:
        yield from (line(""), line("Target tables to create or alter:", "bold"))
        yield from (line(f"  {part}") for statement in plan.ddl for part in f"{statement};".split("\n"))


def status(status: Status) -> Iterator[Block]:
    spoiled = status.unfinished_tables or status.held_rows or any(drift.spoils_target for drift in status.drift or ())
    if spoiled and status.phase == "streaming":
        yield _headline(f"{status.pipeline}: streaming, but the target may be wrong", "warning")
    else:
        yield _headline(f"{status.pipeline}: {status.phase}", status.phase)
    open_now = status.operation
    yield _labelled(
        [
            *(("alert", f"{each.kind}, since {_time(each.started_at)}: {each.message}") for each in status.alerts),
            ("wanted", None if status.phase == "not deployed" else status.wanted),
            ("job", status.job_id and f"{status.job_id} ({status.job_state or 'unknown to the cluster'})"),
            ("revision", status.revision),
            ("lag", None if status.lag_seconds is None else f"{status.lag_seconds:.1f} s"),
            *(("copying", f"{copy.table}: {describe.copy_progress(copy)}") for copy in status.copies),
            *(("held row" if row.key else "held table", row) for row in status.held_rows),
            ("held in all", f"{status.held_count:,} rows" if status.held_count > len(status.held_rows) else None),
            ("upgrade", advice.UPGRADE if status.awaits_upgrade else None),
            ("last checkpoint", _time(status.last_checkpoint_at)),
            ("last failure", status.last_failure),
            ("last check", status.last_verdict),
            ("found wrong", ", ".join(status.suspect_tables) or None),
            ("WAL held", None if status.held_log_bytes is None else filesize.decimal(status.held_log_bytes)),
            *map(_drift, status.drift or ()),
            ("drift", "Unknown: the source could not be asked." if status.drift is None else None),
            ("unfinished", ", ".join(status.unfinished_tables) or None),
            ("open operation", open_now and f"{open_now.kind}, for {open_now.caller}: {open_now.message}"),
            ("backfill", _progress(open_now.progress) if open_now and open_now.progress else None),
            ("Flink UI", status.job_url),
        ]
    )


def history(history: History) -> Iterator[Block]:
    empty = not (
        history.operations or history.revisions or history.restore_points or history.checks or history.refusals
    )
    yield line(f"{history.pipeline}: {'nothing has been recorded' if empty else 'history, newest first'}", "bold")
    yield from table(
        ("operation", "started", "kind", "state", "caller", "outcome"),
        [(op.id, _time(op.started_at), op.kind, op.state, op.caller, op.message) for op in history.operations],
    )
    yield from table(
        ("refused", "asked", "caller", "reason"),
        [(each.verb, _time(each.refused_at), each.caller, describe.gist(each.reason)) for each in history.refusals],
    )
    yield from table(
        ("revision", "created", "changes"),
        [
            (
                f"{each.number} (deployed)" if each.number == history.revision else each.number,
                _time(each.created_at),
                " ".join(each.changes),
            )
            for each in history.revisions
        ],
    )
    yield from table(
        ("restore point", "taken", "revision", "path"),
        [
            (point.kind, _time(point.taken_at), point.revision, "disposed of" if point.disposed else point.path)
            for point in history.restore_points
        ],
    )
    yield from table(
        ("check", "checked", "differences"),
        [
            (each.verdict + " of a part" * each.partial, _time(each.checked_at), f"{each.differences:,}")
            for each in history.checks
        ],
    )


def operation(report: OperationReport) -> Iterator[Block]:
    yield _headline(f"{report.pipeline}: {report.message.removeprefix(f'{report.pipeline}: ')}", report.state)
    yield _labelled(
        [
            *(("warning", warning) for warning in report.warnings),
            ("revision", report.revision),
            ("savepoint", report.savepoint),
            ("job", report.job_url or report.job_id),
        ]
    )


def caught_up(answer: CaughtUp) -> Iterator[Block]:
    state = "caught up" if answer.proved else "probably caught up"
    yield _headline(
        f"{answer.pipeline}: {state} after {answer.waited_seconds:.1f} s", "pass" if answer.proved else "unknown"
    )
    yield line(f"  {answer.basis}")


def check(result: CheckResult) -> Iterator[Block]:
    yield _headline(describe.headline(result), result.verdict)
    yield from table(("table", "verdict", *describe.COUNTS), [*map(describe.count_row, result.tables)])
    yield line("")
    for each in result.tables:
        yield Text.assemble(line(f"{each.table}: ", "bold"), line(each.summary))
        if findings := describe.findings(each):
            yield _labelled(findings)
    yield line("")
    yield from map(line, describe.footnotes(result))


def _drift(drift: Drift) -> tuple[str, str]:
    return "harmful drift" if drift.spoils_target else "drift", drift.message


def _progress(progress: BackfillProgress) -> str:
    total = f" of about {progress.rows_expected:,}" if progress.rows_expected else ""
    left = f"; about {describe.duration(progress.seconds_left)} left" if progress.seconds_left else ""
    return f"{progress.rows_copied:,}{total} rows{left}; longest pause {progress.longest_pause_seconds:.1f} s"


def _headline(text: str, state: str) -> Text:
    return line(text, f"bold {_COLOURS.get(state, '')}")


def _labelled(rows: Iterable[tuple[str, object]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        if value is not None:
            table.add_row(line(f"  {label}", _COLOURS.get(label, "dim")), line(str(value)))
    return table


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[Block]:
    if not rows:
        return
    table = Table(box=None, pad_edge=False)
    for header in headers:
        is_number = header in (*describe.COUNTS, "lag")
        # Beside a long note, the other columns keep their width.
        is_whole = "note" in headers and header != "note"
        table.add_column(header, overflow="fold", justify="right" if is_number else "left", no_wrap=is_whole)
    for row in rows:
        cells = zip(headers, map(str, row), strict=True)
        table.add_row(
            *(line(cell, "" if header in ("table", "pipeline") else _COLOURS.get(cell, "")) for header, cell in cells)
        )
    yield from (line(""), table)


def _time(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if moment else None
