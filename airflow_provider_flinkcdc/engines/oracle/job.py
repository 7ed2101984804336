"""How a mirror's job reads Oracle."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.oracle.dialect import SECONDS, OracleDialect
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.job_plan import KeyColumn
from airflow_provider_flinkcdc.model.schema import Column

_dialect = OracleDialect()
_AS_OWN_TYPE = {
    "number": "TO_NUMBER({})",
    "float": "TO_NUMBER({})",
    "binary_float": "TO_BINARY_FLOAT({})",
    "binary_double": "TO_BINARY_DOUBLE({})",
    "date": f"TO_DATE({{}}, '{SECONDS}')",
    "timestamp": f"TO_TIMESTAMP({{}}, '{SECONDS}.FF')",
    "raw": "HEXTORAW({})",
    "nvarchar2": "TO_NCHAR({})",
}


def reading_session(schema: str) -> tuple[str, ...]:
    return (_dialect.opening(schema), *OracleDialect.exact_session)


def select(column: Column) -> str:
    return _dialect.cell(column)


def key_column(column: Column) -> KeyColumn:
    """A place is turned into the column's own type, whose order is the index's."""
    name = _dialect.quote(column.name)
    bound = f"RAWTOHEX({name})" if column.type == "raw" else select(column)
    # Only two values of fixed width are compared without their padding.
    padded = {"char": f"CAST({{}} AS CHAR({column.length} CHAR))", "nchar": f"CAST({{}} AS NCHAR({column.length}))"}
    at_bound = (_AS_OWN_TYPE | padded).get(column.type, "TO_CHAR({})")
    return KeyColumn(column=column.name, quoted=name, bound=bound, at_bound=at_bound, at_value=at_bound)


def current_scn(database: Database) -> int:
    return int(database.rows("SELECT TO_CHAR(current_scn) FROM v$database")[0][0])


def position(database: Database) -> str:
    """Two SCNs: mining begins after the first, and what is committed after the second is applied.

    A transaction that commits after the second is either among the open ones, or began after `before` was read.
    """
    before = current_scn(database)
    ((oldest,),) = database.rows("SELECT TO_CHAR(MIN(start_scn)) FROM v$transaction WHERE start_scn > 0")
    return f"{min(before, int(oldest or before)) - 1}:{current_scn(database)}"


def applied_through(position: str) -> int:
    return int(position.partition(":")[2])


def move_log_on(database: Database) -> None:
    """The job passes an SCN once it has mined a later one. This logs a transaction that changes no table."""
    database.execute(
        "DECLARE id VARCHAR2(200);"
        " BEGIN id := DBMS_TRANSACTION.LOCAL_TRANSACTION_ID(TRUE); COMMIT WRITE IMMEDIATE WAIT; END;"
    )
