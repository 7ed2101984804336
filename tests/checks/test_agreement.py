"""Generated rows of every type: the sampled path, the hashed path and plain Python find the same differences."""

import json
from contextlib import closing
from datetime import datetime

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from airflow_provider_flinkcdc.checks.repair import rewrite

LETTERS = st.characters(codec="utf-8", exclude_characters="\0")
TEXT = st.text(LETTERS, max_size=8) | st.sampled_from(["N", "1,a", " ", "a ", "\\", "'"])
TIMES = st.datetimes(datetime(1971, 1, 1), datetime(2037, 1, 1))
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers(2, 2**62) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)

# By column: MySQL's type, PostgreSQL's type, and values that both hold exactly.
COLUMNS = {
    "tiny": ("TINYINT(1)", "smallint", st.integers(-128, 127)),
    "flag": ("BOOLEAN", "boolean", st.booleans()),
    "big": ("BIGINT", "bigint", st.integers(-(2**63), 2**63 - 1)),
    "huge": ("BIGINT UNSIGNED", "numeric(20)", st.integers(0, 2**64 - 1)),
    "exact": ("DECIMAL(65,30)", "numeric", st.decimals(-(10**34), 10**34, places=30) | st.decimals(-99, 99, places=1)),
    "single": ("FLOAT", "real", st.floats(allow_nan=False, allow_infinity=False, width=32)),
    "wide": ("DOUBLE", "float8", st.floats(allow_nan=False, allow_infinity=False)),
    "bits": ("BIT(64)", "bit(64)", st.integers(0, 2**64 - 1)),
    "yr": ("YEAR", "smallint", st.just(0) | st.integers(1901, 2155)),
    "d": ("DATE", "date", st.dates()),
    "dt": ("DATETIME(6)", "timestamp", st.datetimes()),
    "ts": ("TIMESTAMP(6) NULL", "timestamptz", TIMES),
    "clock": ("TIME(6)", "time", st.times()),
    "padded": ("CHAR(8)", "char(8)", TEXT.map(lambda text: text.rstrip(" "))),
    "short": ("VARCHAR(8)", "varchar(8)", TEXT),
    "latin": ("VARCHAR(8) CHARSET latin1", "text", st.text("aAé€ ", max_size=3)),
    "long_text": ("TEXT", "text", TEXT | TEXT.map(lambda text: "x" * 1020 + text)),
    "label": ("ENUM('b', 'a,é', '')", "text", st.sampled_from(["b", "a,é", ""])),
    "labels": ("SET('a', 'b')", "text", st.sampled_from(["", "a", "a,b"])),
    "uid": ("CHAR(36)", "uuid", st.uuids().map(str)),
    "raw": ("VARBINARY(8)", "bytea", st.binary(max_size=8)),
    "lump": ("BLOB", "bytea", st.binary(max_size=8)),
    "doc": ("JSON", "jsonb", DOCUMENTS.map(lambda value: json.dumps(value, sort_keys=True))),
    "place": (
        "POINT",
        "bytea",
        st.binary(min_size=2, max_size=2).map(lambda x: bytes(4) + b"\1\1\0\0\0" + x + bytes(14)),
    ),
}
ROWS = st.fixed_dictionaries({name: st.none() | values for name, (_, _, values) in COLUMNS.items()})


def store(database, rows):
    def parameter(name, value):
        return f"{value:064b}" if name == "bits" and value is not None and database.engine == "postgres" else value

    with closing(database.connect()) as connection, connection.cursor() as cursor:
        cursor.execute("DELETE FROM t")
        cursor.executemany(
            f"INSERT INTO t VALUES (%s{', %s' * len(COLUMNS)})",
            [[key, *(parameter(name, row[name]) for name in COLUMNS)] for key, row in rows.items()],
        )


def test_every_path_agrees_with_python_and_a_rewrite_mends_it(every_pairing):
    sides = every_pairing
    for database in (sides.source, sides.target):
        types = ", ".join(f"{name} {spec[database.engine == 'postgres']}" for name, spec in COLUMNS.items())
        database.run(f"CREATE TABLE t (id INT PRIMARY KEY, {types}) {'CHARSET utf8mb4' * (database.engine == 'mysql')}")

    @settings(max_examples=10, phases=[Phase.generate])
    @given(ROWS, ROWS)
    def agree(one, other):
        # Each column gets a row in which it alone may differ.
        source = dict.fromkeys(range(len(COLUMNS)), one) | {100: other, 101: one}
        target = {key: one | {name: other[name]} for key, name in enumerate(COLUMNS)} | {100: other, 102: other}
        store(sides.source, source)
        store(sides.target, target)
        keys = {(str(key),) for key in source | target if source.get(key) != target.get(key)}
        columns = {name: 1 for name in COLUMNS if one[name] != other[name]}

        for full in (False, True):
            outcome = sides.outcome(full=full)
            assert set(outcome.confirmed["t"]) == keys
            assert outcome.result.tables[0].by_column == columns
        with sides.opened() as opened:
            assert rewrite(*opened, sorted(keys)) == len(keys)
        assert sides.check().verdict == "pass"

    agree()
