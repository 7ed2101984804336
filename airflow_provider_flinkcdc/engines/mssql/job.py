"""How a mirror's job reads SQL Server."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.mssql.dialect import SqlServerDialect
from airflow_provider_flinkcdc.model.job_plan import KeyColumn
from airflow_provider_flinkcdc.model.schema import Column

_dialect = SqlServerDialect()

# In a deadlock, it is the copy that gives way.
READING_SESSION = (SqlServerDialect.date_order, "SET DEADLOCK_PRIORITY LOW")


def select(column: Column) -> str:
    """A change table has the source's columns, so the job reads the log with this too."""
    return _dialect.cell(column)


def key_column(column: Column) -> KeyColumn:
    """A place is cast to the column's own type, whose order is the index's."""
    name = _dialect.quote(column.name)
    bound, at_bound = select(column), f"CAST({{}} AS {column.full_type})"
    if column.type in ("binary", "varbinary"):
        bound, at_bound = f"CONVERT(VARCHAR(MAX), {name}, 2)", f"CONVERT({column.full_type}, {{}}, 2)"
    elif column.type in ("char", "varchar"):
        # The collation picks the code page.
        at_bound = f"CAST({{}} COLLATE {column.collation} AS {column.full_type})"
    elif column.type == "real":
        at_bound = "CAST(CAST({} AS FLOAT) AS REAL)"
    return KeyColumn(column=column.name, quoted=name, bound=bound, at_bound=at_bound, at_value=at_bound)
