"""A mirror's jobs, a step at each tick. The source and the target are real; the log is a list that the test keeps."""

from bisect import bisect_right

import pymysql

from airflow_provider_flinkcdc.engines.mysql.positions import Place
from tests.fake_flink.cluster import Refusal
from tests.fake_flink.mirror_job import Source, Stream, binlog_position, read_pieces, write_pieces


class MirrorTasks(Source):
    """`source` and `target` are pymysql connections."""

    chunk_rows = 10
    """How many a first copy writes at each tick."""

    def __init__(self, source, target):
        self._source, self._target = source, target
        self.log = []
        """Pairs of the server's own position and a change. A place in it is a number of entries."""
        self.is_bad = lambda definition: False
        """A bad job reads the log, writes nothing, and fails at its second tick, when it may have a checkpoint."""

    def record(self, changes):
        """Just after their commit."""
        position = self._comparable(self._position())
        self.log += [(position, change) for change in changes]

    def run(self, job):
        """Whether the job is done."""
        try:
            return self._backfill(job) if job.definition.is_batch else self._stream(job)
        except (pymysql.OperationalError, pymysql.ProgrammingError) as error:
            raise Refusal(f"java.sql.SQLException: {error.args[-1]}") from None

    def before_tick(self, cluster):
        """The binary log is kept whatever its readers do."""

    def after_tick(self, cluster):
        pass

    def place_of_start(self, plan):
        return bisect_right(self.log, self._comparable(plan.start), key=lambda entry: entry[0])

    def follow(self, plan, place):
        changes = [(at, change) for at, (_, change) in enumerate(self.log[place:], place + 1)]
        return changes, len(self.log), self._position()

    def rows(self, table):
        return self.select(table, None)

    def select(self, table, condition):
        names = [column.name for column in table.columns]
        rows = self._read(f"SELECT {', '.join(names)} FROM {table.relation} WHERE {condition or 'TRUE'}")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _backfill(self, job):
        # Rows are written a tick after they were read, so a stream beside this job would be overwritten.
        if job.progress is None:
            job.progress = read_pieces(job.definition.plan, self)
            return False
        write_pieces(job.definition.plan, self._target, job.progress)
        return True

    def _stream(self, job):
        stream, is_bad = Stream(job.id, job.definition.plan, self, self._target), self.is_bad(job.definition)
        progress = job.progress if job.report else stream.begin(job.progress)
        job.progress, job.report = stream.step(progress, self.chunk_rows, writes=not is_bad)
        if is_bad and job.ticks_run > 1:
            raise Refusal("java.lang.ClassCastException: This revision is bad.")
        return False

    def _position(self):
        return binlog_position(self._source)

    def _comparable(self, position):
        return Place.of(position).in_files

    def _read(self, query):
        with self._source.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()
