"""What `java/` does with a plan, in steps. The target is a real MySQL database; the log is made up by a `Source`."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass

from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, JobReport
from airflow_provider_flinkcdc.model.results import HeldRow, TableCopy
from airflow_provider_flinkcdc.model.value import Value
from tests.fake_flink.cluster import Refusal
from tests.fake_flink.writing import literal, transaction, write


@dataclass(frozen=True)
class Change:
    """The rows of a table that went, and those that came. An updated row may be among both."""

    table: str
    gone: list[dict]
    come: list[dict]


class Source(ABC):
    """A place in its log is a number, which only grows."""

    @abstractmethod
    def place_of_start(self, plan):
        """That of `plan.start`."""

    @abstractmethod
    def follow(self, plan, place):
        """The changes after it, each with its own place; then the place reached, and that as the server spells it."""

    @abstractmethod
    def rows(self, table):
        """As of the place that was last reached."""

    @abstractmethod
    def select(self, table, condition):
        """A backfill's rows."""


class TableProgress(Value):
    since: int
    added_by: str
    copied: bool = False
    through: str = ""
    rows: int = 0
    held: tuple[tuple[str, HeldRow], ...] = ()


class Progress(Value):
    """A stream's state. The target holds it too, in one row."""

    origin: str
    lineage: str = ""
    place: int
    writes: int = 0
    tables: dict[str, TableProgress]


class Stream:
    def __init__(self, job_id, plan, source, target):
        self._job_id, self._plan, self._source, self._target = job_id, plan, source, target
        self._tables = {table.name: table for table in plan.tables}
        self._own_row = f"pipeline = {literal(plan.name)}"

    def begin(self, state):
        """Takes the pipeline over in the target, and gives what the run goes on from. `state` is Flink's."""
        start = self._source.place_of_start(self._plan)
        progress = state = state or Progress(origin=self._job_id, place=start, tables={})
        lineage = f"{state.origin} {self._digest()}"
        with transaction(self._target) as cursor:
            cursor.execute(f"SELECT progress FROM {POSITION_TABLE} WHERE {self._own_row} FOR UPDATE")
            for recorded in (Progress.model_validate_json(text) for (text,) in cursor):
                if recorded.lineage in (lineage, state.lineage):
                    is_level = state.lineage and state.writes == recorded.writes
                    progress = recorded.but(place=max(state.place, recorded.place)) if is_level else recorded
            known = {
                name: table
                for name, table in progress.tables.items()
                if name not in self._plan.added or table.added_by == self._job_id
            }
            tables = {name: known.get(name, TableProgress(since=start, added_by=self._job_id)) for name in self._tables}
            progress = progress.but(lineage=lineage, tables=tables)
            row = self._plan.name, self._job_id, progress.model_dump_json()
            cursor.execute(
                f"REPLACE INTO {POSITION_TABLE} (pipeline, subject, run, progress) VALUES (%s, '', %s, %s)", row
            )
        return progress

    def step(self, progress, allowance, *, writes=True):
        """Applies the log to its end, and copies at most `allowance` rows. Gives the new progress and the report."""
        changes, place, position = self._source.follow(self._plan, progress.place)
        tables, latest = dict(progress.tables), defaultdict(dict)
        for at, change in changes:
            if change.table in tables and at > tables[change.table].since:
                for rows, stays in ((change.gone, False), (change.come, True)):
                    latest[change.table] |= {_key(self._tables[change.table], row): (row, stays) for row in rows}
        for name, table in tables.items():
            copies = allowance and not table.copied
            if not (copies or table.held):
                continue
            rows = {_key(self._tables[name], row): row for row in self._source.rows(self._tables[name])}
            left = sorted(key for key in rows if key > table.through) if copies else []
            chunk = left[:allowance]
            latest[name] |= {key: (rows[key], True) for key in (*chunk, *dict(table.held)) if key in rows}
            if copies:
                through = max(chunk, default=table.through)
                tables[name] = table.but(copied=chunk == left, through=through, rows=table.rows + len(chunk))
                allowance -= len(chunk)
        progress = progress.but(place=place, tables=tables)
        if writes and latest:
            progress = self._commit(progress, latest)
        return progress, self._report(progress, position)

    def _commit(self, progress, latest):
        tables = dict(progress.tables)
        with transaction(self._target) as cursor:
            for name, changes in latest.items():
                still_held = {key: row for key, row in tables[name].held if key not in changes}
                held = still_held | write(cursor, self._plan, self._tables[name], changes)
                tables[name] = tables[name].but(held=tuple(held.items()))
            progress = progress.but(tables=tables, writes=progress.writes + 1)
            own = f"{self._own_row} AND run = '{self._job_id}'"
            if not cursor.execute(
                f"UPDATE {POSITION_TABLE} SET progress = {literal(progress.model_dump_json())} WHERE {own}"
            ):
                raise Refusal(
                    f"java.sql.SQLException: Another job of this pipeline's name has taken its rows in {POSITION_TABLE}"
                    " over, or they were deleted."
                )
        return progress

    def _report(self, progress, position):
        copies = [
            TableCopy(table=name, rows=table.rows, rows_expected=self._tables[name].rows_expected)
            for name, table in progress.tables.items()
            if not table.copied
        ]
        held = [row for table in progress.tables.values() for _, row in table.held[:20]]
        count = sum(len(table.held) for table in progress.tables.values())
        return JobReport(version=1, position=position, copies=copies, held=held, held_count=count)

    def _digest(self):
        written = [
            (table.name, table.target, [(c.name, c.target, c.hashed, c.mask) for c in table.columns])
            for table in self._plan.tables
        ]
        return hashlib.sha256(json.dumps([written, self._plan.hash_key_fingerprint]).encode()).hexdigest()


def read_pieces(plan, source):
    """All that a backfill will write, as pairs of a table's name and a row."""
    tables = {table.name: table for table in plan.tables}
    return [(piece.table, row) for piece in plan.pieces for row in source.select(tables[piece.table], piece.condition)]


def write_pieces(plan, target, rows):
    with transaction(target) as cursor:
        for table in plan.tables:
            changes = {_key(table, row): (row, True) for name, row in rows if name == table.name}
            for row in write(cursor, plan, table, changes).values():
                raise Refusal(f"java.lang.IllegalStateException: The target cannot hold a row of {row}")


def binlog_position(connection):
    with connection.cursor() as cursor:
        cursor.execute("SHOW MASTER STATUS")
        return "{}:{}".format(*cursor.fetchone())


def _key(table, row):
    """A copy goes in the order of these texts."""
    return " ".join(repr(row[key.column]) for key in table.key)
