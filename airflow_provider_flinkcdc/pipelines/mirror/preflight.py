"""What stands in a mirror's way on its source and its target. Reads the facts, and changes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.engines.registry import portable, source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.target import Target, written_tables
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table


def preflight(mirror: Mirror, source: Database, target: Target, altered: Sequence[Table] = ()) -> list[Problem]:
    """Every problem and warning at once. Missing source tables and keys are found earlier, when tables are resolved.

    `altered` are target tables as the deploy would leave them.
    """
    problems = [*source_for(source.address).problems(mirror, source), *_shard_problems(mirror)]
    misfits = [problem for table in mirror.tables for problem in _misfits(table, target)]
    problems += misfits or target.problems(mirror, written_tables(mirror), altered)
    if target.overwrites and mirror.existing_rows == "keep":
        message = f"A backfill overwrites whole tables of {target.address.engine}, so `existing_rows` cannot be `keep`."
        problems.append(Problem(message=message, fix="Set another `target`.", in_declaration=True))
    if source.identity() == target.identity():
        problems += _loop_problems(mirror)
    return sorted(problems, key=lambda problem: problem.warning)


def _misfits(table: MirroredTable, target: Target) -> Iterator[Problem]:
    engine = target.address.engine
    if table.target.lower() == POSITION_TABLE:
        message = f"`{table.name}` cannot be mirrored to `{POSITION_TABLE}`, where jobs record how far they have come."
        yield Problem(message=message, fix="Set another `target`.", in_declaration=True)
    for setting, value in table.layout:
        if value and setting not in target.layout_settings:
            message = f"`{setting}` of `{table.name}` means nothing to a target of type {engine}."
            yield Problem(message=message, fix="Take it out.", in_declaration=True)
    for column in table.columns if table.engine != engine else ():
        if portable(table, column) is None:
            yield Problem(
                message=f"`{table.name}`.`{column.name}` is {column.full_type}, which cannot be copied to {engine}.",
                fix="Name it in the table's `exclude_columns`, or change its type.",
            )


def _shard_problems(mirror: Mirror) -> Iterator[Problem]:
    def shape(table: MirroredTable) -> list[str]:
        columns = (
            f"`{c.name}` {c.full_type}{'' if c.nullable else ' NOT NULL'} {c.charset or ''}"
            for c in map(table.written, table.columns)
        )
        return [*map(str.strip, columns), f"the key ({', '.join(map(table.target_name_of, table.key))})"]

    for first, *others in mirror.by_target.values():
        for other in others:
            if shape(first) != shape(other):
                unlike = ", ".join(sorted(set(shape(first)) ^ set(shape(other)))) or "the order of their columns"
                yield Problem(
                    message=f"`{first.name}` and `{other.name}` share the target `{first.target}`, and differ"
                    f" in {unlike}.",
                    fix="Alter the shards alike, exclude the column, or narrow `match`.",
                )


def _loop_problems(mirror: Mirror) -> Iterator[Problem]:
    """For a mirror whose source and target are one database."""
    read = {table.name.lower() for table in mirror.tables}
    for table in mirror.tables:
        if table.target.lower() in read:
            yield Problem(
                message=f"`{table.name}` would be mirrored onto `{table.target}`, which this pipeline reads: "
                "its source and target are one database.",
                fix="Name another database in the target's connection, or another `target:` for the table.",
            )
