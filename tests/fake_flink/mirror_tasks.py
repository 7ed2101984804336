"""What a mirror's jobs do to rows. The source and the target are real; the binary log is a list that the test keeps."""

import re
from dataclasses import dataclass, replace

import pymysql

from tests.fake_flink.cluster import Refusal


@dataclass(frozen=True)
class Change:
    table: str
    kind: str
    """`+I`, `+U` or `-D`."""
    row: dict


@dataclass(frozen=True)
class Progress:
    """The state of a mirror's one source."""

    position: int
    loaded: frozenset[str] = frozenset()
    flowing: frozenset[str] = frozenset()
    """The tables whose log is being read. They go on while tables that were added later load."""
    replay_from: int | None = None
    """Where the log stood when a snapshot began. It is read again from there once the snapshot ends."""


class MirrorTasks:
    """`source` and `target` are pymysql connections that take several statements at once."""

    def __init__(self, source, target):
        self._source, self._target = source, target
        self.log = []
        self.is_bad = lambda definition: False
        """A bad job reads the log, writes nothing, and fails at its second tick, when it may have a checkpoint."""

    def run(self, job):
        """Whether the job is done."""
        try:
            return self._copy(job) if job.definition.is_batch else self._stream(job)
        except (pymysql.OperationalError, pymysql.ProgrammingError) as error:
            raise Refusal(f"java.sql.SQLException: {error.args[-1]}") from None

    def before_tick(self, cluster):
        """The binary log is kept whatever its readers do."""

    def after_tick(self, cluster):
        pass

    def _copy(self, job):
        # Rows are written a tick after they were read, so a stream beside this job would be overwritten.
        if job.progress is not None:
            execute(self._target, job.progress)
            return True
        job.progress = [
            _upsert(insert.sink, row)
            for insert in job.definition.inserts
            for reader in insert.readers
            for row in self._read(reader.options["table-name"], reader.columns)
        ]
        return False

    def _stream(self, job):
        routes = [
            (re.search("`(?:table |flinkcdc table)` = '(.*?)'", insert.query)[1], insert)
            for insert in job.definition.inserts
        ]
        tables = {table for table, _ in routes}
        progress = job.progress or Progress(len(self.log))
        progress = replace(progress, loaded=progress.loaded & tables, flowing=progress.flowing & tables)
        writes = []
        if unloaded := tables - progress.loaded:
            table = min(unloaded)
            for name, insert in routes:
                if name == table and _passes(insert, "+I"):
                    writes += [_upsert(insert.sink, row) for row in self._read(table, insert.sink.columns)]
            began = progress.position if progress.replay_from is None else progress.replay_from
            changes = [change for change in self.log[progress.position :] if change.table in progress.flowing]
            job.progress = Progress(len(self.log), progress.loaded | {table}, progress.flowing, began)
        else:
            changes = self._changes(job, progress.position if progress.replay_from is None else progress.replay_from)
            job.progress = Progress(len(self.log), progress.loaded, progress.loaded)
        for change in changes:
            for name, insert in routes:
                if name == change.table and _passes(insert, change.kind):
                    values = [change.row.get(column) for column in insert.sink.columns]
                    writes.append((_delete if change.kind == "-D" else _upsert)(insert.sink, values))
        if not self.is_bad(job.definition):
            execute(self._target, writes)
        elif job.ticks_run > 1:
            raise Refusal("java.lang.ClassCastException: This revision is bad.")
        return False

    def _changes(self, job, start):
        return self.log[start:]

    def _read(self, table, columns):
        with self._source.cursor() as cursor:
            cursor.execute(f"SELECT {_listed(columns)} FROM `{re.sub(r'SLEEP[(].*?[)]', '0', table)}`")
            return cursor.fetchall()


def _passes(insert, kind):
    return not re.search(f"`(kind |flinkcdc metadata)` <> '{re.escape(kind)}'", insert.query)


def _upsert(sink, values):
    updates = ", ".join(f"`{column}` = VALUES(`{column}`)" for column in sink.columns)
    into = f"`{sink.options['table-name']}` ({_listed(sink.columns)})"
    return f"INSERT INTO {into} VALUES ({', '.join(map(literal, values))}) ON DUPLICATE KEY UPDATE {updates}"


def _delete(sink, values):
    key = [literal(values[sink.columns.index(column)]) for column in sink.key]
    return f"DELETE FROM `{sink.options['table-name']}` WHERE ({_listed(sink.key)}) = ({', '.join(key)})"


def literal(value):
    return pymysql.converters.escape_item(value, "utf8mb4")


def _listed(columns):
    return ", ".join(f"`{column}`" for column in columns)


def execute(connection, statements):
    if statements:
        with connection.cursor() as cursor:
            try:
                cursor.execute(";".join(["BEGIN", *statements, "COMMIT"]))
                while cursor.nextset():
                    pass
            except pymysql.MySQLError:
                connection.rollback()
                raise
