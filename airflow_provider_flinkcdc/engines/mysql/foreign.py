"""Another engine's table, described in MySQL's terms, so that it is created, altered and judged as any other."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import portable_columns
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import STAMP, Column

_INTEGERS = {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint"}
_MAX_DIGITS, _MAX_SCALE = 65, 30
# A row holds 65,535 bytes, besides its TEXTs and BLOBs.
_LONGEST_INLINE = 768
_LONG = 2**32 - 1


def in_mysql_terms(table: MirroredTable) -> MirroredTable:
    is_own = table.engine == "mysql"
    if is_own and all(column.type != STAMP for column in table.columns):
        return table
    columns = tuple(
        own if is_own and own.type != STAMP else column_for(own.name, value).but(nullable=own.nullable)
        for own, value in zip(table.columns, portable_columns(table).values(), strict=True)
    )
    return table.but(source=table.source.but(columns=columns), engine="mysql")


def foreign_problems(table: MirroredTable) -> Iterator[Problem]:
    for name, value in portable_columns(table).items() if table.engine != "mysql" else ():
        if value.kind == "decimal" and not _fits(value):
            yield Problem(
                message=f"`{table.name}`.`{name}` may have more digits than decimal({_MAX_DIGITS},{_MAX_SCALE}). A row"
                " with such a value is held back.",
                fix="Give it a precision and a scale that fit, or name it in `exclude_columns`.",
                warning=value.size is None,
            )


def decimal_digits(value: Portable) -> tuple[int, int]:
    """The precision and the scale of its column."""
    return (value.size or 0, value.scale or 0) if _fits(value) else (_MAX_DIGITS, _MAX_SCALE)


def _fits(value: Portable) -> bool:
    return value.size is not None and value.size <= _MAX_DIGITS and (value.scale or 0) <= _MAX_SCALE


def column_for(name: str, value: Portable) -> Column:
    size, scale = 36 if value.kind == "uuid" else value.size, value.scale or 0
    is_inline = size is not None and size <= _LONGEST_INLINE
    match value.kind:
        case "boolean":
            return Column(name=name, type="tinyint", full_type="tinyint(1)")
        case "integer":
            type_ = next(type_ for bits, type_ in _INTEGERS.items() if bits >= (size or 64))
            return Column(name=name, type=type_, full_type=type_)
        case "decimal":
            size, scale = decimal_digits(value)
            return Column(name=name, type="decimal", full_type=f"decimal({size},{scale})", precision=size, scale=scale)
        case "time" | "datetime" | "instant":
            # A TIMESTAMP would end in 2038.
            type_ = "time" if value.kind == "time" else "datetime"
            return Column(name=name, type=type_, full_type=f"{type_}({scale})" if scale else type_, scale=scale)
        case "char" | "text" | "uuid":
            type_ = "longtext" if not is_inline else "char" if value.kind != "text" and (size or 0) < 256 else "varchar"
            column = Column(name=name, type=type_, full_type=type_, charset="utf8mb4", collation="utf8mb4_0900_bin")
            return column.but(full_type=f"{type_}({size})", length=size) if is_inline else column.but(length=_LONG)
        case "bytes" if is_inline:
            return Column(name=name, type="varbinary", full_type=f"varbinary({size})", length=size)
        case "bytes":
            return Column(name=name, type="longblob", full_type="longblob", length=_LONG)
    precision = {"float": 12, "double": 22}.get(value.kind)
    return Column(name=name, type=value.kind, full_type=value.kind, precision=precision)
