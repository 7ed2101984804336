"""What keeps a table's changes out of the log of most sources alike."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.source import Source
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem


def table_problems(source: Source, mirror: Mirror, database: Database) -> Iterator[Problem]:
    base_tables = database.table_names()
    for table in mirror.tables:
        if table.name not in base_tables:
            message = f"`{table.name}` is a view, or is spelled otherwise on the server, so the log never names it."
            yield Problem(message=message, fix="Declare a base table, spelled as the catalog has it.")
        for column in table.columns:
            # Between two engines, the preflight that they share reports the type.
            if column.generated or (table.engine == mirror.target_engine and source.portable(column) is None):
                why = "is computed, and so is not in the log" if column.generated else f"is {column.full_type}"
                message = f"`{table.name}`.`{column.name}` {why}, so it cannot be copied."
                yield Problem(message=message, fix="Name it in the table's `exclude_columns`.")
