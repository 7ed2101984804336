"""How the answers for a whole folder look in a terminal, worst first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from airflow_provider_flinkcdc.cli import views
from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.cli.terminal import Block
from airflow_provider_flinkcdc.model import names
from airflow_provider_flinkcdc.model.advice import UPGRADE
from airflow_provider_flinkcdc.model.describe import copy_progress, duration
from airflow_provider_flinkcdc.model.results import Status

_OUTCOMES = {0: "ok", 1: "failed", 2: "invalid", 3: "differences", 4: "inconclusive", 5: "busy"}
_BROKEN = ("dead", "failing")
_CALM = ("behind", "unknown", "changing", "snapshot", "not deployed", "stopped", "streaming", "retired")


def statuses(answers: Sequence[Answer]) -> Iterator[Block]:
    rows = [_status_row(answer) for answer in sorted(answers, key=_urgency)]
    yield views.line(_tally([row[1] for row in rows]), "bold")
    yield from views.table(("pipeline", "phase", "lag", "checkpoint", "check", "note"), rows)


def outcomes(answers: Sequence[Answer]) -> Iterator[Block]:
    """Closes a long log, in which one failure among fifty is easily missed."""
    rows = [
        (answer.subject, _OUTCOMES[answer.exit_code], _gist(answer))
        for answer in sorted(answers, key=lambda answer: answer.rank)
    ]
    yield from (views.line(""), views.line(_tally([row[1] for row in rows]), "bold"))
    yield from views.table(("pipeline", "outcome", "note"), [row for row in rows if row[1] != "ok"])


def _tally(states: Sequence[str]) -> str:
    counts = ", ".join(f"{count:,} {state}" for state, count in Counter(states).items())
    return f"{names.count(len(states), 'pipeline')}: {counts}"


def _urgency(answer: Answer) -> tuple[int, float, str]:
    status = answer.result
    if not isinstance(status, Status):
        return 0, 0, answer.subject
    if status.phase in _BROKEN:
        level = 1 + _BROKEN.index(status.phase)
    elif status.wanted == "running" and _worries(status):
        level = 3
    else:
        level = 4 + _CALM.index(status.phase)
    # In whole seconds, so that healthy pipelines keep their places from one run to the next.
    return level, -int(status.lag_seconds or 0), answer.subject


def _worries(status: Status) -> list[str]:
    return [
        *([f"Alerts: {', '.join(alert.kind for alert in status.alerts)}."] if status.alerts else []),
        *(drift.message for drift in status.drift or () if drift.spoils_target),
        *([f"Unfinished: {', '.join(status.unfinished_tables)}."] if status.unfinished_tables else []),
        *([f"Held rows: {status.held_count:,}."] if status.held_count else []),
        *([UPGRADE] if status.awaits_upgrade else []),
        *(["The last check failed."] if status.last_verdict == "fail" else []),
        *([f"Found wrong: {', '.join(status.suspect_tables)}."] if status.suspect_tables else []),
        *(["The source could not be asked."] if status.drift is None else []),
    ]


def _status_row(answer: Answer) -> tuple[str, ...]:
    status = answer.result
    if not isinstance(status, Status):
        return answer.subject, "error", "", "", "", _gist(answer)
    notes = [
        *([status.last_failure] if status.last_failure and status.phase in _BROKEN else []),
        *_worries(status),
        *(f"Copying {copy.table}: {copy_progress(copy)}." for copy in status.copies[:1]),
        *([f"Open {status.operation.kind}: {status.operation.message}"] if status.operation else []),
        *(drift.message for drift in status.drift or () if not drift.spoils_target),
    ]
    checkpoint = status.last_checkpoint_at
    return (
        status.pipeline,
        status.phase,
        "" if status.lag_seconds is None else f"{status.lag_seconds:.1f} s",
        f"{duration((datetime.now(UTC) - checkpoint).total_seconds())} ago" if checkpoint else "",
        status.last_verdict or "",
        _first(notes),
    )


def _gist(answer: Answer) -> str:
    if answer.error:
        first, *rest = answer.error.removeprefix(f"{answer.subject}: ").split("\n")
        # A refusal's first line only announces its list.
        return f"{first} {_first([each.removeprefix('- ') for each in rest])}".strip()
    document = answer.document.get("check") or answer.document
    return _first(
        [
            *(problem["message"] for problem in document.get("problems", ()) if not problem["warning"]),
            *(
                f"{table['table']}: {table['summary']}"
                for table in (document["tables"] if "verdict" in document else ())
                if table["verdict"] != "pass"
            ),
        ]
    )


def _first(notes: Sequence[str]) -> str:
    return f"{notes[0]} (+{len(notes) - 1} more)" if len(notes) > 1 else "".join(notes)
