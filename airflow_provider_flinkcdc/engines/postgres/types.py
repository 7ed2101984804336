"""PostgreSQL's types, to and from those of no engine."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import engine_named
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.schema import Column

_PLAIN = {
    "bool": Portable("boolean"),
    "int2": Portable("integer", 16),
    "int4": Portable("integer", 32),
    "int8": Portable("integer", 64),
    "float4": Portable("float"),
    "float8": Portable("double"),
    "date": Portable("date"),
    "uuid": Portable("uuid"),
    "json": Portable("json"),
    "jsonb": Portable("json"),
    "bytea": Portable("bytes"),
}
_INTEGERS = {16: "smallint", 32: "integer", 64: "bigint", 65: "numeric(20,0)"}
_SHAPES = ("point", "line", "lseg", "box", "path", "polygon", "circle")
_AS_TEXT = (
    *("interval", "timetz", "inet", "cidr", "macaddr", "macaddr8", "bit", "varbit"),
    *("tsvector", "tsquery", "xml", "jsonpath", "pg_lsn", "oid", *_SHAPES),
    *(f"{of}{form}" for of in ("int4", "int8", "num", "date", "ts", "tstz") for form in ("range", "multirange")),
)
_ELEMENTS = (*_AS_TEXT, *_PLAIN, "numeric", "time", "timestamp", "timestamptz", "bpchar", "varchar", "text")
_BUILT_IN = {*_AS_TEXT, *(f"_{name}" for name in _ELEMENTS)}
"""These travel as text, and any PostgreSQL reads that back as the same value. `_int4` is an array."""
UNORDERED = {"json", "xml", "jsonpath", *_SHAPES}
_TEXTS = ("varchar", "text", "citext", "name")


def portable(column: Column) -> Portable:
    """A type that no other engine has is its text."""
    match column.type:
        case "numeric" if column.precision is None or 0 <= (column.scale or 0) <= column.precision:
            return Portable("decimal", column.precision, column.scale)
        case "time":
            return Portable("time", scale=column.scale)
        case "timestamp" | "timestamptz":
            return Portable("datetime" if column.type == "timestamp" else "instant", scale=column.scale)
        case "bpchar":
            return Portable("char", column.length)
        case "varchar" | "text" | "enum":
            return Portable("text", column.length)
    return _PLAIN.get(column.type, Portable("text"))


def own_type(column: Column) -> str | None:
    """For another PostgreSQL, where that is better than what `type_for` gives."""
    # jsonb would refuse some text that json holds.
    if column.type == "json":
        return "json"
    if column.type in _BUILT_IN:
        return column.full_type
    return "text[]" if column.type.startswith("_") else None


def takes_any_text(column: Column) -> bool:
    return portable(column).kind != "text" or column.type in _TEXTS


def type_for(value: Portable, source: EngineName) -> str:
    match value.kind:
        case "integer":
            return next(name for bits, name in _INTEGERS.items() if bits >= (value.size or 64))
        case "decimal":
            return f"numeric({value.size},{value.scale or 0})" if value.size else "numeric"
        case "time":
            return f"{'interval' if engine_named(source).times_are_durations else 'time'}({value.scale or 0})"
        case "datetime" | "instant":
            return f"{'timestamp' if value.kind == 'datetime' else 'timestamptz'}({value.scale or 0})"
        case "char" | "text":
            return f"{'char' if value.kind == 'char' else 'varchar'}({value.size})" if value.size else "text"
    names = {"float": "real", "double": "double precision", "json": "jsonb", "bytes": "bytea"}
    return names.get(value.kind, value.kind)


def holds(column: Column, value: Portable) -> bool:
    if column.type == "interval":
        return Portable("time", scale=column.scale).holds(value)
    return takes_any_text(column) and portable(column).holds(value)


def samples() -> Iterator[tuple[str, Column]]:
    # The lengths and digits are those at which some target needs another type.
    columns = [
        *(Column.sample("numeric", precision=digits, scale=scale) for digits, scale in ((65, 30), (1000, 999))),
        *(Column.sample(name, length=length) for name in ("bpchar", "varchar") for length in (255, 768, 10 << 20)),
        *(Column.sample(name, scale=6) for name in ("time", "timestamp", "timestamptz")),
        *map(Column.sample, (*_PLAIN, "bpchar", "varchar", "text", "enum")),
    ]
    yield from ((f"{column.type} .*", column) for column in columns)
    yield "numeric numeric .*", Column.sample("numeric")
    yield f"({'|'.join(sorted(_BUILT_IN))}) .*", Column.sample("inet")
    yield "_.*", Column.sample("_other")
    yield ".*", Column.sample("other")
