"""What stands in a mirror's way on its source and its target. Reads the facts, and changes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.engines.registry import portable, source_for, source_named
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.target import Target, written_tables
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.mirror.drift import why_it_needs_a_key


def preflight(mirror: Mirror, source: Database, target: Target, altered: Sequence[Table] = ()) -> list[Problem]:
    """Every problem and warning at once. Missing source tables and keys are found earlier, when tables are resolved.

    `altered` are target tables as the deploy would leave them.
    """
    problems = [*source_for(source.address).problems(mirror, source), *_shard_problems(mirror)]
    misfits = [problem for table in mirror.tables for problem in _misfits(mirror, table, target)]
    problems += misfits or target.problems(mirror, written_tables(mirror), altered)
    if target.overwrites and mirror.existing_rows == "keep":
        message = f"A backfill overwrites whole tables of {target.address.engine}, so `existing_rows` cannot be `keep`."
        problems.append(Problem(message=message, fix="Set another `target`.", in_declaration=True))
    problems += _loop_problems(mirror)
    return sorted(problems, key=lambda problem: problem.warning)


def _misfits(mirror: Mirror, table: MirroredTable, target: Target) -> Iterator[Problem]:
    engine = target.address.engine
    if not table.key and (why := why_it_needs_a_key(mirror)):
        yield Problem(message=f"`{table.name}`{why.removeprefix('It')}", fix="Give it a primary key.")
    for column in table.columns:
        if source_named(table.engine).is_unlogged(column) and (column.name in table.key or not table.key):
            yield Problem(
                message=f"`{table.name}`.`{column.name}` is not in the log, and no key that is would find its row.",
                fix="Declare another `key`." if table.key else "Name it in the table's `exclude_columns`.",
            )
    for setting in () if target.rewrites_rows else ("soft_delete", "synced_at", "indexes"):
        if getattr(table, setting):
            message = f"`{setting}` of `{table.name}` needs a target of type mysql or postgres, not {engine}."
            yield Problem(message=message, fix="Take it out.", in_declaration=True)
    # The job can neither look a key up in such a target, nor tell from the log whether a row used to meet the filter.
    if table.row_filter and not (target.rewrites_rows or table.reveal_filtered_keys):
        yield Problem(
            message=f"Each changed row of `{table.name}` outside its `row_filter` would be sent to {engine} as a"
            " delete, which shows its key.",
            fix="If those keys are no secret, declare `reveal_filtered_keys: true`. Otherwise filter into a MySQL or"
            " PostgreSQL table, and mirror that one.",
            in_declaration=True,
        )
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
        return [*map(str.strip, columns), f"the key ({', '.join(map(table.target_name_of, table.key))})", *table.stamps]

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
    read = {*map(mirror.source_id, mirror.tables)}
    for table in mirror.tables:
        if table_id(mirror.target_identity, table.target) in read:
            yield Problem(
                message=f"`{table.name}` would be mirrored onto `{table.target}`, which this pipeline reads: "
                "its source and target are one database.",
                fix="Name another database in the target's connection, or another `target:` for the table.",
            )
