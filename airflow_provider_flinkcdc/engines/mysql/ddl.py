"""The tables that a mirror creates."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_provider_flinkcdc.engines.mysql.dialect import MySqlDialect, has_binary_labels
from airflow_provider_flinkcdc.engines.mysql.types import BINARIES, TEXTS, has_hidden_labels
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql_target import lookup_columns
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column

BYTEWISE = "utf8mb4_0900_bin"
"""The only collation of text that tells apart both `a` from `A` and `a` from `a `."""

quote = MySqlDialect().quote

_MAX_KEY_BYTES = 3072
_MAX_FIXED_WIDTH = 32
# While DDL waits for a long query, everything else that uses the table waits for the DDL.
_SHORT_LOCK_WAIT = "SET SESSION lock_wait_timeout = 15"


def run(database: Database, statement: str) -> None:
    database.configure(_SHORT_LOCK_WAIT)
    try:
        database.execute(statement)
    except Rejected as rejection:
        # An ALTER is atomic, so this one has run already.
        if not re.search("Duplicate column name|Can't DROP", str(rejection)):
            raise


def target_ddl(table: MirroredTable) -> str:
    """Only the columns and the key: any other constraint could refuse rows that arrive out of order."""
    columns = [column_ddl(target_column(table, column)) for column in table.columns]
    if table.key:
        columns.append(f"PRIMARY KEY ({key_ddl(table)})")
    elif lookup := lookup_columns(table):
        columns.append(f"KEY flinkcdc_rows ({index_parts(table, lookup)})")
    parts = ",\n  ".join(columns)
    return f"CREATE TABLE IF NOT EXISTS {quote(table.target)} (\n  {parts}\n) ENGINE=InnoDB ROW_FORMAT=DYNAMIC"


def target_column(table: MirroredTable, column: Column) -> Column:
    """The source's column, but a text key is compared as bytes, so that no two of the source's keys are one here."""
    if has_hidden_labels(column):
        length = column.length or 1
        type_, full_type = ("varchar", f"varchar({length})") if length <= 255 else ("text", "text")
        column = column.but(type=type_, full_type=full_type, length=length if type_ == "varchar" else 2**16 - 1)
    if column.name not in table.key or column.type not in TEXTS:
        return column
    # CHAR keeps no trailing spaces, so its own character set will do.
    if column.type == "char":
        return column.but(collation=f"{column.charset}_bin")
    if column.type != "varchar" and column.charset != "utf8mb4":
        # These are measured in bytes, and the same text may now need more.
        column = column.but(type="longtext", full_type="longtext")
    return column.but(charset="utf8mb4", collation=BYTEWISE)


def column_ddl(column: Column) -> str:
    return f"{quote(column.name)} {type_ddl(column)} {'NULL' if column.nullable else 'NOT NULL'}"


def type_ddl(column: Column) -> str:
    parts = [column.full_type]
    if column.charset and column.collation:
        parts.append(f"CHARACTER SET {column.charset} COLLATE {column.collation}")
    elif has_binary_labels(column):
        parts.append("CHARACTER SET binary")
    if column.srid is not None:
        parts.append(f"SRID {column.srid}")
    return " ".join(parts)


def key_ddl(table: MirroredTable) -> str:
    return index_parts(table, table.key)


def index_parts(table: MirroredTable, names: Sequence[str]) -> str:
    """Columns too long for an index share the room that the others leave, as prefixes."""
    columns = [target_column(table, table.source.column(name)) for name in names]
    room = _MAX_KEY_BYTES
    parts = {}
    for place, column in enumerate(sorted(columns, key=_width)):
        share = room // (len(columns) - place)
        fits = _width(column) <= share and not column.type.endswith(("text", "blob"))
        prefix = min(share, _width(column)) // _unit(column)
        if column.type in ("tinytext", "tinyblob"):
            prefix = min(prefix, 255 // _unit(column))
        parts[column.name] = quote(column.name) + ("" if fits else f"({prefix})")
        room -= min(share, _width(column))
    return ", ".join(parts[name] for name in names)


def _unit(column: Column) -> int:
    return 1 if column.charset in (None, "ascii", "latin1") else 4


def _width(column: Column) -> int:
    """The most bytes that it takes in an index."""
    if column.type in (*TEXTS, *BINARIES):
        return (column.length or 0) * _unit(column)
    return _MAX_FIXED_WIDTH if column.type in ("decimal", "uuid", "inet6") else 8
