"""How a mirror of SQL Server shows that it has caught up.

The capture job copies the log some seconds late, and tells no position that it has yet to reach.
"""

from __future__ import annotations

import time
import uuid

from airflow_provider_flinkcdc.engines.mssql.captures import enabling, last_captured
from airflow_provider_flinkcdc.engines.mssql.dialect import SqlServerDialect, text_literal
from airflow_provider_flinkcdc.engines.source import Moment
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.mirror import HEARTBEAT_TABLE

_LIFETIME_SECONDS = 7 * 24 * 3600
_REPEAT_SECONDS = 15
_quote = SqlServerDialect().quote


def heartbeat_ddl(schema: str) -> tuple[str, ...]:
    name = f"{_quote(schema)}.{_quote(HEARTBEAT_TABLE)}"
    object_id = f"OBJECT_ID({text_literal(name)})"
    columns = "token CHAR(32) PRIMARY KEY, pipeline VARCHAR(100) NOT NULL, written_at BIGINT NOT NULL"
    untracked = f"SELECT 1 FROM sys.tables WHERE object_id = {object_id} AND is_tracked_by_cdc = 0"
    return (
        f"IF {object_id} IS NULL CREATE TABLE {name} ({columns})",
        f"IF EXISTS ({untracked}) {enabling(schema, HEARTBEAT_TABLE)}",
    )


class Heartbeat(Moment):
    """A row in the source, which comes through the log after all that was committed before it."""

    basis = "A heartbeat that was written to the source when the wait began has come through the job."

    def __init__(self, database: Database, pipeline: str) -> None:
        self._database, self._token, self._written = database, uuid.uuid4().hex, time.monotonic()
        self._run("INSERT INTO {} (token, pipeline, written_at) VALUES (%s, %s, %s)", pipeline, int(time.time()))

    def is_passed(self, report: JobReport) -> bool:
        if self._token in report.heartbeats:
            return True
        # A job that restarts just past the heartbeat has forgotten it.
        if time.monotonic() - self._written > _REPEAT_SECONDS:
            self._written = time.monotonic()
            self._run("UPDATE {} SET written_at = written_at + 1 WHERE token = %s")
        return False

    def close(self) -> None:
        """Also removes those of waiters that were killed."""
        self._run("DELETE FROM {} WHERE token = %s OR written_at < %s", int(time.time()) - _LIFETIME_SECONDS)

    def _run(self, template: str, *values: str | int) -> None:
        table = self._database.relation(HEARTBEAT_TABLE).replace("%", "%%")
        self._database.execute(template.format(table), [self._token, *values])


class NextScan(Moment):
    """All that is captured once the capture job has been seen to get past this time. It writes nothing."""

    basis = (
        "The job has applied all that SQL Server had captured after its next scan of the log. That rests on the"
        " server's clock and on its account of the scan; `heartbeat: true` gives a proof."
    )

    def __init__(self, database: Database) -> None:
        self._database = database
        ((self._began,),) = database.rows("SELECT CONVERT(VARCHAR(23), GETDATE(), 126)")
        self._lsn: bytes | None = None

    def is_passed(self, report: JobReport) -> bool:
        if self._lsn is None and self._has_scanned():
            self._lsn = last_captured(self._database)
        return self._lsn is not None and bytes.fromhex(report.position) >= self._lsn

    def _has_scanned(self) -> bool:
        sql = (
            "SELECT 1 WHERE sys.fn_cdc_map_lsn_to_time(sys.fn_cdc_get_max_lsn()) > %s OR EXISTS"
            " (SELECT 1 FROM sys.dm_cdc_log_scan_sessions WHERE session_id > 0 AND tran_count = 0 AND end_time > %s)"
        )
        return bool(self._database.rows(sql, [self._began] * 2))
