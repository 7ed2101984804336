"""How a value of each MySQL type travels through Flink.

Flink's own types lose digits, signs and hours, so values travel as text or bytes, and the target parses them.
"""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.jobs import spelling
from airflow_provider_flinkcdc.jobs.feed import Carried, Portable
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
TEMPORALS = ("date", "time", "datetime", "timestamp")
KNOWN = (
    *(*INTEGERS, *TEXTS, *BINARIES, *GEOMETRIES, *TEMPORALS),
    *("decimal", "float", "double", "bit", "year", "enum", "set", "json"),
)


INTEGER_BITS = dict(zip(INTEGERS, (8, 16, 24, 32, 64), strict=True))


def portable(column: Column) -> Portable | None:
    """A TIME may be negative or exceed a day, and a target that cannot hold that refuses the row."""
    match column.type:
        case kind if kind in INTEGERS:
            return Portable("integer", INTEGER_BITS[kind] + is_unsigned(column))
        case "year":
            return Portable("integer", 16)
        case "bit" if column.precision == 1:
            return Portable("integer", 8)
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
        case kind if kind in (*TEXTS, "enum", "set"):
            return Portable("text", None if kind.endswith("text") else column.length)
        case kind if kind in BINARIES:
            return Portable("bytes", None if kind.endswith("blob") else column.length)
        case kind if kind in GEOMETRIES:
            return Portable("bytes")
    return None


def is_unsigned(column: Column) -> bool:
    return column.type not in ("enum", "set") and "unsigned" in column.full_type


def labels(column: Column) -> list[str]:
    """Of an ENUM or SET, each as it stands between its quotes in DDL."""
    return re.findall(r"'((?:[^']|'')*)'", column.full_type)


def cdc_type(column: Column) -> str:
    """What the CDC source declares. Its tables share one row, so STRING, which takes nearly anything, is best."""
    if column.type in GEOMETRIES:
        return "ROW<wkb BYTES, srid INT>"
    return "BYTES" if column.type == "bit" and column.precision != 1 else "STRING"


def from_cdc(column: Column, field: str) -> Carried:
    """Turns `field`, as Debezium spells this column, into what the target reads back as the same value."""
    number = f"CAST({field} AS BIGINT)"
    match column.type:
        case "bigint" if is_unsigned(column):
            return _cast(field, "DECIMAL(20, 0)")
        case "tinyint" | "bit" if cdc_type(column) == "STRING":
            # A TINYINT is a boolean to Debezium if it saw the column added as BOOLEAN.
            return _cast(f"CASE {field} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {field} END", "BIGINT")
        case kind if kind in INTEGERS:
            return Carried(number, "BIGINT")
        case "float":
            # Widened, since the shortest spelling of the largest FLOAT is out of range for MySQL.
            return _cast(f"CAST(CAST({field} AS FLOAT) AS DOUBLE)", "STRING")
        case "bit":
            return _bytes(f"REVERSE({_characters(field)})")
        case "year":
            return Carried(f"CASE {number} WHEN 1900 THEN 0 ELSE {number} END", "BIGINT")
        case "date":
            return Carried(spelling.day(field))
        case "datetime":
            return Carried(spelling.moment(field, spelling.unit_digits(column.scale)))
        case "timestamp":
            # No TIMESTAMP lies before the first second of 1970, except zero.
            text = spelling.instant(field)
            return Carried(f"CASE WHEN {text} < '1970-01-01 00:00:01' THEN '0000-00-00 00:00:00' ELSE {text} END")
        case "time":
            return Carried(_duration(f"({number} + {_excess(column, number)})" if column.scale else number))
        case "enum" if any("," in label for label in labels(column)):
            return Carried(f"REPLACE({field}, '\\,', ',')")
        case kind if kind in BINARIES:
            return _cast(f"FROM_BASE64({field})", "BYTES")
        case kind if kind in GEOMETRIES:
            return _geometry(field)
    return Carried(field)


def for_select(column: Column, quoted: str) -> Carried:
    """A MySQL expression that the JDBC driver hands to Flink unchanged, and the Flink type that receives it."""
    if column.type in (*BINARIES, *GEOMETRIES, "bit"):
        return Carried(quoted if column.type in BINARIES else f"CAST({quoted} AS BINARY)", "BYTES")
    if column.type in ("float", "double"):
        # MySQL prints six digits of a FLOAT, and all of a DOUBLE.
        return Carried(f"{quoted} * 1e0", "DOUBLE")
    return Carried(quoted if column.type in TEXTS else f"CAST({quoted} AS CHAR)")


def _cast(sql: str, type_: str) -> Carried:
    return Carried(f"CAST({sql} AS {type_})", type_)


def _characters(data: str) -> str:
    """One character a byte: Flink's functions work on strings only."""
    return f"DECODE({data}, 'ISO-8859-1')"


def _bytes(characters: str) -> Carried:
    return _cast(f"ENCODE({characters}, 'ISO-8859-1')", "BYTES")


def _excess(column: Column, micros: str) -> str:
    """What Debezium overshoots a negative TIME by in the log, when it negates a fraction of zero."""
    excess = 1_147_483 if (column.scale or 0) <= 4 else 48_576
    return f"CASE MOD({micros}, 1000000) WHEN -{excess % 1_000_000} THEN {excess} ELSE 0 END"


def _duration(micros: str) -> str:
    size = f"ABS({micros})"
    return (
        f"CASE WHEN {micros} < 0 THEN '-' ELSE '0' END || CAST({size} / 3600000000 AS STRING)"
        f" || ':' || {spelling.padded(f'MOD({size} / 60000000, 60)', 2)}"
        f" || ':' || {spelling.padded(f'MOD({size} / 1000000, 60)', 2)}"
        f" || '.' || {spelling.padded(f'MOD({size}, 1000000)', 6)}"
    )


def _geometry(field: str) -> Carried:
    """MySQL's own format: the SRID in four bytes, lowest first, and then the WKB."""
    srid = f"(CAST(COALESCE({field}.srid, 0) AS BIGINT) + 4294967296)"
    prefix = " || ".join(f"CHR(MOD({srid} / {256**place}, 256))" for place in range(4))
    return _bytes(f"{prefix} || {_characters(f'{field}.wkb')}")
