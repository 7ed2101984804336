"""Turns a declaration into the pairs to compare, refusing names and options that do not fit the live schemas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.side import as_the_target_should_be, facing_sides, with_stamps
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.dialect import DATES, NUMBERS, Kind
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression, require_contained
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms
from airflow_provider_flinkcdc.engines.sql.values import Field
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.declaration import Comparison, MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Rejected, did_you_mean
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart, without
from airflow_provider_flinkcdc.model.requests import Check
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.model.verdicts import TableVerdict


@dataclass(frozen=True)
class _Subject:
    name: str
    source: Table
    target: Table
    key: tuple[str, ...]
    not_copied: tuple[str, ...]
    options: Comparison
    locate: Callable[..., str]
    queries: tuple[str | None, str | None]
    """For each side, what is read in place of a table."""
    mirrored: MirroredTable | None = None
    """None for a query check."""
    ignored: tuple[str, ...] = ()
    """Those of `not_copied` that the declaration does not name."""
    keeps_rows: bool = False


def pairs(
    pipeline: MirrorPipeline,
    request: Check,
    source: Database,
    target: Database,
    pace: Pace,
    ignored: Mapping[str, Sequence[str]],
) -> Iterator[Pair | TableVerdict]:
    """A failed verdict stands for a table whose target lacks the table or a column."""
    known = [table.name for table in pipeline.tables] + [check.name for check in pipeline.checks]
    for name in request.tables:
        if name not in known:
            hint = did_you_mean(name, known) or f" It has {', '.join(known)}."
            raise DeclarationError(f"{pipeline.locate('tables')}: there is no table or check `{name}`.{hint}")
    for index, name in enumerate(known):
        if request.tables and name not in request.tables:
            continue
        if index < len(pipeline.tables):
            subject = _table(pipeline, index, source, target, ignored.get(name, ()))
        else:
            subject = _query(pipeline, index - len(pipeline.tables), source, target)
        yield subject if isinstance(subject, TableVerdict) else _pair(subject, request.where, source, target, pace)


def _table(
    pipeline: MirrorPipeline, index: int, source: Database, target: Database, ignored: Sequence[str]
) -> _Subject | TableVerdict:
    table = resolve_table(pipeline, index, source)
    if isinstance(table, list):
        error = DeclarationError if any(problem.in_declaration for problem in table) else Refused
        raise error("\n".join(map(str, table)))
    copy = target.describe(table.target)
    if copy is None:
        summary = f"{target.address.conn_id} has no table `{table.target}` that its user may read."
        return TableVerdict(table=table.name, verdict="fail", summary=summary)
    if source.table_identity(table.name) == target.table_identity(table.target):
        raise DeclarationError(
            f"{pipeline.locate('tables', index)}: `{table.name}` would be compared with itself, since both connections"
            " lead to one database. Correct `target_conn_id`, or give the table a `target`."
        )
    locate = partial(pipeline.locate, "tables", index, "check")
    unnamed = tuple(column.name for column in table.columns if column.name in ignored and column.name not in table.key)
    not_copied, options = (*table.excluded, *unnamed), pipeline.tables[index].check
    expected, query = as_the_target_should_be(source, table)
    subject = _Subject(
        table.name, expected, copy, table.key, not_copied, options, locate, (query, None), table, unnamed
    )
    return replace(subject, keeps_rows=pipeline.existing_rows == "keep")


def _query(pipeline: MirrorPipeline, index: int, source: Database, target: Database) -> _Subject:
    check = pipeline.checks[index]
    locate = partial(pipeline.locate, "checks", index)
    queries = (check.source_query.rstrip("; \t\r\n"), check.target_query.rstrip("; \t\r\n"))
    if queries[0] == queries[1] and source.identity() == target.identity():
        raise DeclarationError(
            f"{locate()}: `{check.name}` would be compared with itself, since both connections lead to one database."
            " Correct `target_conn_id` or `target_query`."
        )
    results = []
    for option, database, sql in zip(("source_query", "target_query"), (source, target), queries, strict=True):
        try:
            result = Table(name=check.name, columns=database.describe_query(sql))
        except Rejected as error:
            raise DeclarationError(f"{locate(option)}: `{option}` must be one SELECT that runs. {error}") from None
        if repeated := [name for name, count in Counter(result.column_names).items() if count > 1]:
            raise DeclarationError(f"{locate(option)}: two columns are named `{repeated[0]}`. Rename one with AS.")
        results.append(result)
    return _Subject(check.name, results[0], results[1], check.key, (), check, locate, queries)


def _pair(subject: _Subject, where: str | None, source: Database, target: Database, pace: Pace) -> Pair | TableVerdict:
    options, mirrored = subject.options, subject.mirrored
    origin_column = mirrored.origin_column if mirrored else None
    _vet_names(subject)
    left_out = {*subject.not_copied, *options.exclude_columns, *subject.key}
    names = [*subject.key, *(name for name in subject.source.column_names if name not in left_out)]
    written = {name: mirrored.target_name_of(name) if mirrored else name for name in subject.source.column_names}
    theirs = {name: counterpart(new, subject.target.column_names) for name, new in written.items()}
    stamps = mirrored.stamps if mirrored else ()
    absent = [written[name] for name in names if theirs[name] is None]
    if absent := [*absent, *without(stamps, subject.target.column_names)]:
        summary = f"The target has no column {_listed(absent)}. Add it, or name it in `exclude_columns`."
        if mirrored:
            summary += " If it is new or renamed at the source, a deploy with `on_new_column: add` copies it."
        return TableVerdict(table=subject.name, verdict="fail", summary=summary)
    target_columns = {name: subject.target.column(other) for name, other in theirs.items() if other}
    target_only = [
        column for column in subject.target.columns if column.name not in (*theirs.values(), origin_column, *stamps)
    ]
    predicate = _predicate(subject, where, source.address.engine)
    their_names = [target_columns[name].name for name in names]
    ends = (source, subject.source, names), (target, subject.target, their_names)
    sides = [*facing_sides(*ends, len(subject.key), origin_column, where=predicate, pace=pace)]
    if mirrored:
        sides[1] = replace(
            with_stamps(sides[1], mirrored, subject.target), where=in_target_terms(mirrored, predicate, target)
        )
    elif predicate:
        require_contained(predicate, target.address.engine)
    fields = tuple(
        Field(
            name,
            source.dialect.kind(column),
            target.dialect.kind(peer),
            Decimal(repr(options.tolerance[name])) if name in options.tolerance else None,
        )
        for name, column, peer in zip(names, sides[0].columns, sides[1].columns, strict=True)
    )
    _vet_types(subject, fields)
    sides = [side.reading(query) for side, query in zip(sides, subject.queries, strict=True)]
    for side in sides if predicate else ():
        try:
            # Off the clock, so that even the shortest timeout ends in a verdict.
            list(replace(side, pace=None).select("1", side.where, "1 = 0"))
        except Rejected as error:
            raise DeclarationError(f"{subject.locate('where')}: `where` must run on both sides. {error}") from None
    notes = [*_notes(subject, fields, predicate)]
    if target_only:
        notes.append(f"Not compared, being in the target only: {_listed([column.name for column in target_only])}.")
    if mirrored and mirrored.key and not sides[1].index:
        notes.append("The target has no unique index over NOT NULL key columns, so it is scanned in one statement.")
    return Pair(
        name=subject.name,
        source=sides[0],
        target=sides[1],
        fields=fields,
        options=options,
        pace=pace,
        target_columns={column.name: column for column in target_only} | target_columns,
        is_query=mirrored is None,
        notes=tuple(notes),
        keeps_rows=subject.keeps_rows,
    )


def _predicate(subject: _Subject, requested: str | None, engine: EngineName) -> str | None:
    parts = [] if requested is None else [one_expression(requested, engine)]
    if subject.options.where is not None:
        try:
            parts.insert(0, one_expression(subject.options.where, engine))
        except DeclarationError as error:
            raise DeclarationError(f"{subject.locate('where')}: {error}") from None
    return " AND ".join(parts) or None


def _vet_names(subject: _Subject) -> None:
    options, totals = subject.options, subject.options.totals
    compared: list[tuple[tuple[str | int, ...], str]] = [(("tolerance", name), name) for name in options.tolerance]
    if totals:
        compared += [(("totals", "sum", place), name) for place, name in enumerate(totals.sum)]
        compared += [(("totals", "by"), totals.by)] if totals.by is not None else []
    excluded = [(("exclude_columns", place), name) for place, name in enumerate(options.exclude_columns)]
    key = [(("key", place), name) for place, name in enumerate(subject.key)]
    changed_at = [(("changed_at",), options.changed_at)] if options.changed_at is not None else []
    known = subject.source.column_names
    for setting in () if subject.key else ("tolerance", "expectations"):
        if getattr(options, setting):
            raise DeclarationError(f"{subject.locate(setting)}: `{subject.name}` has no key, which `{setting}` needs.")
    for path, name in (*compared, *excluded, *key, *changed_at):
        if name not in known:
            hint = did_you_mean(name, known) or f" It has {', '.join(known)}."
            raise DeclarationError(f"{subject.locate(*path)}: `{subject.name}` has no column `{name}`.{hint}")
    for path, name in (*excluded, *compared[: len(options.tolerance)]):
        if name in subject.key:
            raise DeclarationError(
                f"{subject.locate(*path)}: `{name}` is part of the key, which is always compared exactly."
                f" Take it out of `{path[0]}`."
            )
    for path, name in compared:
        if name in (*subject.not_copied, *options.exclude_columns):
            raise DeclarationError(f"{subject.locate(*path)}: `{name}` is excluded. Take it out of `{path[0]}`.")


def _vet_types(subject: _Subject, fields: Sequence[Field]) -> None:
    summed = subject.options.totals.sum if subject.options.totals else ()
    for field in fields:
        if field.tolerance is not None and field.kind not in NUMBERS | DATES | {Kind.TIME}:
            raise DeclarationError(
                f"{subject.locate('tolerance', field.name)}: `{field.name}` is neither a number nor a time, so it"
                " cannot have a tolerance."
            )
        if field.name in summed and not {field.source, field.target} <= NUMBERS:
            raise DeclarationError(f"{subject.locate('totals', 'sum')}: `{field.name}` is not a number on both sides.")


def _notes(subject: _Subject, fields: Sequence[Field], predicate: str | None) -> Iterator[str]:
    if predicate:
        yield f"Only rows where {predicate} were compared."
    if subject.mirrored and subject.mirrored.row_filter:
        yield f"The target should hold just the rows where {subject.mirrored.row_filter}."
    if subject.mirrored and subject.mirrored.soft_delete:
        yield "Rows that are marked as deleted count as absent."
    if subject.keeps_rows:
        yield "Rows that only the target has were not counted, since `existing_rows` is `keep`."
    left_out = dict.fromkeys((*subject.not_copied, *subject.options.exclude_columns))
    if excluded := [name for name in left_out if name not in subject.ignored]:
        yield f"Not compared, being excluded: {_listed(excluded)}."
    if subject.ignored:
        yield f"Not compared, being new at the source and not copied: {_listed(subject.ignored)}. See `flinkcdc plan`."
    for field in fields:
        if field.is_widened_float:
            yield f"`{field.name}` is single precision in the source, and was compared at that precision."
        elif field.kind is not field.source:
            yield f"`{field.name}` is text in the source, and was compared as the target's {field.kind.name.lower()}."


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
