"""One pipeline with a fake cluster, a real ledger and real databases, in virtual time. It knows what must never be."""

import json
import pickle
import sqlite3
from contextlib import closing, contextmanager, nullcontext, suppress

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.model.connections import LEDGER_CONN_ID, DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.requests import Resync
from tests.crashes.boundaries import Killed, boundaries
from tests.crashes.faults import Caller
from tests.crashes.postgres_shop import PostgresShop
from tests.crashes.shop import DAMAGED_KEYS, Shop
from tests.fake_flink.cluster import Cluster, normal
from tests.fake_flink.network import IN_PROCESS, Endpoint
from tests.support.comparing import address

BAD_PARALLELISM = 3
TIMEOUT = 400
_FLINK_STATE = ("now", "files", "jobs", "triggers", "statistics", "used_ids", "jars")


def declared(tables=("items",), **settings):
    connections = {"flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}
    return MirrorPipeline(name="shop", tables=list(tables), **connections | {"parallelism": 1} | settings)


class Connections:
    def __init__(self, **databases):
        self.database = databases.__getitem__

    def cluster(self, _):
        return IN_PROCESS


class World:
    def __init__(self, source, target, ledger_file):
        self.engine = source.engine
        self.shop = (PostgresShop if source.engine == "postgres" else Shop)(source, target)
        self.shop.tasks.is_bad = lambda definition: definition.parallelism == BAD_PARALLELISM
        self.cluster = Cluster(1_800_000_000, self.shop.tasks)
        self.cluster.on_start, self.cluster.on_disposal = self._vet_start, self._vet_disposal
        self._endpoint = Endpoint(self.cluster)
        self._ledger_file = ledger_file
        self.ledger = ledger = DatabaseAddress(conn_id=LEDGER_CONN_ID, engine="sqlite", host=str(ledger_file))
        self._connections = Connections(
            flinkcdc_ledger=ledger, source=address(source, "source"), target=address(target, "target")
        )
        self.caller = None
        self._callers = 0
        self._writing = True
        self._trusted = set()
        """Jobs that an operation has left running, or has stopped with a savepoint."""
        self._resync_asked = False
        self.violations = []
        self.story = []
        with Control("shop", self._connections, "migration") as control:
            control.history()

    def pass_time(self, seconds):
        """Second by second at first, so that whatever is under way can end, and then in a leap."""
        steps = [1] * min(int(seconds), 4)
        for step in filter(None, [*steps, seconds - len(steps)]):
            if self._writing:
                self.shop.write()
            self.shop.tasks.before_tick(self.cluster)
            self.cluster.tick(self.cluster.now + step)
            self.shop.tasks.after_tick(self.cluster)
            self._trusted.update(job.id for job in self.cluster.jobs.values() if job.stopped)

    @contextmanager
    def control(self, caller=None):
        """The `Control` of a new process."""
        outer, self.caller = self.caller, caller or Caller()
        self._callers += 1
        try:
            with (
                nullcontext() if outer else boundaries(self, self._endpoint),
                Control("shop", self._connections, f"caller {self._callers}") as control,
            ):
                yield control
        finally:
            self.caller = outer

    def run(self, request, caller=None):
        """What the caller got: a report, an error, or None if it was killed."""
        self._resync_asked |= isinstance(request, Resync)
        self.story.append(f"> {type(request).__name__}")
        outcome = None
        with suppress(Killed), self.control(caller) as control:
            try:
                outcome = control.run(request, timeout=TIMEOUT, on_progress=self.story.append)
            except FlinkCdcError as error:
                outcome = error
        self.story.append(f"< {getattr(outcome, 'message', None) or repr(outcome)}")
        self._take_stock()
        return outcome

    def succeed(self, request):
        outcome = self.run(request)
        assert not isinstance(outcome, FlinkCdcError), outcome
        return outcome

    def abort(self):
        if operation_id := self.ledger_row()[0]:
            with self.control() as control:
                control.abort(operation_id, "It was killed")

    def fail_jobs(self, *, for_good=False):
        for job in self.cluster.live_jobs():
            if job.state == "RUNNING":
                self.cluster.fail(job, "java.io.IOException: Bad luck.", for_good=for_good)

    def history(self):
        with self.control() as control:
            return control.history()

    @property
    def stream(self):
        (job,) = self.cluster.live_jobs()
        return job

    @property
    def copied(self):
        """The columns of each table that the one live job copies."""
        return {table.target: [c.target for c in table.columns] for table in self.stream.definition.plan.tables}

    def assert_converged(self, *, stopped=False, damaged=False):
        """One job and equal tables, or no job and the state to resume from. Rows that were `damaged` may differ."""
        assert not self.violations
        is_open, state = self.ledger_row()
        assert not is_open
        assert state["wanted"] == ("stopped" if stopped else "running")
        assert [job.id for job in self.cluster.live_jobs()] == ([] if stopped else [state["job_id"]])
        if stopped and state.get("is_retired"):
            return
        if stopped:
            assert not state["revision"] or not self._fault_of_state(state["restore_point"]["path"])
            return
        self._writing = False
        try:
            with self.control() as control:
                control.wait(timeout=60)
        finally:
            self._writing = True
        ignored = f"WHERE id NOT IN {DAMAGED_KEYS}" if damaged else ""
        for table, columns in self.copied.items():
            query = f"SELECT {', '.join(columns)} FROM {table} {ignored}"
            source, target = set(self.shop.source.rows(query)), set(self.shop.target.rows(query))
            assert source == target, f"{table} lacks {source - target or '-'} and has {target - source or '-'}"

    def ledger_row(self):
        """The open operation's id, if any, and the pipeline's state."""
        with closing(sqlite3.connect(self._ledger_file)) as ledger:
            row = ledger.execute("SELECT operation_id, state FROM flinkcdc_pipelines").fetchone()
        return (row[0], json.loads(row[1])) if row else (None, {"wanted": "stopped", "revision": None})

    def phase(self):
        """Of the newest operation."""
        with closing(sqlite3.connect(self._ledger_file)) as ledger:
            (body,) = ledger.execute("SELECT body FROM flinkcdc_operations ORDER BY id DESC").fetchone()
        return json.loads(body)["phase"]["name"]

    def save(self):
        """All that outlives a process."""
        flink = {name: getattr(self.cluster, name) for name in _FLINK_STATE}
        own = self._trusted, self._resync_asked, self.violations, self.story
        mark = self.ledger_row()[1].get("log_mark")
        is_marked = bool(mark) and mark == self.shop.log_mark()
        return pickle.dumps((flink, own)), self._ledger_file.read_bytes(), self.shop.save(), is_marked

    def restore(self, saved):
        flink, own = pickle.loads(saved[0])
        vars(self.cluster).update(flink)
        self._trusted, self._resync_asked, self.violations, self.story = own
        self._ledger_file.write_bytes(saved[1])
        self.shop.restore(saved[2])
        if saved[3]:
            # A real slot cannot go back, so a mark that was level with it goes forward.
            with closing(sqlite3.connect(self._ledger_file, isolation_level=None)) as ledger:
                ledger.execute("PRAGMA synchronous = OFF")
                marking = "UPDATE flinkcdc_pipelines SET state = json_set(state, '$.log_mark', ?)"
                ledger.execute(marking, [self.shop.log_mark()])
        self._take_stock()

    def _take_stock(self):
        is_open, state = self.ledger_row()
        if not is_open and state["revision"]:
            if not state["job_ended"]:
                self._trusted.add(state["job_id"])
            self._resync_asked &= self.caller is not None

    def _vet_start(self, job, path):
        self.story.append(f"  Flink starts {job.definition.name} {job.id[:6]} from {path}")
        if self.caller.is_late:
            return
        if others := [other.id for other in self.cluster.live_jobs() if other is not job]:
            self.violations.append(f"{job.definition.name} {job.id} was started beside {others}")
        if job.definition.is_batch:
            return
        if path and (fault := self._fault_of_state(path)):
            self.violations.append(f"{job.id} was restored from {path}, {fault}")
        if not path and self._trusted and not self._may_start_afresh(job):
            self.violations.append(f"{job.id} was started without state")

    def _may_start_afresh(self, job):
        return self._resync_asked or self.ledger_row()[1]["is_retired"]

    def _fault_of_state(self, path):
        file = self.cluster.files.get(normal(path))
        if file is None:
            return "which does not exist"
        newer = [
            f.path for f in self.cluster.files.values() if f.job_id in self._trusted and f.taken_at > file.taken_at
        ]
        return f"which is older than {newer}" if newer else None

    def _vet_disposal(self, path):
        # Until a job has a checkpoint of its own, a failover reads its savepoint again.
        origins = [job.origin.path for job in self.cluster.live_jobs() if job.origin and not job.taken]
        if path in origins or not self._fault_of_state(path):
            self.violations.append(f"{path} was disposed of while it was needed")
