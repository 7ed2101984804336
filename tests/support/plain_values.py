"""Compares two tables by plain SELECT, cell by cell, on one engine or on two. It shares no code with the checks."""

import json
import re
import struct
from contextlib import closing
from decimal import Decimal
from os.path import commonprefix

_TIMES = ("date", "datetime", "timestamp", "timestamptz", "time")
_NUMBERS = re.compile(r"(tiny|small|medium|big)?int[248]?|decimal|numeric|year|bit")


def unequal_cells(table, source, target):
    """Of a `MirroredTable` whose column `id` tells its rows apart. Each is a column, an id and the two values."""
    theirs, ours = (_rows(table, database, is_crossing=source.engine != target.engine) for database in (source, target))
    assert theirs, f"{table.name} is empty"
    lone = [(table.name, key, key in theirs, key in ours) for key in theirs.keys() ^ ours.keys()]
    return lone + [
        (column.name, column.full_type[:60], key, *_where_they_differ(repr(expected), repr(found)))
        for key in theirs.keys() & ours.keys()
        for column, expected, found in zip(table.columns, theirs[key], ours[key], strict=True)
        if expected != found
    ]


def _where_they_differ(*texts):
    start = max(len(commonprefix(texts)) - 20, 0)  # noqa: RUF071 - these are no paths
    return (text[start : start + 80] for text in texts)


def _rows(table, database, *, is_crossing):
    mark = "`" if database.engine == "mysql" else '"'
    names = [mark + name.replace(mark, mark * 2) + mark for name in (table.name, *(c.name for c in table.columns))]
    cells = [_selected(database.engine, column, name) for column, name in zip(table.columns, names[1:], strict=True)]
    with closing(database.connect()) as connection, connection.cursor() as cursor:
        if database.engine == "mysql":
            connection.decoders = {}
        cursor.execute(f"SELECT id, {', '.join(cells)} FROM {names[0]}")
        rows = cursor.fetchall()
    found = {int(key): list(map(_meaning, table.columns, row)) if is_crossing else row for key, *row in rows}
    assert len(found) == len(rows), f"{table.name} holds a row twice"
    return found


def _selected(engine, column, name):
    """As the server prints it, with every digit."""
    if engine == "postgres":
        is_bytes = column.type == "bytea" or re.search("binary|blob|geom|point|line|polygon", column.type)
        is_bytes = is_bytes or (column.type in ("enum", "set") and not column.charset)
        return name if is_bytes else f"{name}::text"
    if column.type in ("float", "float4", "double", "float8"):
        return f"CONCAT(CAST({name} * 1e0 AS JSON))"
    return f"{name} + 0" if column.type == "bit" else name


def _meaning(column, cell):
    """`column` is the source's."""
    if not isinstance(cell, str):
        return cell
    if column.type in _TIMES:
        is_zero = column.type != "time" and re.match(r"0000|\d+-00|\d+-\d+-00", cell)
        return None if is_zero else re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", cell.removesuffix("+00"))
    match column.type:
        case "bool":
            return {"true": "1", "false": "0"}.get(cell, cell)
        case "float" | "float4":
            return struct.pack("f", float(cell))
        case "double" | "float8":
            return float(cell)
        case "json" | "jsonb":
            return json.loads(cell, parse_float=Decimal)
    return Decimal(cell) if _NUMBERS.fullmatch(column.type) else cell
