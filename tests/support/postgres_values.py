"""Every PostgreSQL type that a mirror copies, with values at its edges, as SQL."""

import json


def texts(*values):
    return ["'" + value.replace("'", "''") + "'" for value in values]


def _times():
    for digits in (0, 1, 3, 6):
        most = "." + "999999"[:digits].ljust(1, "0")
        moments = (
            *("0001-01-01 00:00:00", "1500-01-01 12:00:00", "1582-10-10 00:00:00", f"1969-12-31 23:59:59{most}"),
            *("2024-03-10 02:30:00", "2024-11-03 05:30:00", "2024-11-03 06:30:00", f"9999-12-31 23:59:59{most}"),
        )
        yield f"timestamp({digits})", texts(*moments)
        yield f"timestamptz({digits})", texts(*moments)
        yield f"time({digits})", texts("00:00:00", "02:30:00", f"23:59:59{most}", "24:00:00")


_TEXT = texts("", "a", "A ", " b", 'it\'s \\ "q" %_?:x', "é€ß日本語 😀", "line\nbreak\ttab\rend", "NULL", "\\N", "\\.")
_DOCUMENTS = [{"b": [1, 2.5, None, True], "a": {"é😀": 'q"\\\n\u0001'}, "": {}}, [2**63, -(2**63)], "text", 0, None, []]

ENUM = "CREATE TYPE mood AS ENUM ('low', 'it''s', 'é 😀', 'a\\b', '')"

KEY_TYPES = {
    "boolean": ["true", "false"],
    **{f"int{size}": texts(str(-(2 ** (8 * size - 1))), "0", str(2 ** (8 * size - 1) - 1)) for size in (2, 4, 8)},
    "numeric(5,2)": texts("-999.99", "0", "0.10"),
    "numeric(65,30)": texts(f"{'9' * 35}.{'9' * 30}", f"-0.{'0' * 29}1"),
    "numeric": texts("0", "1.500", "-1e20", "0.000001"),
    "real": texts("0", "0.1", "1234567", "1234568", "1e-45", "3.4028235e38", "-3.4028235e38"),
    "float8": texts("0", "0.1", "0.30000000000000004", "5e-324", "1e23", "-1.7976931348623157e308"),
    "date": texts("0001-01-01", "1582-10-10", "1969-12-31", "2024-02-29", "9999-12-31"),
    **dict(_times()),
    "char(30)": _TEXT,
    "varchar(30)": _TEXT,
    "text": _TEXT,
    "mood": texts("low", "it's", "é 😀", "a\\b", ""),
    "uuid": texts("00000000-0000-0000-0000-000000000000", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
    "bytea": texts(r"\x", r"\x00", r"\x6100", r"\x275c2200", r"\xfffe80c3"),
}
"""Types that may be a primary key, with values that differ as keys."""

TYPES = {
    **KEY_TYPES,
    # Too long and too random to be kept in its row, so the log leaves it out of an update that does not change it.
    "varchar": ["(SELECT string_agg(md5(n::text), 'é') FROM generate_series(1, 2000) n)"],
    **dict.fromkeys(("json", "jsonb"), texts(*map(json.dumps, _DOCUMENTS), "[12.50, 0.1234567890123456789012345]")),
}

OWN_VALUES = {
    "numeric": texts("NaN", "Infinity", "-Infinity", "1e-400", "1e400"),
    "numeric(5,2)": texts("NaN"),
    **dict.fromkeys(("real", "float8"), texts("NaN", "Infinity", "-Infinity", "-0")),
    "date": texts("infinity", "-infinity", "0044-03-15 BC", "12345-01-01"),
    **dict.fromkeys(
        ("timestamp(6)", "timestamptz(6)"),
        texts("infinity", "-infinity", "0044-03-15 12:00:00.5 BC", "12345-01-01 00:00:00"),
    ),
    "json": texts(' { "a" : 1, "a" : 2e0 } ', r'"\u0000"'),
}
"""Values that no other engine holds."""
