"""Flink's SQL Gateway: sessions, statements and submissions."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

from airflow_provider_flinkcdc.flink.http import JsonApi, ServerError, root_cause
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import statement_set
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Rejected, Unreachable

STATEMENT_TIMEOUT = 180
MAX_ROWS = 100_000

_NO_SCRIPT = Script(config={}, setup=(), inserts=())
_STATEMENT_FAILED = "Failed to execute the operation"
_SESSION_GONE = re.compile(r"Session '[^']*' does not exist")
# The gateway lost touch with the JobManager, which may have the job all the same.
_CLUSTER_SILENT = re.compile(r"RetryException|TimeoutException|ConnectException|ConnectionClosedException")
_POSITION = re.compile(r"\b(?:[Aa]t|From) line (\d+), column \d+(?: to line \d+, column \d+)?")
_UNUSABLE_TABLE = re.compile(r"Unable to create a (?:source for reading|sink for writing) table '(.*)'\.")
_DUPLICATE_JOB = re.compile(r"DuplicateJobSubmissionException|Job has already been submitted")


class StatementRefused(Rejected):
    """Flink's reason, and what its stack trace says of the place."""

    def __init__(self, server: str, trace: str) -> None:
        cause = root_cause(trace)
        super().__init__(f"{server} refused the statement: {cause}")
        position, table = _POSITION.search(trace), _UNUSABLE_TABLE.search(trace)
        self.reason = re.sub(rf" ?{_POSITION.pattern}", "", cause)
        self.line = int(position[1]) if position else None
        """Counted within the statement."""
        self.table = table[1] if table else None
        """The full name of a table whose options are at fault."""
        self.is_duplicate_job = bool(_DUPLICATE_JOB.search(trace))


class GatewayClient:
    def __init__(self, address: ClusterAddress, *, statement_timeout: float = STATEMENT_TIMEOUT) -> None:
        if not address.gateway_url:
            raise DeclarationError(
                f"Connection {address.conn_id} names no SQL Gateway. "
                'Add its address to the extras: {"gateway_url": "http://HOST:8083"}.'
            )
        self._address = address
        self._url = address.gateway_url
        self._statement_timeout = statement_timeout
        self._api = JsonApi(address, self._url)

    def version(self) -> str:
        with _expecting_a_gateway(self._api):
            return str(self._api.get("/v1/info")["version"])

    def session(self, script: Script | None = None) -> Session:
        """A new session, in which the script's setup has run."""
        script = script or _NO_SCRIPT
        return Session(JsonApi(self._address, self._url, script.secrets), script, self._statement_timeout)

    def close(self) -> None:
        self._api.close()


class Session:
    """A statement that Flink refuses raises `Rejected`; one whose outcome is unknown raises `Unreachable`."""

    def __init__(self, api: JsonApi, script: Script, statement_timeout: float) -> None:
        self._api = api
        self._script = script
        self._statement_timeout = statement_timeout
        self._path: str | None = None
        self._open()

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        return self._run(sql, {})

    def explain(self) -> str:
        """Plans the script's job, which checks its SQL and its connectors' options, and starts nothing."""
        ((plan,),) = self.execute(f"EXPLAIN {statement_set(self._script.inserts)}")
        return str(plan)

    def submit(self, job_id: str, restore_from: str | None) -> None:
        """Returns once the cluster has the job. Flink refuses an id that it has seen before."""
        config = _detached_as(job_id)
        if restore_from:
            config |= {
                "execution.state-recovery.path": restore_from,
                # A claimed savepoint is Flink's to delete.
                "execution.state-recovery.claim-mode": "NO_CLAIM",
                "execution.state-recovery.ignore-unclaimed-state": "false",
            }
        sql = f"EXECUTE {statement_set(self._script.inserts)}"
        try:
            self._run(sql, config)
        except ServerError as error:
            if not _SESSION_GONE.search(error.trace):
                raise
            # Idle sessions expire, and a savepoint can take longer than that. The fixed id makes a resend safe.
            self._open()
            self._run(sql, config)

    def start_job(self, sql: str, job_id: str) -> list[tuple[Any, ...]]:
        """Runs any statement that writes, without waiting for its job."""
        return self._run(sql, _detached_as(job_id))

    def close(self) -> None:
        path, self._path = self._path, None
        if path:
            # The gateway expires what we cannot close.
            with suppress(FlinkCdcError):
                self._api.send("DELETE", path)
        self._api.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        try:
            with _expecting_a_gateway(self._api):
                opened = self._api.send("POST", "/v1/sessions", {"properties": self._script.config})
                self._path = f"/v1/sessions/{opened['sessionHandle']}"
            for statement in self._script.setup:
                self.execute(statement)
        except BaseException:
            self.close()
            raise

    def _run(self, sql: str, config: Mapping[str, str]) -> list[tuple[Any, ...]]:
        with _expecting_a_gateway(self._api):
            started = self._api.send("POST", f"{self._path}/statements", {"statement": sql, "executionConfig": config})
            try:
                return self._results(f"{self._path}/operations/{started['operationHandle']}/result/0")
            except ServerError as error:
                if _STATEMENT_FAILED not in error.trace:
                    raise
                if _CLUSTER_SILENT.search(error.trace):
                    cause = root_cause(error.trace)
                    raise Unreachable(f"{self._api.name} got no answer from its cluster: {cause}") from None
                raise StatementRefused(self._api.name, error.trace) from None

    def _results(self, first_page: str) -> list[tuple[Any, ...]]:
        started = time.monotonic()
        rows: list[tuple[Any, ...]] = []
        page: str | None = first_page
        while page:
            waited = time.monotonic() - started
            if waited > self._statement_timeout:
                raise Unreachable(f"{self._api.name} did not finish a statement in {self._statement_timeout:g} s.")
            answer = self._api.send("GET", page)
            data = (answer.get("results") or {}).get("data", [])
            rows.extend(tuple(row["fields"]) for row in data)
            if len(rows) > MAX_ROWS:
                raise Rejected(f"A statement gave more than {MAX_ROWS:,} rows. Add a LIMIT, or INSERT them somewhere.")
            page = answer.get("nextResultUri")
            if page and not data:
                # A submission's wait is part of a redeploy's gap: add no more than a tenth to it.
                time.sleep(min(0.005 + waited / 10, 0.5))
        return rows


def _detached_as(job_id: str) -> dict[str, str]:
    return {"$internal.pipeline.job-id": job_id, "table.dml-sync": "false"}


@contextmanager
def _expecting_a_gateway(api: JsonApi) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError):
        raise Unreachable(f"{api.name} does not answer as a SQL Gateway does. Check `gateway_url`.") from None
