"""Random changes of one table's columns, and of its rows under them."""

import json
from datetime import datetime
from decimal import Decimal

# Each family of types from narrow to wide.
TYPES = {
    "number": ["SMALLINT", "INT", "BIGINT", "DECIMAL(22,2)", "DECIMAL(24,4)"],
    "text": ["CHAR(8)", "VARCHAR(8)", "VARCHAR(300)", "TEXT"],
}
NAMES = ("a", "b", "c", "d", "unit price")


class ChangingColumns:
    """It keeps its own account of the columns, so each of its statements has to be run."""

    TABLE = "CREATE TABLE things (id INT PRIMARY KEY)"

    def __init__(self, engine, chance):
        self._is_mysql, self._chance, self._families = engine == "mysql", chance, {}

    def statement(self):
        chance, free = self._chance, [name for name in NAMES if name not in self._families]
        kinds = [self._write] * 4 + [self._add] * 3 * bool(free)
        if self._families:
            kinds += [self._drop, self._retype, self._retype, self._replace, *[self._rename] * bool(free)]
        return chance.choice(kinds)(chance.choice([*self._families] or [None]), chance.choice(free or [None]))

    def _write(self, *_):
        key, names = self._chance.randint(1, 9), "".join(f", {self._quoted(name)}" for name in self._families)
        values = "".join(f", {self._value(family)}" for family in self._families.values())
        return f"DELETE FROM things WHERE id = {key}; INSERT INTO things (id{names}) VALUES ({key}{values})"

    def _add(self, _, name):
        family = self._families[name] = self._chance.choice([*TYPES])
        value = self._value(family)
        rest = self._chance.choice(["", f"DEFAULT ({value})", f"NOT NULL DEFAULT ({value})"])
        place = self._chance.choice(["", "FIRST"]) if self._is_mysql else ""
        return f"ALTER TABLE things ADD {self._quoted(name)} {self._chance.choice(TYPES[family])} {rest} {place}"

    def _drop(self, name, _):
        del self._families[name]
        return f"ALTER TABLE things DROP COLUMN {self._quoted(name)}"

    def _replace(self, name, _):
        return f"{self._drop(name, None)}; {self._write()}; {self._add(None, name)}"

    def _rename(self, name, new):
        self._families[new] = self._families.pop(name)
        return f"ALTER TABLE things RENAME COLUMN {self._quoted(name)} TO {self._quoted(new)}"

    def _retype(self, name, _):
        type_ = self._chance.choice(TYPES[self._families[name]])
        return f"ALTER TABLE things {'MODIFY {} {}' if self._is_mysql else 'ALTER {} TYPE {}'}".format(
            self._quoted(name), type_
        )

    def _value(self, family):
        number = self._chance.randrange(10**7)
        return f"{number / 10**4:.4f}" if family == "number" else f"'é{number}'"

    def _quoted(self, name):
        return f"`{name}`" if self._is_mysql else f'"{name}"'


def columns_of(database, table):
    schema = "DATABASE()" if database.engine == "mysql" else "current_schema()"
    query = f"SELECT column_name FROM information_schema.columns WHERE table_schema = {schema} AND table_name = %s"
    return [name for (name,) in database.rows(f"{query} ORDER BY ordinal_position", [table])]


def plain_rows(database, table, columns):
    """Equal for equal values, whatever their types are."""
    quote = "`{}`" if database.engine == "mysql" else '"{}"'
    rows = database.rows(f"SELECT {', '.join(map(quote.format, columns))} FROM {table}")
    return {tuple(map(_plain, row)) for row in rows}


def _plain(cell):
    if isinstance(cell, int | Decimal):
        return f"{Decimal(cell).normalize():f}"
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=None).isoformat()
    return json.dumps(cell) if isinstance(cell, dict) else str(cell).rstrip(" ")
