"""A table in terms that one server has, where MySQL and MariaDB each have types and collations of their own."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.mysql import types
from airflow_provider_flinkcdc.engines.mysql.ddl import BYTEWISE
from airflow_provider_flinkcdc.engines.mysql.foreign import column_for
from airflow_provider_flinkcdc.engines.mysql.statements import either, is_mariadb
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.sql.database import Database, remembered
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column

_BYTEWISE_IN_MARIADB = "utf8mb4_nopad_bin"


def as_the_server_has_it(table: MirroredTable, server: Database, *, keeps_collations: bool = False) -> MirroredTable:
    """Of one in MySQL's terms."""
    columns = tuple(_column(column, server) for column in table.source.columns)
    if keeps_collations:
        pairs = zip(table.source.columns, columns, strict=True)
        columns = tuple(own if own.type == other.type else other for own, other in pairs)
    return table if columns == table.source.columns else table.but(source=table.source.but(columns=columns))


def in_its_words(statement: str, server: Database) -> str:
    """Of DDL, which may name the collation that is chosen for a key."""
    return (
        statement.replace(f" COLLATE {BYTEWISE}", f" COLLATE {_BYTEWISE_IN_MARIADB}")
        if is_mariadb(server)
        else statement
    )


def _column(column: Column, server: Database) -> Column:
    is_lacking = column.type in (("json",) if is_mariadb(server) else ("uuid", *types.ADDRESSES))
    if is_lacking and (value := types.portable(column)):
        held = Portable("text") if value.kind == "json" else value
        column = column_for(column.name, held).but(nullable=column.nullable)
    if column.srid is not None and is_mariadb(server):
        column = column.but(srid=None)
    if not column.collation or column.collation.replace("utf8_", "utf8mb3_") in _collations(server):
        return column
    if not column.collation.endswith("_bin"):
        return column.but(
            collation=f"{column.charset}_{'unicode_520' if column.charset == 'utf8mb4' else 'general'}_ci"
        )
    is_bytewise = column.charset == "utf8mb4"
    bytewise = _BYTEWISE_IN_MARIADB if is_mariadb(server) else BYTEWISE
    return column.but(collation=bytewise if is_bytewise else f"{column.charset}_bin")


@remembered
def _collations(server: Database) -> set[str]:
    name = either("collation_name", "full_collation_name")
    rows = server.rows(f"SELECT {name} FROM information_schema.collation_character_set_applicability")
    return {name.replace("utf8_", "utf8mb3_") for (name,) in rows}
