"""MySQL's types, and those of no engine that they stand for."""

from __future__ import annotations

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
        case "float" | "double" | "date" | "json":
            return Portable(column.type)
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
