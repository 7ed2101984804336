"""A value is the same from the copier, from the log and from a backfill.

Each type has the values at its edges, and random ones. Set FLINKCDC_SEED to draw others. MySQL, PostgreSQL and Flink
each run in another time zone, and none in UTC.
"""

import os
import random

import pytest

from tests.support import mysql_values, postgres_values
from tests.support.comparing import PAIRINGS, numbers
from tests.support.flink_jobs import every_table_of, mirror_of, refusals
from tests.support.generated_values import generated
from tests.support.plain_values import unequal_cells

SEED = int(os.environ.get("FLINKCDC_SEED", "1"))
ROWS = 40
COLUMNS = 12
# Enough for several chunks.
KEYED_ROWS = 6500
ODD_KEYS = {
    "mysql": [
        *("bigint unsigned", "int zerofill", "decimal(65,30)", "float", "double(12,4)", "bit(64)", "year", "date"),
        *("time(3)", "timestamp(6)", "datetime(1)", "varbinary(300)", "varchar(300)", "varchar(9) charset sjis"),
        *(type_ for type_ in mysql_values.KEY_TYPES if type_.startswith(("enum", "set"))),
    ],
    "postgres": [
        "boolean",
        "numeric",
        "real",
        "timestamptz(6)",
        "time(1)",
        "char(30)",
        "text",
        "mood",
        "uuid",
        "bytea",
    ],
}
LAX = "SET sql_mode = 'ALLOW_INVALID_DATES';"


class Values:
    """Tables with every type of the source's engine, and with the values that the target can hold."""

    def __init__(self, source, target_engine):
        self._source, self._target_engine = source, target_engine
        self._module = mysql_values if source.engine == "mysql" else postgres_values
        self._chance = random.Random(SEED)
        types = list(self._module.TYPES)
        groups = [types[start : start + COLUMNS] for start in range(0, len(types), COLUMNS)]
        self._rows = {f"values_{n}": self._drawn(group) for n, group in enumerate(groups)}
        self._keyed = [f"keyed_{n}" for n in range(len(self._module.KEY_TYPES))]
        if source.engine == "postgres":
            source.run(postgres_values.ENUM)
        for name, group in zip(self._rows, groups, strict=True):
            self._create(name, f"id INT PRIMARY KEY, n INT, {', '.join(f'c{n} {t} NULL' for n, t in enumerate(group))}")
        self.insert(0)
        self._create_keyed()

    def insert(self, first_id):
        for name, rows in self._rows.items():
            listed = ", ".join(f"({first_id + n}, 0, {', '.join(row)})" for n, row in enumerate(rows))
            self._run(f"INSERT INTO {name} VALUES {listed}")

    def change(self):
        """The first rows take their neighbours' values, and the others keep theirs through an update."""
        for name, rows in self._rows.items():
            updates = (", ".join(f"c{place} = {value}" for place, value in enumerate(row)) for row in rows)
            self._run("; ".join(f"UPDATE {name} SET {each} WHERE id = {n + 1}" for n, each in enumerate(updates)))
            self._run(
                f"UPDATE {name} SET n = 1 WHERE id >= 100; UPDATE {name} SET id = id + 1000 WHERE id % 2 = 1;"
                f"DELETE FROM {name} WHERE id % 7 = 3"
            )
        self._run(
            ";".join(
                f"DELETE FROM {name} WHERE n = 0; UPDATE {name} SET id = -id WHERE n = 1;"
                f"UPDATE {name} SET n = -n WHERE n = 2"
                for name in self._keyed
            )
        )

    def _drawn(self, types):
        columns = []
        for type_ in types:
            values = self._edges(type_, self._module.TYPES)
            drawn = (generated(self._chance, self._source.engine, type_) for _ in range(ROWS - 1 - len(values)))
            columns.append([*values, *("NULL" if value is None else str(value) for value in drawn), "NULL"])
        return list(zip(*columns, strict=True))

    def _edges(self, type_, listed, *, is_key=False):
        values = [str(value) for value in listed[type_]]
        if self._source.engine == self._target_engine == "postgres" and not is_key:
            return values + postgres_values.OWN_VALUES.get(type_, [])
        if (self._source.engine, self._target_engine) == ("mysql", "postgres"):
            lacking = ("\\0", "02-30", *(("0000-", "-00") if is_key else ()))
            values = [value for value in values if not any(part in value for part in lacking)]
            return [value for value in values if value != "4"] if "nul\\0" in type_ else values
        return values

    def _create_keyed(self):
        for name, type_ in zip(self._keyed, self._module.KEY_TYPES, strict=True):
            keys = self._edges(type_, self._module.KEY_TYPES, is_key=True)
            self._create(name, f"k {type_}, n INT, id INT, PRIMARY KEY (k, n)")
            rows = ", ".join(f"({key}, {n}, {3 * place + n + 1})" for place, key in enumerate(keys) for n in range(3))
            self._run(f"INSERT INTO {name} VALUES {rows}")
            if type_ in ODD_KEYS[self._source.engine]:
                more = numbers(self._source, KEYED_ROWS // len(keys))
                self._run(
                    f"INSERT INTO {name} SELECT k, numbers.n + 2, numbers.n * 100 + id"
                    f" FROM {name}, {more} WHERE {name}.n = 0"
                )

    def _create(self, name, columns):
        ending = "CHARSET utf8mb4" if self._source.engine == "mysql" else ""
        self._run(f"CREATE TABLE {name} ({columns}) {ending}")

    def _run(self, sql):
        self._source.run(LAX + sql if self._source.engine == "mysql" else sql)


@pytest.fixture(scope="module")
def mysql_server(shared_server):
    return shared_server("mysql_for_odd_logs")


def create_charsets(source):
    """A row for each character set, with those that it has of the first alphabets, and of a sample of the rest."""
    rest = random.Random(SEED).sample([*range(0x2000, 0xD800), *range(0xE000, 0x10400)], 300)
    characters = "".join(map(chr, [*range(1, 0x180), *range(0x180, 0x1100, 17), *rest, 0x1F600, 0x10FFFF]))
    names = [name for name, *_ in source.rows("SHOW CHARACTER SET") if name != "binary"]
    columns = ", ".join(f"in_{name} MEDIUMTEXT CHARSET {name}" for name in names)
    inserts = (
        f"INSERT INTO charsets (id, in_{name}) VALUES ({n}, REPLACE(CONVERT(@all USING {name}), '?', ''))"
        for n, name in enumerate(names)
    )
    source.run(
        f"{LAX} CREATE TABLE charsets (id INT PRIMARY KEY, {columns});"
        f"SET @all = _utf8mb4 X'{characters.encode().hex()}'; {'; '.join(inserts)}"
    )


def unequal(mirror, source, target):
    return [cell for table in mirror.tables for cell in unequal_cells(table, source, target)]


@pytest.mark.parametrize(("reading", "writing"), PAIRINGS)
def test_every_type_arrives_exactly_as_a_value_and_as_a_key(make_database, jobs, tmp_path, reading, writing):
    source, target = make_database(reading), make_database(writing)
    values = Values(source, writing)
    if reading == "mysql":
        create_charsets(source)
    mirror = mirror_of(every_table_of(source), tmp_path, parallelism=2)
    assert refusals(mirror, source, target) == []

    job = jobs.stream(mirror, source, target)
    jobs.catch_up(job, mirror, source)
    assert unequal(mirror, source, target) == [], "after the first copy"
    assert refusals(mirror, source, target) == [], "the tables that we create must fit"

    values.insert(100)
    if reading == "mysql":
        source.run("UPDATE charsets SET id = id + 100")
    jobs.catch_up(job, mirror, source)
    assert unequal(mirror, source, target) == [], "after inserts"

    values.change()
    jobs.catch_up(job, mirror, source)
    assert unequal(mirror, source, target) == [], "after updates, deletes and changes of keys"

    jobs.cancel(job)
    jobs.end(job)
    target.run("; ".join(f"DELETE FROM {name}" for name in mirror.table_names))
    state, backfill = jobs.batch(mirror, source, target, readers=2)
    assert state == "FINISHED", jobs.failure(backfill)
    assert unequal(mirror, source, target) == [], "after a backfill"
