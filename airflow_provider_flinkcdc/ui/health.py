"""What the ledger's facts say of a pipeline, in words that need no knowledge of Flink."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from airflow_provider_flinkcdc.ledger.fleet import Overview
from airflow_provider_flinkcdc.ledger.refusals import RefusalRecord
from airflow_provider_flinkcdc.model.names import count
from airflow_provider_flinkcdc.model.results import AlertKind, Status
from airflow_provider_flinkcdc.ui.words import PHASES, span

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.ui.access import Dag

Level = Literal["broken", "unknown", "warning", "busy", "healthy", "off"]

LEVELS: dict[Level, str] = {
    "broken": "Broken",
    "unknown": "Unknown",
    "warning": "Needs a look",
    "busy": "Busy",
    "healthy": "Healthy",
    "off": "Not running",
}
"""Worst first."""
FRESH_SECONDS = 15 * 60
"""Three runs of the watch, at its usual schedule."""
_STALLED_SECONDS = 120
_REFUSAL_SECONDS = 86_400
UNREADABLE = "This release cannot read its record in the ledger. Upgrade the provider on Airflow's API server."

_RANKS = {level: rank for rank, level in enumerate(LEVELS)}
_ALERTS: dict[AlertKind, tuple[Level, str]] = {
    "dead": ("broken", "Job is down"),
    "restarting": ("broken", "Job keeps failing"),
    "checkpoints": ("broken", "Not saving progress"),
    "harmful_drift": ("broken", "Target at risk"),
    "held": ("broken", "Rows held back"),
    "check": ("broken", "Check failed"),
    "unreachable": ("unknown", "Unreachable"),
    "retention": ("warning", "Log running out"),
    "operation": ("warning", "Operation in trouble"),
    "lag": ("warning", "Behind"),
    "drift": ("warning", "Source changed"),
}
"""Worst first. Within a level, they come before any other finding."""
_PLACES = {label: place for place, (_, label) in enumerate(_ALERTS.values())}


@dataclass(frozen=True)
class Finding:
    level: Level
    label: str
    text: str
    since: datetime | None = None

    @property
    def rank(self) -> tuple[int, int]:
        return _RANKS[self.level], _PLACES.get(self.label, len(_PLACES))


@dataclass(frozen=True)
class Health:
    overview: Overview
    findings: tuple[Finding, ...]
    """Worst first, and never empty."""
    is_current: bool
    """The last reading is recent, and is about the job that should be running now."""
    dags: Mapping[str, Dag]

    @property
    def is_paused(self) -> bool:
        """By an operation."""
        return _holds_the_stream(self.overview)

    @property
    def refusal(self) -> RefusalRecord | None:
        """The newest attempt, if it was refused, and that is still news."""
        each = self.overview
        if each.refusal and each.refusal.refusal.is_overtaken:
            return None
        began_at = each.operation.started_at if each.operation and each.operation.operation.kind != "reconcile" else 0
        if (
            each.refusal
            and each.refusal.refusal.verb in ("check", "repair")
            and each.check
            and each.check.verdict == "pass"
        ):
            began_at = max(began_at, each.check.checked_at.timestamp())
        is_news = each.refusal and each.refusal.refused_at > max(began_at, each.now - _REFUSAL_SECONDS)
        return each.refusal if is_news else None

    @property
    def worst(self) -> Finding:
        return self.findings[0]

    @property
    def phase(self) -> str | None:
        reading = self.overview.reading
        if _holds_the_stream(self.overview):
            return PHASES["changing"] if self.overview.state.revision else "starting"
        if reading is None:
            return None
        word = PHASES.get(reading.status.phase, reading.status.phase)
        return word if self.is_current else f"was {word}"

    @property
    def order(self) -> tuple[int, int, str]:
        return *self.worst.rank, self.overview.name


def health_of(overview: Overview, dags: Mapping[str, Dag]) -> Health:
    if not overview.is_readable:
        return Health(overview, (Finding("unknown", "Unreadable", UNREADABLE),), is_current=False, dags=dags)
    not_current = _why_not_current(overview, dags.get("watch"))
    # A retired pipeline's watch DAG may be gone before it has cleared them.
    alerts = () if overview.state.is_retired else overview.alerts
    found = [
        *(Finding(*_ALERTS[alert.kind], alert.message, alert.started_at) for alert in alerts),
        *_of_operation(overview),
        *_of_stream(overview, not_current, dags),
        *_of_data(overview),
    ]
    # An alert comes first, and says the same as its finding with more detail.
    distinct = [*{finding.label: finding for finding in reversed(found)}.values()]
    findings = sorted(distinct, key=lambda finding: (finding.rank, found.index(finding)))
    findings = [_since_rewritten(each, overview) if each.label == alert_label("check") else each for each in findings]
    is_current = not_current is None and not _holds_the_stream(overview)
    return Health(overview, tuple(findings or [_healthy(overview)]), is_current, dags)


def alert_label(kind: AlertKind) -> str:
    return _ALERTS[kind][1]


def _holds_the_stream(overview: Overview) -> bool:
    record = overview.operation
    return bool(record and record.is_open and not record.operation.phase.lets_the_stream_run)


def _about_this_job(overview: Overview) -> Status | None:
    status, state = overview.reading and overview.reading.status, overview.state
    return status if status and (status.job_id, status.wanted) == (state.job_id, state.wanted) else None


def _why_not_current(overview: Overview, watch: Dag | None) -> Finding | None:
    """Why the last reading cannot be taken for the present."""
    if watch is None:
        why = "Airflow has no watch DAG for it: pass its declaration to `pipeline_dags`."
    elif watch.is_paused:
        why = "Its watch DAG is paused."
    else:
        why = None
    if overview.reading is None:
        return Finding("unknown", "No reading", f"Nothing has measured it yet. {why or 'Its watch DAG will.'}")
    age = overview.now - overview.reading.taken_at.timestamp()
    if age > FRESH_SECONDS:
        text = f"It was last measured {span(age)} ago. {why or 'See whether its watch DAG still runs.'}"
        return Finding("unknown", "Stale reading", text)
    status = _about_this_job(overview)
    if status is None or status.phase in ("changing", "not deployed"):
        text = f"It has changed since it was measured, {span(age)} ago. {why or 'Its watch DAG will measure it again.'}"
        return Finding("unknown", "No reading", text)
    return None


def _of_operation(overview: Overview) -> Iterator[Finding]:
    record = overview.operation
    if not (record and record.is_open):
        return
    operation, idle = record.operation, overview.now - record.touched_at
    if idle > _STALLED_SECONDS:
        level: Level = "warning" if operation.phase.lets_the_stream_run else "broken"
        text = f"Nothing has moved its {operation.kind} on for {span(idle)}. The watch DAG or `flinkcdc reconcile`"
        yield Finding(level, "Interrupted", f"{text} finishes it.")
    elif operation.phase.outage:
        yield Finding("warning", "Waiting", f"Its {operation.kind} is waiting for a server: {operation.phase.outage}")
    else:
        yield Finding("busy", f"{operation.kind.capitalize()} under way", operation.message)


def _of_stream(overview: Overview, not_current: Finding | None, dags: Mapping[str, Dag]) -> Iterator[Finding]:
    state, record = overview.state, overview.operation
    if _holds_the_stream(overview):
        return
    if state.revision is None:
        if record and record.operation.failure:
            yield Finding("broken", "Never started", record.operation.message)
        else:
            yield Finding("off", "Not deployed", "Nothing is copied yet. Run `flinkcdc deploy`.")
    elif state.is_retired:
        yield Finding("off", "Retired", "It was retired. The target keeps its data.")
    elif state.wanted == "stopped":
        yield Finding(
            "off",
            "Stopped",
            f"It was stopped on purpose. `flinkcdc {'resume' if 'control' in dags else 'deploy'}` starts it again.",
        )
    else:
        if not_current:
            yield not_current
        # Bad news stands until a reading withdraws it, however old it is.
        if status := _about_this_job(overview):
            is_fresh_start = overview.reading and overview.reading.after not in (None, "check")
            if is_fresh_start and status.phase in ("behind", "unknown") and not (not_current or status.awaits_upgrade):
                yield Finding("busy", "Catching up", "The job runs, and has yet to be seen to catch up.")
                status = status.but(phase="streaming")
            yield from _of_reading(status, is_current=not_current is None)


def _of_reading(status: Status, *, is_current: bool) -> Iterator[Finding]:
    cause = status.last_failure or ""
    if status.phase == "dead":
        yield Finding(*_ALERTS["dead"], f"No job was copying changes at the last reading. {cause}")
    elif status.phase == "failing":
        yield Finding(*_ALERTS["restarting"], f"The job was failing and restarting at the last reading. {cause}")
    elif status.phase == "behind":
        lag = f" It was {span(status.lag_seconds, exact=True)} behind." if status.lag_seconds else ""
        yield Finding(*_ALERTS["lag"], f"The source's changes did not reach the target in time.{lag}")
    elif is_current and status.awaits_upgrade:
        yield Finding("warning", "Awaits upgrade", "Release 0.1.0 deployed it. The watch DAG or a deploy upgrades it.")
    elif is_current and status.phase == "snapshot":
        yield Finding("busy", "Copying tables", "It is copying the rows that exist. The target is not complete yet.")
    elif is_current and status.phase != "streaming":
        yield Finding("unknown", "Not measured", "The last reading could not tell whether it keeps up.")
    if status.held_rows:
        first = status.held_rows[0]
        text = f"The target cannot hold {count(status.held_count, 'row')}, such as {first}" if first.key else str(first)
        yield Finding(*_ALERTS["held"], text)
    if status.drift is None:
        yield Finding(*_ALERTS["unreachable"], "The source could not be asked at the last reading.")
    elif spoiling := [drift.message for drift in status.drift if drift.spoils_target]:
        yield Finding(*_ALERTS["harmful_drift"], " ".join(spoiling))


def _of_data(overview: Overview) -> Iterator[Finding]:
    check, record = overview.check, overview.operation
    if overview.state.is_retired:
        return
    if check and check.verdict == "fail" and not check.mended:
        text = f"The last check found {count(check.differences, 'wrong row')}."
        text += " `--repair` or `flinkcdc backfill` puts the target right, and deletes the rows that the source lacks."
        yield Finding(*_ALERTS["check"], text if check.differences else "The last check failed.")
    elif overview.suspect_tables:
        text = f"No check has cleared the differences that were found in {_listed(overview.suspect_tables)}."
        yield Finding(*_ALERTS["check"], text)
    elif check and check.verdict == "inconclusive" and overview.state.wanted == "running":
        yield Finding("warning", "Check inconclusive", "The last check could not tell whether the target is right.")
    if overview.state.unfinished and not (record and record.is_open):
        text = (
            f"The target may be wrong for {_listed(overview.state.unfinished)}, until the watch DAG has put it right."
        )
        if overview.state.sweep_refusal:
            text = f"The target may be wrong for {_listed(overview.state.unfinished)}. {overview.state.sweep_refusal}"
        yield Finding("warning", "Tables unfinished", text)


def _since_rewritten(failure: Finding, overview: Overview) -> Finding:
    """Only a check can withdraw a check's failure."""
    check, record = overview.check, overview.operation
    if not (check and record and record.operation.kind in ("backfill", "resync") and not record.operation.failure):
        return failure
    if record.is_open or record.started_at < check.checked_at.timestamp():
        return failure
    text = f"A {record.operation.kind} has run since. Run `flinkcdc check --full` to see whether it put all right."
    return replace(failure, text=text)


def _healthy(overview: Overview) -> Finding:
    lag = overview.reading.status.lag_seconds if overview.reading else None
    if lag is None and overview.reading and overview.reading.after:
        return Finding(
            "healthy", "Healthy", f"The job runs after the {overview.reading.after}. Its lag was not measured."
        )
    if lag is None:
        return Finding("healthy", "Healthy", "The job is running. It reports no position to measure lag by.")
    return Finding("healthy", "Healthy", f"A change reaches the target in {span(lag, exact=True)}.")


def _listed(tables: Sequence[str]) -> str:
    more = f" and {len(tables) - 3} more" if len(tables) > 3 else ""
    return ", ".join(tables[:3]) + more
