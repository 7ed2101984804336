"""How a mirror's job writes rows to a MySQL target."""

import hashlib
import hmac
import re
from contextlib import contextmanager

import pymysql
from pymysql.constants import ER

from airflow_provider_flinkcdc.model.results import HeldRow

_ABOUT_VALUES = (
    *(ER.BAD_NULL_ERROR, ER.DATA_TOO_LONG, ER.WARN_DATA_OUT_OF_RANGE, ER.WARN_DATA_TRUNCATED),
    *(ER.TRUNCATED_WRONG_VALUE, ER.TRUNCATED_WRONG_VALUE_FOR_FIELD),
)


@contextmanager
def transaction(connection):
    with connection.cursor() as cursor:
        connection.begin()
        try:
            yield cursor
        except Exception:
            if connection.open:
                connection.rollback()
            raise
        connection.commit()


def write(cursor, plan, table, changes):
    """`changes` has, by key, a source's row and whether it stays. Gives the rows that the target refused, by key."""
    origin = {table.origin_column: table.name} if table.origin_column else {}
    keyed = [key.column for key in table.key]

    def shaped(row, columns):
        return origin | {column.target: _written(plan, column, row.get(column.name)) for column in columns}

    def upsert(rows):
        written = [shaped(row, table.columns) for row in rows]
        updates = ", ".join(f"{column} = VALUES({column})" for column in map(quoted, written[0]))
        into = f"{quoted(table.target)} ({_names(written)})"
        cursor.execute(f"INSERT INTO {into} VALUES {_values(written)} ON DUPLICATE KEY UPDATE {updates}")

    def refused_of(rows):
        try:
            upsert(rows.values())
        except pymysql.MySQLError as error:
            if error.args[0] not in _ABOUT_VALUES:
                raise
            if len(rows) > 1:
                return {key: held for each in rows.items() for key, held in refused_of(dict([each])).items()}
            ((key, row),) = rows.items()
            target = re.search("olumn '(.*?)'", error.args[1])[1]
            column = next(column.name for column in table.columns if column.target.lower() == target.lower())
            return {
                key: HeldRow(table=table.name, key=[str(row[k]) for k in keyed], column=column, error=error.args[1])
            }
        return {}

    key_columns = [column for column in table.columns if column.name in keyed]
    if gone := [shaped(row, key_columns) for row, stays in changes.values() if not stays]:
        cursor.execute(f"DELETE FROM {quoted(table.target)} WHERE ({_names(gone)}) IN ({_values(gone)})")
    come = {key: row for key, (row, stays) in changes.items() if stays}
    return refused_of(come) if come else {}


def literal(value):
    return f"X'{value.hex()}'" if isinstance(value, bytes) else pymysql.converters.escape_item(value, "utf8mb4")


def quoted(name):
    return f"`{name.replace('`', '``')}`"


def _written(plan, column, value):
    if value is None or not (column.hashed or column.mask is not None):
        return value
    if not column.hashed:
        return column.mask
    text = value if isinstance(value, bytes) else str(value).encode()
    return (hmac.new(plan.hash_key.encode(), text, "sha256") if plan.hash_key else hashlib.sha256(text)).hexdigest()


def _names(rows):
    return ", ".join(map(quoted, rows[0]))


def _values(rows):
    return ", ".join(f"({', '.join(map(literal, row.values()))})" for row in rows)
