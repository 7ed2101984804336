"""A session of Flink SQL, whichever client holds it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, Self

from airflow_provider_flinkcdc.flink.http import root_cause
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import statement_set
from airflow_provider_flinkcdc.flink.statements import split_as_written
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable

STATEMENT_TIMEOUT = 180
MAX_ROWS = 100_000
NO_SCRIPT = Script(config={}, setup=(), inserts=())
Row = tuple[Any, ...]
# Cutting generated Java into short methods takes over half of the planning, and serves only code that will run.
UNSPLIT_CODE = {"table.generated-code.max-length": str(2**31 - 1)}
# The client lost touch with the JobManager, which may have the job all the same.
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


def failure_of(client: str, trace: str) -> FlinkCdcError:
    if _CLUSTER_SILENT.search(trace):
        return Unreachable(f"{client} got no answer from its cluster: {root_cause(trace)}")
    return StatementRefused(client, trace)


def setting_in(sql: str) -> tuple[str, str] | None:
    """The key and value of a SET, which only Flink's SQL client and gateway can run."""
    return split_as_written(sql, "a SET")[0].setting if sql[:3].upper() == "SET" else None


def submission_config(job_id: str, restore_from: str | None) -> dict[str, str]:
    config = {"$internal.pipeline.job-id": job_id}
    if restore_from:
        config |= {
            "execution.state-recovery.path": restore_from,
            # A claimed savepoint is Flink's to delete.
            "execution.state-recovery.claim-mode": "NO_CLAIM",
            "execution.state-recovery.ignore-unclaimed-state": "false",
        }
    return config


class SqlSession(ABC):
    """A statement that Flink refuses raises `Rejected`; one whose outcome is unknown raises `Unreachable`."""

    def __init__(self, script: Script) -> None:
        self._script = script

    @abstractmethod
    def stream(self, sql: str, config: Mapping[str, str] | None = None) -> Iterator[Row]:
        """A statement's rows as JSON gives them, with bytes in Base64. `config` holds for this statement alone."""

    @abstractmethod
    def close(self) -> None: ...

    def execute(self, sql: str, config: Mapping[str, str] | None = None) -> list[Row]:
        rows = list(islice(self.stream(sql, config), MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            raise Rejected(f"A statement gave more than {MAX_ROWS:,} rows. Add a LIMIT, or INSERT them somewhere.")
        return rows

    def set_up(self, sql: str) -> list[Row]:
        """For a statement that later ones depend on, and that is harmless to repeat."""
        return self.execute(sql)

    def explain(self, detail: str = "") -> str:
        """Plans the script's job, which checks its SQL and its connectors' options, and starts nothing."""
        statement = " ".join(filter(None, ["EXPLAIN", detail, statement_set(self._script.inserts)]))
        ((plan,),) = self.execute(statement, UNSPLIT_CODE)
        return str(plan)

    def submit(self, job_id: str, restore_from: str | None) -> None:
        """Returns once the cluster has the job. Flink refuses an id that it has seen before."""
        self.start_job(f"EXECUTE {statement_set(self._script.inserts)}", job_id, restore_from)

    def start_job(self, sql: str, job_id: str, restore_from: str | None = None) -> list[Row]:
        """Runs any statement that writes, without waiting for its job."""
        return self.execute(sql, {**submission_config(job_id, restore_from), "table.dml-sync": "false"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
