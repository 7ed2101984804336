"""One pipeline's durable record."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

from sqlalchemy import Connection, Row, column, func, insert, select, table, update
from sqlalchemy.exc import IntegrityError

from airflow_provider_flinkcdc.ledger.neighbours import Neighbour, read_neighbours
from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord, Revision
from airflow_provider_flinkcdc.ledger.schema import VERSION_TABLE
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import operations, pipelines, restore_points, revisions
from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, LeaseLost, Refused, Unreachable
from airflow_provider_flinkcdc.model.results import RestorePoint

LEASE_SECONDS = 10

# Each pipeline draws a block of MySQL server ids at random, so that those of other ledgers are avoided too. The range
# starts above the ids that people give to replicas by hand, and ends where the connector's signed int does.
_SERVER_ID_BLOCKS = range(2**24, 2**31 - MAX_PARALLELISM, MAX_PARALLELISM)


class Ledger:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.name = name
        self._mine = pipelines.c.name == name
        self._revisions: dict[int, Revision] = {}

    def read(self) -> PipelineRecord:
        query = (
            select(pipelines, operations, self._store.now.label("now"))
            .select_from(pipelines.outerjoin(operations, operations.c.id == pipelines.c.operation_id))
            .where(self._mine)
        )
        with self._store.transaction() as connection:
            row = connection.execute(query).first()
            if row is None:
                now = connection.execute(select(self._store.now)).scalar_one()
                return PipelineRecord(self.name, PipelineState(), 0, _SERVER_ID_BLOCKS[0], False, None, float(now))
        state = PipelineState.model_validate_json(row.state)
        return PipelineRecord(
            name=self.name,
            state=state,
            version=row.version,
            first_server_id=row.first_server_id,
            loaded=0 < state.load == row.loaded,
            open_operation=operation_record(row) if row.id else None,
            now=float(row.now),
        )

    def enrol(self) -> None:
        """Gives the pipeline its row and its server ids, unless it has them."""
        for _ in range(10):
            # The loser of a race finds the row; a clash of ids draws again.
            with suppress(IntegrityError), self._store.transaction() as connection:
                if not connection.scalar(select(pipelines.c.name).where(self._mine)):
                    row = {"name": self.name, "version": 0, "loaded": 0, "lease_until": 0}
                    ids = {"first_server_id": secrets.choice(_SERVER_ID_BLOCKS)}
                    connection.execute(insert(pipelines).values(state=PipelineState().model_dump_json(), **row, **ids))
                return
        raise Unreachable(f"{self.name}: the ledger would not take the pipeline's row.")

    def revision(self, number: int) -> Revision:
        if number not in self._revisions:
            query = select(revisions.c.body).where(revisions.c.pipeline == self.name, revisions.c.number == number)
            with self._store.transaction() as connection:
                self._revisions[number] = Revision.model_validate_json(connection.execute(query).scalar_one())
        return self._revisions[number]

    def next_revision_number(self) -> int:
        query = select(func.max(revisions.c.number)).where(revisions.c.pipeline == self.name)
        with self._store.transaction() as connection:
            return (connection.scalar(query) or 0) + 1

    def revisions(self) -> list[Revision]:
        """Oldest first, those that never ran too."""
        return [*map(self.revision, range(1, self.next_revision_number()))]

    def neighbours(self) -> list[Neighbour]:
        with self._store.transaction() as connection:
            return read_neighbours(connection, self.name)

    def other_owner(self, job_id: str) -> str | None:
        """Another pipeline that runs this job, or has."""
        query = select(pipelines.c.name).where(~self._mine, pipelines.c.state.contains(job_id, autoescape=True))
        with self._store.transaction() as connection:
            owner: str | None = connection.scalar(query.limit(1))
        return owner

    def operation(self, operation_id: int) -> OperationRecord:
        query = select(operations).where(operations.c.id == operation_id, operations.c.pipeline == self.name)
        with self._store.transaction() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise Refused(f"{self.name}: the ledger has no operation {operation_id}.")
        return operation_record(row)

    def open_operation(
        self,
        seen: PipelineRecord,
        state: PipelineState,
        operation: Operation,
        revision: Revision | None = None,
        fits_among: Callable[[list[Neighbour]], bool] | None = None,
    ) -> int | None:
        """The new operation's id; None if the pipeline has changed since it was `seen`, or no longer `fits_among`."""
        now = self._store.now
        unchanged = (pipelines.c.version == seen.version) & pipelines.c.operation_id.is_(None)
        with self._store.transaction() as connection:
            if fits_among:
                # The ledger's one row for all pipelines, so that two which want one table take turns.
                version = table(VERSION_TABLE, column("version_num"))
                connection.execute(update(version).values(version_num=version.c.version_num))
                if not fits_among(read_neighbours(connection, self.name)):
                    return None
            claim = update(pipelines).where(self._mine, unchanged)
            if not connection.execute(claim.values(version=seen.version + 1, state=state.model_dump_json())).rowcount:
                return None
            if revision:
                self._add(connection, revision)
            row = {"pipeline": self.name, "body": operation.model_dump_json()}
            inserted: Any = connection.execute(insert(operations).values(**row, started_at=now, touched_at=now))
            operation_id: int = inserted.inserted_primary_key[0]
            connection.execute(update(pipelines).where(self._mine).values(operation_id=operation_id))
        return operation_id

    def take_in(self, seen: PipelineRecord, revision: Revision) -> bool:
        """Makes it the deployed one, as the job has become. False if the pipeline has changed since it was `seen`."""
        state = seen.state.succeeded_by(revision.number)
        state = state.with_exposures(each.but(revision=revision.number) for each in seen.state.due_exposures)
        unchanged = (pipelines.c.version == seen.version) & pipelines.c.operation_id.is_(None)
        with self._store.transaction() as connection:
            claim = update(pipelines).where(self._mine, unchanged)
            if not connection.execute(claim.values(version=seen.version + 1, state=state.model_dump_json())).rowcount:
                return False
            self._add(connection, revision)
        return True

    def _add(self, connection: Connection, revision: Revision) -> None:
        row = {"pipeline": self.name, "number": revision.number, "body": revision.model_dump_json()}
        connection.execute(insert(revisions).values(**row, created_at=self._store.now))

    def ask_to_abort(self, operation_id: int, reason: str) -> None:
        first = operations.c.abort_reason.is_(None) & operations.c.finished_at.is_(None)
        with self._store.transaction() as connection:
            connection.execute(
                update(operations).where(operations.c.id == operation_id, first).values(abort_reason=reason)
            )

    def mark_loaded(self, load: int) -> None:
        with self._store.transaction() as connection:
            connection.execute(update(pipelines).where(self._mine, pipelines.c.loaded < load).values(loaded=load))

    @contextmanager
    def lease(self, operation_id: int) -> Iterator[Lease | None]:
        """The right to take one step of an open operation; None while another process has it."""
        lease = Lease(self._store, self.name, operation_id)
        if not lease.take():
            yield None
            return
        done = Event()
        renewer = Thread(target=lease.renew_until, args=[done], daemon=True)
        renewer.start()
        try:
            yield lease
        finally:
            done.set()
            renewer.join()
            with suppress(FlinkCdcError):
                lease.release()


class Lease:
    """Every write is conditional on the token, so a holder that stalls and wakes up late can record nothing."""

    def __init__(self, store: Store, name: str, operation_id: int) -> None:
        self._store = store
        self._name = name
        self._operation_id = operation_id
        self._token = secrets.token_hex(16)
        self._held = (pipelines.c.name == name) & (pipelines.c.lease_token == self._token)
        self._operation = update(operations).where(operations.c.id == operation_id)

    def take(self) -> bool:
        now = self._store.now
        free = (pipelines.c.operation_id == self._operation_id) & (pipelines.c.lease_until < now)
        claim = update(pipelines).where(pipelines.c.name == self._name, free)
        with self._store.transaction() as connection:
            if not connection.execute(claim.values(lease_token=self._token, lease_until=now + LEASE_SECONDS)).rowcount:
                return False
            connection.execute(self._operation.values(touched_at=now))
        return True

    def renew_until(self, done: Event) -> None:
        while not done.wait(LEASE_SECONDS / 5):
            with suppress(FlinkCdcError), self._store.transaction() as connection:
                self._extend(connection)
                connection.execute(self._operation.values(touched_at=self._store.now))

    def confirm(self) -> None:
        """Raises `LeaseLost` if another process has taken over."""
        with self._store.transaction() as connection:
            self._extend(connection)

    def save(self, state: PipelineState, operation: Operation, new_point: RestorePoint | None = None) -> None:
        now, done = self._store.now, operation.is_done
        with self._store.transaction() as connection:
            self._extend(
                connection,
                state=state.model_dump_json(),
                version=pipelines.c.version + 1,
                operation_id=None if done else self._operation_id,
            )
            body = operation.model_dump_json()
            connection.execute(self._operation.values(body=body, touched_at=now, finished_at=now if done else None))
            if new_point:
                connection.execute(insert(restore_points).values(pipeline=self._name, body=new_point.model_dump_json()))

    def release(self) -> None:
        with self._store.transaction() as connection:
            connection.execute(update(pipelines).where(self._held).values(lease_token=None, lease_until=0))

    def _extend(self, connection: Connection, **values: Any) -> None:
        extension = update(pipelines).where(self._held).values(lease_until=self._store.now + LEASE_SECONDS, **values)
        if not connection.execute(extension).rowcount:
            raise LeaseLost(f"{self._name}: another process has taken over operation {self._operation_id}.")


def operation_record(row: Row[Any]) -> OperationRecord:
    return OperationRecord(
        id=row.id,
        operation=Operation.model_validate_json(row.body),
        abort_reason=row.abort_reason,
        started_at=row.started_at,
        finished_at=row.finished_at,
        touched_at=row.touched_at,
    )
