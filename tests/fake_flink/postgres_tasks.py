"""What a mirror's jobs do with a PostgreSQL source: they read its log through a real slot, and let go of it."""

from dataclasses import dataclass, replace

import psycopg
from psycopg import pq

from tests.fake_flink.cluster import Refusal
from tests.fake_flink.mirror_tasks import MirrorTasks


@dataclass(frozen=True)
class Slot:
    name: str
    confirmed: int
    """Its place in the log. The server starts there, whatever older place a reader asks for."""
    reader: str | None = None
    """The job that is connected."""


class PostgresTasks(MirrorTasks):
    """`source` is a psycopg connection, to a server that has no slots or publications but the pipeline's.

    The real slot is moved and held only in `show_slot`, since doing so at every tick would take most of the time.
    """

    def __init__(self, source, target):
        super().__init__(source, target)
        self.slot = None
        self.publications = {}
        """The tables of each."""
        self._shown = None
        self._hold = None

    def before_tick(self, cluster):
        """A reader outlives its job by a moment."""
        if self.slot and self.slot.reader:
            job = cluster.jobs.get(self.slot.reader)
            if not (job and job.state == "RUNNING"):
                self.slot = replace(self.slot, reader=None)

    def after_tick(self, cluster):
        """A job hears of a checkpoint, but not of a savepoint after which it runs on."""
        job = self.slot and cluster.jobs.get(self.slot.reader)
        if not (job and job.taken and (file := job.taken[-1]).taken_at == cluster.now and file.progress):
            return
        if job.stopped or not file.is_savepoint:
            self.slot = replace(self.slot, confirmed=max(self.slot.confirmed, file.progress.place))

    def follow(self, plan, place):
        changes, reached, position = super().follow(plan, max(place, self.slot.confirmed))
        published = self.publications[self.slot.name]
        return [(at, change) for at, change in changes if change.table in published], reached, position

    def show_slot(self):
        """Makes the real slot as the jobs have left it."""
        slot, shown = self.slot, self._shown
        if slot == shown:
            return
        self.let_go()
        if shown and (slot is None or slot.name != shown.name):
            self._source.execute("SELECT pg_drop_replication_slot(%s)", [shown.name])
            shown = None
        if slot and not shown:
            self._source.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [slot.name])
        elif slot and slot.confirmed != shown.confirmed:
            # These give it somewhere to go, and spare the next move from decoding the same WAL again.
            self._source.execute("SELECT pg_log_standby_snapshot(), pg_logical_emit_message(true, '', '')")
            self._source.execute("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", [slot.name])
        if slot and slot.reader:
            self._take_hold(slot.name)
        self._shown = slot

    def read_slot(self):
        """After somebody else has created or dropped it."""
        names = self._source.execute("SELECT slot_name::text FROM pg_replication_slots").fetchall()
        assert len(names) <= 1, f"The pipeline has several slots: {names}"
        if not (names and self.slot):
            self.slot = self._shown = Slot(names[0][0], len(self.log)) if names else None

    def read_publications(self):
        tables = "SELECT tablename::text FROM pg_publication_tables t WHERE t.pubname = p.pubname ORDER BY 1"
        query = f"SELECT pubname::text, ARRAY({tables}) FROM pg_publication p"
        self.publications = dict(self._source.execute(query).fetchall())

    def let_go(self):
        if self._hold:
            self._source.execute("SELECT pg_terminate_backend(%s)", [self._hold.backend_pid])
            self._hold.finish()
            while self._source.execute("SELECT FROM pg_replication_slots WHERE active").rowcount:
                pass
        self._hold = None

    def _take_hold(self, name):
        info = self._source.info
        login = psycopg.conninfo.make_conninfo(info.dsn, password=info.password, replication="database")
        self._hold = pq.PGconn.connect(login.encode())
        options = f"proto_version '1', publication_names '{name}'"
        started = self._hold.exec_(f"START_REPLICATION SLOT {name} LOGICAL FFFF/0 ({options})".encode())
        assert started.status == pq.ExecStatus.COPY_BOTH, started.error_message

    def _stream(self, job):
        name = job.definition.plan.source.log["slot"]
        if not (self.slot and self.slot.name == name):
            raise Refusal(f'org.postgresql.util.PSQLException: ERROR: replication slot "{name}" does not exist')
        if self.slot.reader not in (None, job.id):
            raise Refusal(f'org.postgresql.util.PSQLException: ERROR: replication slot "{name}" is active')
        if name not in self.publications:
            raise Refusal(f'org.postgresql.util.PSQLException: ERROR: publication "{name}" does not exist')
        self.slot = replace(self.slot, reader=job.id)
        return super()._stream(job)

    def _position(self):
        # The log then moves on, so that it always takes a tick to catch up, and an operation's course never varies.
        return self._read("SELECT (pg_current_wal_insert_lsn() - '0/0')::text, pg_logical_emit_message(true, '', '')")[
            0
        ][0]

    def _comparable(self, position):
        return int(position)

    def _read(self, query):
        try:
            return self._source.execute(query).fetchall()
        except psycopg.ProgrammingError as error:
            raise Refusal(f"org.postgresql.util.PSQLException: {error}") from None
