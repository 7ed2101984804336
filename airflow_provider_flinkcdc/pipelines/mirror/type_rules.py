"""The planner's rules for types, as data, so that the job adds or widens a column as a deploy would."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.job_plan import Catalog, Following, JobPlan, Schema, TypeRule
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.mirror.hidden_columns import declared_hidden
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import table_plan


def with_following(plan: JobPlan, mirror: Mirror, source: Database, target: Target) -> JobPlan:
    """Only between databases whose columns the job can describe. Elsewhere the watch follows, by a deploy."""
    if not (isinstance(target, SqlTarget) and source.columns_query):
        return with_hidden_columns(plan, mirror, source)
    own, tables = _catalog(source), {table.name: table for table in mirror.tables}
    following = Following(
        on_new_column=mirror.on_new_column,
        source=own.but(types=tuple(_planned(rule, source, target) for rule in own.types)),
        target=_catalog(target.database),
    )
    return plan.but(
        following=following, tables=tuple(t.but(known=_schema(mirror, tables[t.name])) for t in plan.tables)
    )


def with_hidden_columns(plan: JobPlan, mirror: Mirror, source: Database) -> JobPlan:
    """So that a job which writes through a connector can tell when a hidden column takes a copied one's name."""
    known = {table.name: _schema(mirror, table) for table in mirror.tables if declared_hidden(table)}
    if plan.target or not (known and source.columns_query):
        return plan
    return plan.but(
        following=Following(on_new_column=None, source=_catalog(source).but(types=()), target=None),
        tables=tuple(table.but(known=known.get(table.name)) for table in plan.tables),
    )


def _schema(mirror: Mirror, table: MirroredTable) -> Schema:
    return Schema(
        columns=table.source.columns,
        hidden=declared_hidden(table),
        once_hidden=table.once_hidden,
        # Other shards, or other writers, still use the old name.
        renames_in_target=not table.origin_column and mirror.existing_rows != "keep",
        followed=table.followed,
    )


def _catalog(database: Database) -> Catalog:
    engine, rules = source_for(database.address), []
    for pattern, sample in engine.samples():
        if value := engine.portable(sample):
            own = sample.type if value.scale is not None else None
            family = next((min(family) for family in engine.alike_types if sample.type in family), own)
            rules.append(
                TypeRule(
                    pattern=pattern, sample=sample, kind=value.kind, size=value.size, scale=value.scale, family=family
                )
            )
    return Catalog(
        query=database.columns_query,
        folds_case=engine.folds_column_case,
        logs_generated=engine.logs_generated_columns,
        types=tuple(rules),
    )


def _planned(rule: TypeRule, source: Database, target: SqlTarget) -> TypeRule:
    # A name that no engine has shows where the source's own type is passed on.
    sample = rule.sample.but(full_type=f"<{rule.sample.full_type}>")
    table = MirroredTable(source=Table(name="t", columns=(sample,)), target="t", key=(), engine=source.address.engine)
    (plan,) = table_plan(table, source.address, target).columns
    definition = target.definition(table, sample.name).replace(sample.full_type, "{type}")
    if not target.knows_collations_of(source):
        definition = definition.removesuffix(f" COLLATE {sample.collation}")
    for name in ("collation", "charset", "length", "precision", "scale"):
        if (value := getattr(sample, name)) is not None:
            definition = re.sub(rf"\b{value}\b", f"{{{name}}}", definition)
    return rule.but(plan=plan.but(select=plan.select.replace(source.quote(sample.name), "{}")), definition=definition)
