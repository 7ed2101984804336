"""What `java/` does with a plan, in steps. The target is a real MySQL database; the log is made up by a `Source`."""

import hashlib
import hmac
import json
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass

import pymysql

from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, JobReport
from airflow_provider_flinkcdc.model.results import TableCopy
from airflow_provider_flinkcdc.model.value import Value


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
    copied: bool = False
    through: str = ""
    rows: int = 0


class Progress(Value):
    """A stream's state. The target holds it too."""

    origin: str
    lineage: str = ""
    place: int
    tables: dict[str, TableProgress]


class Stream:
    def __init__(self, job_id, plan, source, target):
        self._job_id, self._plan, self._source, self._target = job_id, plan, source, target

    def begin(self, state):
        """The progress that a run goes on from, given what Flink restored."""
        start = self._source.place_of_start(self._plan)
        state = state or Progress(origin=self._job_id, place=start, tables={})
        lineage, stored = self._lineage(state.origin), self._stored()
        progress = stored if stored and stored.lineage in (lineage, state.lineage) else state
        tables = {
            table.name: progress.tables.get(table.name, TableProgress(since=start)) for table in self._plan.tables
        }
        return progress.but(lineage=lineage, tables=tables)

    def step(self, progress, allowance, *, writes=True):
        """Applies the log to its end, and copies at most `allowance` rows. Gives the new progress and the report."""
        changes, place, position = self._source.follow(self._plan, progress.place)
        plans, tables, statements = {table.name: table for table in self._plan.tables}, dict(progress.tables), []
        for at, change in changes:
            if change.table in plans and at > tables[change.table].since:
                statements += _writes(self._plan, plans[change.table], change.gone, change.come)
        for name, table in tables.items():
            if not table.copied and allowance:
                rows = {_order(plans[name], row): row for row in self._source.rows(plans[name])}
                left = [(order, rows[order]) for order in sorted(rows) if order > table.through]
                chunk = left[: min(allowance, len(left))]
                statements += _writes(self._plan, plans[name], [], [row for _, row in chunk])
                through = chunk[-1][0] if chunk else table.through
                tables[name] = table.but(copied=len(chunk) == len(left), through=through, rows=table.rows + len(chunk))
                allowance -= len(chunk)
        reached = progress.but(place=place, tables=tables)
        if writes and (statements or tables != progress.tables):
            commit(self._target, [*statements, self._record(reached)])
        copies = [
            TableCopy(table=name, rows=table.rows, rows_expected=plans[name].rows_expected)
            for name, table in tables.items()
            if not table.copied
        ]
        return reached, JobReport(version=1, position=position, copies=copies)

    def _lineage(self, origin):
        written = [
            (t.name, t.target, [(c.name, c.target, c.hashed, c.mask) for c in t.columns]) for t in self._plan.tables
        ]
        return hashlib.sha256(json.dumps([origin, written]).encode()).hexdigest()

    def _stored(self):
        with self._target.cursor() as cursor:
            cursor.execute(f"SELECT progress FROM {POSITION_TABLE} WHERE pipeline = {literal(self._plan.name)}")
            return next((Progress.model_validate_json(text) for (text,) in cursor), None)

    def _record(self, progress):
        row = _tuples([(self._plan.name, "", self._job_id, progress.model_dump_json())])
        into = f"{POSITION_TABLE} (pipeline, subject, run, progress)"
        return f"INSERT INTO {into} VALUES {row} ON DUPLICATE KEY UPDATE run = VALUES(run), progress = VALUES(progress)"


def read_pieces(plan, source):
    """All that a backfill will write, as pairs of a table's name and a row."""
    tables = {table.name: table for table in plan.tables}
    return [(piece.table, row) for piece in plan.pieces for row in source.select(tables[piece.table], piece.condition)]


def write_pieces(plan, target, rows):
    by_table = defaultdict(list)
    for name, row in rows:
        by_table[name].append(row)
    commit(target, [sql for table in plan.tables for sql in _writes(plan, table, [], by_table[table.name])])


def _order(table, row):
    """Any order will do for a copy, as long as it is the same in every run."""
    return repr([row[key.column] for key in table.key])


def _writes(plan, table, gone, come):
    origin = {table.origin_column: table.name} if table.origin_column else {}
    keyed = {key.column for key in table.key}
    key = [*origin, *(column.target for column in table.columns if column.name in keyed)]
    gone, come = (
        [origin | {c.target: _written(plan, c, row.get(c.name)) for c in table.columns} for row in rows]
        for rows in (gone, come)
    )
    name = quoted(table.target)
    if deleted := {tuple(map(row.get, key)) for row in gone} - {tuple(map(row.get, key)) for row in come}:
        yield f"DELETE FROM {name} WHERE ({', '.join(map(quoted, key))}) IN ({_tuples(deleted)})"
    if come:
        columns, values = [*map(quoted, come[0])], _tuples(row.values() for row in come)
        updates = ", ".join(f"{column} = VALUES({column})" for column in columns)
        yield f"INSERT INTO {name} ({', '.join(columns)}) VALUES {values} ON DUPLICATE KEY UPDATE {updates}"


def _written(plan, column, value):
    if value is None or not (column.hashed or column.mask is not None):
        return value
    if not column.hashed:
        return column.mask
    text = value if isinstance(value, bytes) else str(value).encode()
    return (hmac.new(plan.hash_key.encode(), text, "sha256") if plan.hash_key else hashlib.sha256(text)).hexdigest()


def _tuples(rows):
    return ", ".join(f"({', '.join(map(literal, row))})" for row in rows)


def literal(value):
    return f"X'{value.hex()}'" if isinstance(value, bytes) else pymysql.converters.escape_item(value, "utf8mb4")


def quoted(name):
    return f"`{name.replace('`', '``')}`"


def commit(connection, statements):
    """In one transaction. The connection must take several statements at once."""
    if statements:
        with connection.cursor() as cursor:
            try:
                cursor.execute(";".join(["BEGIN", *statements, "COMMIT"]))
                while cursor.nextset():
                    pass
            except pymysql.MySQLError:
                if connection.open:
                    connection.rollback()
                raise


def binlog_position(connection):
    with connection.cursor() as cursor:
        cursor.execute("SHOW MASTER STATUS")
        return "{}:{}".format(*cursor.fetchone())
