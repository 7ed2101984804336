"""What SQL Server's change data capture records of a schema's tables."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.engines.mssql.dialect import text_literal
from airflow_provider_flinkcdc.engines.sql.database import Database

# Places in a row of sys.sp_cdc_help_change_data_capture.
_SCHEMA, _TABLE, _INSTANCE, _START, _CREATED, _COLUMNS = 0, 1, 2, 5, 12, 14


@dataclass(frozen=True)
class Capture:
    """A capture instance."""

    name: str
    start: bytes | None
    """The LSN from which it has every change. None until the capture job has come upon it."""
    columns: frozenset[str]


def newest_captures(database: Database) -> dict[str, Capture]:
    """By table. Unlike the cdc schema's own tables, the procedure needs only the right to read what is captured."""
    return {
        row[_TABLE]: Capture(
            row[_INSTANCE],
            row[_START],
            frozenset(part.replace("]]", "]") for part in row[_COLUMNS][1:-1].split("], [")),
        )
        for row in sorted(database.rows("EXEC sys.sp_cdc_help_change_data_capture"), key=lambda row: row[_CREATED])
        if row[_SCHEMA] == database.schema
    }


def last_captured(database: Database) -> bytes:
    ((lsn,),) = database.rows("SELECT sys.fn_cdc_get_max_lsn()")
    return bytes(lsn or 10)


def enabling(schema: str, table: str) -> str:
    names = f"@source_schema = {text_literal(schema)}, @source_name = {text_literal(table)}"
    return f"EXEC sys.sp_cdc_enable_table {names}, @role_name = NULL"
