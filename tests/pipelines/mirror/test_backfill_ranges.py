"""The ranges of a backfill hold every chosen row once, whatever the keys. Needs no Flink."""

import random
from collections import Counter
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.ledger.state import Bookmark
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.pipelines.mirror.key_ranges import condition, next_slice
from tests.support.flink_jobs import address_of, mirror_of, mirrored

ROWS = 60
PIECES = ["", " ", "\t", "\0", "a", "A", "á", "ä", "ß", "ss", "ch", "c", "h", "-", "_", "%", "'", "\\", "?", "0", "z"]


def text(*more):
    return lambda chance: "".join(chance.choices([*PIECES, *more], k=chance.randint(0, 3)))


def one_of(*values):
    return lambda chance: chance.choice(values)


def skewed(chance):
    return chance.choice([-(2**63), 0, 0, 0, 0, 2**53, 2**63 - 40]) + chance.randrange(40)


def moment(chance):
    day = chance.choice(["0000-00-00", "2025-00-00", "1582-10-10", "2025-03-30", "9999-12-31"])
    return f"{day} 02:30:00.{chance.choice(['0', '000001', '1', '5', '999999'])}"


KEYS = {
    "BIGINT": skewed,
    "BIGINT UNSIGNED": lambda chance: skewed(chance) + 2**63,
    "DECIMAL(65, 30)": lambda chance: f"{skewed(chance)}.{chance.randrange(3):030}",
    "DOUBLE": lambda chance: chance.choice([0.1, -1e-300, 1e300, 1 / 3]) * chance.randrange(20),
    "DATETIME(6)": moment,
    "TIMESTAMP(3)": lambda chance: f"2025-10-26 0{chance.randrange(4)}:30:00.{chance.randrange(12)}",
    "TIME(1)": lambda chance: f"{chance.choice(['-838', '-1', '-0', '0', '9', '100'])}:00:01.{chance.randrange(9)}",
    "YEAR": one_of(0, 1901, 1970, 2000, 2069, 2155),
    "ENUM('z', 'a', '10', '2', '')": one_of("z", "a", "10", "2", ""),
    "SET('z', 'a', 'm')": one_of("", "z", "a", "z,m", "a,m"),
    "VARBINARY(8)": lambda chance: bytes(chance.choices(b"\0 a\x80\xff", k=chance.randint(0, 3))),
    "BINARY(3)": lambda chance: bytes(chance.choices(b"\0 a\x80\xff", k=chance.randint(0, 3))),
    **{
        f"{type_}(8) COLLATE {collation}": values
        for type_ in ("VARCHAR", "CHAR")
        for collation, values in {
            "utf8mb4_0900_ai_ci": text("😀", "中"),
            "utf8mb4_0900_bin": text("😀", "\uffff"),
            "utf8mb4_general_ci": text("😀", "😁"),
            "utf8mb4_cs_0900_as_cs": text("č", "Ch"),
            "utf8mb3_unicode_ci": text("\u200b", "æ"),
            "latin1_german2_ci": text("ae", "€"),
            "utf16_bin": text("😀", "\uffff"),
            "gb18030_chinese_ci": text("中", "啊"),
        }.items()
    },
}


def fill(source, name, types, chance, rows=ROWS):
    """`n` names a row. The key is declared, and is not the primary one, in half of the tables."""
    key = [f"k{place}" for place in range(len(types))]
    columns = ", ".join(f"{column} {type_} NOT NULL" for column, type_ in zip(key, types, strict=True))
    index = f"{chance.choice(['PRIMARY KEY', 'UNIQUE'])} ({', '.join(chance.sample(key, len(key)))})"
    with closing(source.connect()) as connection, connection.cursor() as cursor:
        cursor.execute(f"SET sql_mode = ''; CREATE TABLE {name} (n INT, tag INT, {columns}, {index})")
        cursor.executemany(
            f"INSERT IGNORE INTO {name} VALUES ({', '.join(['%s'] * (len(key) + 2))})",
            [(n, chance.choice([None, 0, 1]), *(KEYS[type_](chance) for type_ in types)) for n in range(rows)],
        )
    return mirrored(source, name, key=tuple(key))


def assert_covered(source, tables, chance):
    mirror, where = mirror_of(tables), chance.choice([None, None, "tag = 1", "tag IS NULL OR NOT tag"])
    pacing = Pacing(parallelism=chance.choice([None, 1, 3]))
    names = mirror.table_names
    bookmark = Bookmark(tables=names, where=where, revision=1, load=0, to_copy=names, moved_at=0)
    read = Counter()
    with open_database(address_of(source)) as reader:
        chosen = Counter((t, n) for t in names for (n,) in reader.rows(f"SELECT n FROM {t} WHERE {where or 'TRUE'}"))
        while bookmark.to_copy:
            size = chance.randint(1, 20)
            ranges = next_slice(reader, mirror, bookmark, size, pacing)
            assert sum(each.rows for each in ranges) <= size
            for each in ranges:
                rows = reader.rows(f"SELECT n FROM {each.table} WHERE {condition(reader, mirror, each, where) or 1}")
                assert len(rows) == each.rows, each
                read.update((each.table, n) for (n,) in rows)
            assert read <= chosen
            ended = {each.table for each in ranges if each.through is None}
            to_copy = tuple(name for name in bookmark.to_copy if name not in ended)
            bookmark = bookmark.but(to_copy=to_copy, copied_through=ranges[-1].through)
    assert read == chosen
    assert chosen


@pytest.mark.parametrize("type_", KEYS)
def test_a_key_of_any_type_is_cut_into_ranges_of_the_asked_size_that_miss_no_row(source, type_):
    chance = random.Random(type_)

    assert_covered(source, [fill(source, "t", [type_], chance)], chance)


@pytest.mark.parametrize("seed", range(20))
def test_composite_keys_and_empty_tables_are_covered_by_slices_that_span_tables(source, seed):
    chance = random.Random(seed)
    tables = [
        fill(source, f"t{place}", chance.sample(list(KEYS), chance.randint(2, 3)), chance, rows)
        for place, rows in enumerate(chance.sample([0, 1, ROWS, ROWS], 4))
    ]

    assert_covered(source, tables, chance)
