"""What keeps a table's changes out of the log of most sources alike."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.source import Source
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem


def table_problems(source: Source, mirror: Mirror, database: Database) -> Iterator[Problem]:
    for table in mirror.tables:
        if not database.has_table(table.name):
            message = f"`{table.name}` is a view, or is spelled otherwise on the server, so the log never names it."
            yield Problem(message=message, fix="Declare a base table, spelled as the catalog has it.")
        for column in table.columns:
            # Between two engines, the preflight that they share reports the type.
            is_computed = column.generated and not database.columns_query
            if is_computed or (table.engine == mirror.target_engine and source.portable(column) is None):
                why = "is computed, and so is not in the log" if is_computed else f"is {column.full_type}"
                message = f"`{table.name}`.`{column.name}` {why}, so it cannot be copied."
                yield Problem(message=message, fix="Name it in the table's `exclude_columns`.")
