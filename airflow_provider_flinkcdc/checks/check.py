"""Runs a check: chooses rows, settles those that differ, and gives the verdicts."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from airflow_provider_flinkcdc.checks import sample
from airflow_provider_flinkcdc.checks.bound import sample_size
from airflow_provider_flinkcdc.checks.keyless import KeylessCheck
from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.pairing import pairs
from airflow_provider_flinkcdc.checks.replica import await_replica
from airflow_provider_flinkcdc.checks.scan import Scan
from airflow_provider_flinkcdc.checks.settle import Settler
from airflow_provider_flinkcdc.checks.settled_rows import SettledRows
from airflow_provider_flinkcdc.checks.stream import Stream
from airflow_provider_flinkcdc.checks.tally import Tally
from airflow_provider_flinkcdc.checks.totals import Totalling
from airflow_provider_flinkcdc.checks.verdict import table_verdict, too_restless
from airflow_provider_flinkcdc.engines.registry import open_database, open_source
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.values import python_value
from airflow_provider_flinkcdc.ledger.journal import Suspects
from airflow_provider_flinkcdc.model.connections import Connections, DatabaseAddress
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, NotCaughtUp, TimedOut
from airflow_provider_flinkcdc.model.requests import Check
from airflow_provider_flinkcdc.model.verdicts import CheckResult, Key, TableVerdict, worst

MAX_SAMPLE = 250_000
KEYS_KEPT = 1000
NO_STREAM = "The pipeline was never deployed, so there was no stream to wait for; differences were read again."

Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class CheckOutcome:
    result: CheckResult
    confirmed: dict[str, list[Key]]
    """By mirrored table, the first keys that differ. Query checks have nothing to repair, and are left out."""
    suspects: dict[str, Suspects]
    """What the next check must look at again, for the tables that this one left out too."""


def run_check(
    pipeline: MirrorPipeline,
    request: Check,
    connections: Connections,
    *,
    stream: Stream | None,
    suspects: Mapping[str, Suspects],
    on_progress: Progress,
    ignored: Mapping[str, Sequence[str]] | None = None,
    local_copy: Database | None = None,
) -> CheckOutcome:
    """Never writes to either database. `on_progress` and `stream` are called on this thread only.

    `ignored` has, by table, the source's columns that the stream leaves out without being told to.
    `local_copy` stands in for a target that answers no SQL.
    """
    run = _Run(pipeline, request, stream, on_progress, local_copy.refresh if local_copy else lambda: None)
    with ExitStack() as sessions:

        def session(conn_id: str, opening: Callable[[DatabaseAddress], Database] = open_source) -> Database:
            database = sessions.enter_context(opening(connections.database(conn_id)))
            database.configure(*database.dialect.exact_session, *database.dialect.read_only_session)
            return database

        source = session(pipeline.source_conn_id)
        source.passwords = lambda conn_id: connections.password(conn_id)
        target = sessions.enter_context(local_copy) if local_copy else session(pipeline.target_conn_id, open_database)
        replica_id = pipeline.check_options.replica_conn_id
        replica = session(replica_id) if replica_id and request.full else None
        keep = max(KEYS_KEPT, pipeline.check_options.max_repair_rows)
        with source.cataloguing(), target.cataloguing():
            entries = [
                pair
                if isinstance(pair, TableVerdict)
                else Tally(pair, suspects.get(pair.name), keep=keep, show_values=request.show_values)
                if pair.source.key
                else KeylessCheck(pair)
                for pair in pairs(pipeline, request, source, target, run.pace, ignored or {})
            ]
        tallies = [entry for entry in entries if isinstance(entry, Tally)]
        keyless = [entry for entry in entries if isinstance(entry, KeylessCheck)]
        try:
            run.compare(tallies, source, replica)
            run.compare_keyless(keyless)
        except (NotCaughtUp, TimedOut) as error:
            run.interruption = str(error)
        except FlinkCdcError as error:
            if not any(tally.differences for tally in tallies):
                raise
            run.interruption = str(error)
    result = run.result(entries)
    declared = {table.name for table in pipeline.tables} | {check.name for check in pipeline.checks}
    remembered = {name: earlier for name, earlier in suspects.items() if name in declared}
    remembered |= {tally.pair.name: tally.suspects(saw_every_row=run.saw_every_row(tally)) for tally in tallies}
    return CheckOutcome(
        result=result,
        confirmed={t.pair.name: t.confirmed for t in tallies if t.confirmed and not t.pair.is_query},
        suspects={name: left for name, left in remembered.items() if left.keys or left.incomplete},
    )


class _Run:
    def __init__(
        self,
        pipeline: MirrorPipeline,
        request: Check,
        stream: Stream | None,
        on_progress: Progress,
        refresh: Callable[[], None],
    ) -> None:
        options = pipeline.check_options
        self.pace = Pace(request.timeout, request.max_rows_per_second or options.max_rows_per_second)
        self.interruption: str | None = None
        self._pipeline = pipeline
        self._request = request
        self._stream = stream
        self._on_progress = on_progress
        self._settler = Settler(stream, self.pace, request.max_lag, on_progress, refresh)
        self._confidence = request.confidence or options.confidence
        self._seed = secrets.randbelow(2**31) if request.seed is None else request.seed
        self._samples: dict[str, SettledRows] = {}
        size = (
            request.sample
            or (None if request.tolerance else options.sample)
            or sample_size(request.tolerance or options.tolerance, self._confidence)
        )
        if size > MAX_SAMPLE and not request.full:
            raise DeclarationError(
                f"That takes a sample of over {MAX_SAMPLE:,} rows a table, which is the limit. Run a full check."
            )
        self._size = int(min(size, MAX_SAMPLE))

    def compare(self, tallies: Sequence[Tally], source: Database, replica: Database | None) -> None:
        if not tallies:
            return
        for tally in tallies:
            # A row that failed earlier may lie where no lookup by its key finds it.
            if not (self._request.full or tally.has_unnamed_suspects or tally.uncleared):
                sample.read_in_part(tally.pair, self._size)
        self._catch_up()
        trusted = replica is None or await_replica(source, replica, self.pace, self._request.max_lag)
        totals = {
            tally: Totalling(tally.pair, tally.pair.options.totals)
            for tally in tallies
            if tally.pair.options.totals and not self._request.full
        }
        if totals:
            self._catch_up()
        for tally in tallies:
            self._settler.ask(tally, [*tally.uncleared, *sample.faulty_keys(tally.pair)])
            if not self._request.full or not trusted or self._wants_rows(tally):
                self._sample(tally)
            if self._request.full:
                self._scan_all(tally, replica, trusted=trusted)
            elif tally in totals:
                self._follow_totals(tally, totals.pop(tally))
            self._settler.account_for_vanished(tally)
            tally.finished = True
        self._settler.settle()
        for tally in tallies:
            if tally.has_unnamed_suspects and not (tally.covered or tally.differences or self._request.full):
                self._clear_alarm(tally)
            tally.diagnosis.find_gap()
            tally.diagnosis.find_cascades()
            if self._wants_rows(tally):
                self._samples[tally.pair.name] = _settled_rows(tally)

    def compare_keyless(self, checks: Sequence[KeylessCheck]) -> None:
        for check in checks:
            self._catch_up()
            self._on_progress(check.pair.name, 0, None)
            check.compare(self._settler.catch_up)

    def _clear_alarm(self, tally: Tally) -> None:
        """No sample can speak for failed rows whose keys are not remembered."""
        tally.notes.append("Every row was compared, since an earlier check failed on rows that are not remembered.")
        tally.finished = False
        self._scan_all(tally, None, trusted=True)
        self._settler.account_for_vanished(tally)
        self._settler.settle()
        tally.finished = True

    def _catch_up(self) -> None:
        if self._stream:
            self._on_progress("waiting for the stream", 0, None)
        self._settler.catch_up()

    def _wants_rows(self, tally: Tally) -> bool:
        return bool(tally.pair.options.expectations)

    def _sample(self, tally: Tally) -> None:
        pair = tally.pair
        report = partial(self._on_progress, pair.name)
        report(0, None)
        drawn = sample.draw(pair, self._size, self._seed, report)
        tally.drawn, tally.trials = set(drawn.keys), drawn.trials
        self._settler.ask(tally, drawn.keys)
        if drawn.rows:
            tally.rows, tally.covered = drawn.rows, True
        elif not self._request.full or not self._wants_rows(tally):
            keys, description = sample.recent(pair)
            self._settler.ask(tally, keys)
            if description:
                tally.notes.append(f"Also compared, outside the estimate: {description}.")
        report(tally.looked_at, tally.looked_at)

    def _scan_all(self, tally: Tally, replica: Database | None, *, trusted: bool) -> None:
        rows = self._scan(tally, tally.pair.read_from(replica) if replica else tally.pair)
        if trusted:
            tally.rows, tally.covered = rows, True
        if replica:
            caveat = (
                ""
                if trusted
                else " It could not be shown to be current and may hide a difference, so a pass rests on a sample of"
                " the primary."
            )
            tally.notes.append(
                f"Every row was hashed on {replica.address.conn_id}; differences were confirmed on the primary.{caveat}"
            )

    def _follow_totals(self, tally: Tally, totalling: Totalling) -> None:
        unequal = totalling.unequal()
        tally.notes.append(totalling.note)
        if not tally.covered:
            tally.rows = totalling.rows
            if unequal:
                self._scan(tally, unequal)
                tally.covered = unequal is tally.pair

    def _scan(self, tally: Tally, pair: Pair) -> tuple[int, int]:
        scan = Scan(pair, partial(self._on_progress, pair.name))
        try:
            self._settler.sift(tally, scan.candidates())
        finally:
            tally.looked_at = max(tally.looked_at, scan.rows[0])
        return scan.rows[0], scan.rows[1]

    def saw_every_row(self, tally: Tally) -> bool:
        open_rows = self._settler.pending(tally) or tally.unfindable or too_restless(tally)
        return tally.covered and tally.finished and not open_rows and self._request.where is None

    def result(self, entries: Sequence[Tally | KeylessCheck | TableVerdict]) -> CheckResult:
        verdicts = tuple(map(self._verdict, entries))
        tallies = [entry for entry in entries if isinstance(entry, Tally)]
        declared = len(self._pipeline.tables) + len(self._pipeline.checks)
        result = CheckResult(
            pipeline=self._pipeline.name,
            verdict=worst([table.verdict for table in verdicts]),
            mode="full" if self._request.full else "sample",
            partial="rows" if self._request.where else "tables" if len(entries) < declared else None,
            seed=self._seed if not self._request.full or any(tally.drawn for tally in tallies) else None,
            basis=self._stream.basis if self._stream else NO_STREAM,
            tables=verdicts,
        )
        expectations = {t.pair.name: t.pair.options.expectations for t in tallies if t.pair.name in self._samples}
        if not expectations and not self._request.report_dir:
            return result
        from airflow_provider_flinkcdc.checks.expectations import validate

        self._on_progress("Great Expectations", 0, None)
        return validate(
            result,
            self._samples,
            expectations,
            report_dir=self._request.report_dir,
            show_values=self._request.show_values,
        )

    def _verdict(self, tally: Tally | KeylessCheck | TableVerdict) -> TableVerdict:
        if not isinstance(tally, Tally):
            return tally.verdict(self.interruption) if isinstance(tally, KeylessCheck) else tally
        if self._wants_rows(tally) and tally.pair.name not in self._samples:
            tally.finished = False
            tally.notes.append("Its expectations were not run.")
        pending = self._settler.pending(tally)
        return table_verdict(tally, confidence=self._confidence, pending=pending, interruption=self.interruption)


def _settled_rows(tally: Tally) -> SettledRows:
    side, columns = tally.pair.target, tally.pair.target_columns
    kinds = [side.dialect.kind(column) for column in columns.values()]
    what = ", ".join(map(side.dialect.cell, columns.values()))
    rows = side.lookup(what, sorted(tally.drawn - tally.unsettled_asked))
    return SettledRows(tuple(columns), [tuple(map(python_value, kinds, row)) for row in rows])
