"""MySQL's types, and those of no engine that they stand for."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.mysql.dialect import has_binary_labels
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.model.schema import Column

INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint")
TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")
BINARIES = ("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob")
GEOMETRIES = (
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geomcollection",
    "geometrycollection",
)
ADDRESSES = ("inet4", "inet6")
"""These and `uuid` are MariaDB's."""
ALL_OF_UNICODE = ("utf8mb4", "utf16", "utf16le", "utf32", "gb18030")
INTEGER_BITS = dict(zip(INTEGERS, (8, 16, 24, 32, 64), strict=True))


def portable(column: Column) -> Portable | None:
    """A TIME may be negative or exceed a day, and a target that cannot hold that refuses the row."""
    match column.type:
        case kind if kind in INTEGERS:
            return Portable("integer", INTEGER_BITS[kind] + is_unsigned(column))
        case "year":
            return Portable("integer", 16)
        case "bit":
            return Portable("integer", max((column.precision or 1) + 1, 8))
        case "decimal":
            return Portable("decimal", column.precision, column.scale)
        case "float" | "double" | "date" | "json" | "uuid":
            return Portable(column.type)
        case kind if kind in ADDRESSES:
            return Portable("text", 45)
        case "time" | "datetime":
            return Portable(column.type, scale=column.scale or 0)
        case "timestamp":
            return Portable("instant", scale=column.scale or 0)
        case "char":
            return Portable("char", column.length)
        case "enum" | "set" if has_binary_labels(column):
            return Portable("bytes", column.length)
        case kind if kind in (*TEXTS, "enum", "set"):
            return Portable("text", None if kind.endswith("text") else column.length)
        case kind if kind in BINARIES:
            return Portable("bytes", None if kind.endswith("blob") else column.length)
        case kind if kind in GEOMETRIES:
            return Portable("bytes")
    return None


def is_unsigned(column: Column) -> bool:
    return column.type not in ("enum", "set") and "unsigned" in column.full_type


def has_hidden_labels(column: Column) -> bool:
    """MySQL describes an emoji in a label as `?`."""
    return column.type in ("enum", "set") and column.charset in ALL_OF_UNICODE and "?" in column.full_type


def samples() -> Iterator[tuple[str, Column]]:
    text = {"charset": "utf16le", "collation": "utf16le_bin"}
    for name in (*INTEGERS, "decimal", "double"):
        digits = {"precision": 65, "scale": 30} if name == "decimal" else {}
        if name == "double":
            yield r"double double\(.*", Column.sample(name, scale=30)
        for words in (" unsigned zerofill", " unsigned", ""):
            yield rf"{name} \S+{words} .*", Column.sample(name, words, **digits)
    for name in ("enum", "set"):
        yield rf"{name} .*\) ", Column.sample(name, length=2**22)
        yield rf"{name} .*\?.* ({'|'.join(ALL_OF_UNICODE)})", Column.sample(name, "('?')", length=2**22, **text)
    sized = [
        *(Column.sample(name, length=n, **text) for name in ("char", "varchar", "enum", "set") for n in (0, 2**22)),
        *(Column.sample(name, length=2**22) for name in ("binary", "varbinary")),
        *(Column.sample("bit", precision=bits) for bits in (15, 31, 63, 64)),
        *(Column.sample(name, scale=6) for name in ("time", "datetime", "timestamp")),
        *(Column.sample(name, **text) for name in TEXTS[2:]),
        *map(Column.sample, ("year", "float", "date", "json", "uuid", *ADDRESSES, *BINARIES[2:], *GEOMETRIES)),
    ]
    yield from ((f"{column.type} .*", column) for column in sized)
