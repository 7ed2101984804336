"""A fake cluster that runs by itself, on loopback, for any number of mirrors from MySQL to MySQL.

Each job has a thread, so a lock in the target holds it up as it would a real one.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pymysql

from sandbox.addresses import ClusterAddress
from tests.fake_flink.cluster import Cluster, Refusal
from tests.fake_flink.definition import MirrorDefinition
from tests.fake_flink.mirror_job import Stream, read_pieces, write_pieces
from tests.fake_flink.network import Endpoint, on_loopback
from tests.fake_flink.tables import Logs, Tables, connect
from tests.support.background import in_background

_TICK_SECONDS = 0.03
_LEAP_SECONDS = 2
# The clusters of a process share a disk and the sources' logs, so that a pipeline can move between them.
_FILES, _LOGS, _LOCK = {}, Logs(), threading.Lock()


class Worker:
    """One job's thread, and the work that it has been given."""

    def __init__(self, job):
        self._job_id, self._plan = job.id, job.definition.plan
        self._source, self._target = Tables(_LOGS), None
        self._thread = ThreadPoolExecutor(1)
        self._paced_at = time.monotonic()
        self.work = None

    def begin(self, job):
        self.work = self._thread.submit(self._run, job.progress, is_first=not job.report)

    def close(self):
        self._thread.submit(self._disconnect)
        self._thread.shutdown(wait=False)

    def _run(self, progress, *, is_first):
        """Gives the job's progress and its report. A backfill's progress is the rows that it has yet to write."""
        try:
            self._source.connection = self._source.connection or connect(self._plan.source)
            self._target = self._target or connect(self._plan.target)
            allowance = self._allowance()
            if self._plan.pieces is not None:
                rows = read_pieces(self._plan, self._source) if progress is None else progress
                write_pieces(self._plan, self._target, rows[:allowance])
                return rows[allowance:], None
            stream = Stream(self._job_id, self._plan, self._source, self._target)
            return stream.step(stream.begin(progress) if is_first else progress, allowance)
        except pymysql.MySQLError:
            self._disconnect()
            raise

    def _allowance(self):
        """How many rows may be copied now."""
        if not (rate := self._plan.rows_per_second):
            return sys.maxsize
        rows = int((time.monotonic() - self._paced_at) * rate)
        self._paced_at += rows / rate
        return rows

    def _disconnect(self):
        for connection in filter(None, (self._source.connection, self._target)):
            connection.close()
        self._source.connection = self._target = None


class RunningCluster(Cluster):
    """Its clock is the real one, but for a leap at each start of a job, which spares callers the wait for health."""

    def __init__(self):
        super().__init__(time.time())
        self.files = _FILES
        self._endpoint, self._workers, self._ahead = Endpoint(self), {}, 0

    def handle(self, method, path, body):
        with _LOCK:
            reply = self._endpoint(method, path, body)
            # The crash tests are the ones for stale statistics.
            self.statistics.clear()
            return reply

    def run(self, done):
        try:
            while not done.wait(_TICK_SECONDS):
                with _LOCK:
                    self._advance()
        finally:
            for worker in self._workers.values():
                worker.close()

    def dispose(self, path):
        trigger = super().dispose(path)
        if not trigger.failure and (folder := _on_disk(path)):
            folder.rmdir()
        return trigger

    def _advance(self):
        starting = [job for job in self.live_jobs() if not job.steady]
        self.tick(time.time() + self._ahead)
        if any(job.steady and not job.failures for job in starting):
            self._ahead += _LEAP_SECONDS
        for job_id in self._workers.keys() - {job.id for job in self.live_jobs()}:
            self._workers.pop(job_id).close()

    def _step(self, job):
        work = job.id in self._workers and self._workers[job.id].work
        if not work or work.done():
            super()._step(job)

    def _complete(self, trigger, *, was_steady):
        # Nothing is stored between the end of a job's work and the tick that takes its result.
        if trigger.job_id in self._workers and self._workers[trigger.job_id].work:
            return
        folder = trigger.directory and _on_disk(trigger.directory)
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            trigger.done_at, trigger.failure = self.now, f"java.io.IOException: {error}"
            return
        super()._complete(trigger, was_steady=was_steady)
        if folder and trigger.result:
            _on_disk(trigger.result.path).mkdir()

    def _run(self, job):
        if not isinstance(job.definition, MirrorDefinition):
            super()._run(job)
            return
        if job.id not in self._workers:
            self._workers[job.id] = Worker(job)
        worker = self._workers[job.id]
        if worker.work is None:
            worker.begin(job)
        if not wait([worker.work], _TICK_SECONDS).done:
            return
        work, worker.work = worker.work, None
        try:
            job.progress, job.report = work.result()
        except pymysql.MySQLError as error:
            self.fail(job, f"java.sql.SQLException: {error.args[-1]}")
        except Refusal as cause:
            self.fail(job, str(cause))
        else:
            if not (job.definition.is_batch and job.progress):
                super()._run(job)


def _on_disk(path):
    """A savepoint is an empty folder there, unless it is in the cluster's default directory, which is made up."""
    place = Path(unquote(urlsplit(path).path))
    return None if place.is_relative_to("/state") else place


@contextmanager
def running_cluster(log_dir):
    """Yields what the `flink_cluster` fixture does."""
    cluster = RunningCluster()
    with in_background(cluster.run), on_loopback(cluster.handle) as port:
        yield ClusterAddress(f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port}", log_dir)
