"""Every MySQL type, with values at its edges, as SQL."""

import json


def texts(*values):
    return ["'" + value.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'" for value in values]


def _integers():
    for name, bits in {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}.items():
        yield name, [-(2 ** (bits - 1)), -1, 0, 2 ** (bits - 1) - 2, 2 ** (bits - 1) - 1]
        for sign in ("unsigned", "zerofill"):
            yield f"{name} {sign}", [0, 9, 2 ** (bits - 1), 2**bits - 2, 2**bits - 1]


def _times():
    for digits in range(7):
        most, least = "." + "999999"[:digits].ljust(1, "0"), "." + "000001"[6 - digits :].ljust(1, "0")
        yield (
            f"datetime({digits})",
            texts(
                *(f"0001-01-01 00:00:00{least}", "0069-06-01 12:00:00", f"1000-01-01 00:00:00{most}"),
                *("1582-10-04 23:59:59", "1582-10-15 00:00:00", f"1969-12-31 23:59:59{most}", "1970-01-01 00:00:00"),
                *(f"2024-11-03 01:30:00{least}", "2024-03-31 02:30:00", f"9999-12-31 23:59:59{most}"),
                *(
                    "2024-03-10 02:30:00",
                    "1582-10-10 12:00:00",
                    "0000-00-00",
                    f"2020-00-15 01:02:03{most}",
                    "2023-02-30",
                ),
            ),
        )
        yield (
            f"timestamp({digits})",
            texts(
                *("0000-00-00 00:00:00", "1970-01-01 00:00:01", f"2024-03-10 02:30:00{least}", "2024-03-10 07:00:00"),
                *("2024-11-03 05:30:00", "2024-11-03 06:30:00", f"2038-01-19 03:14:07{most}"),
            ),
        )
        yield (
            f"time({digits})",
            texts(
                *("-838:59:59", f"-25:00:01{most}", f"-01:00:01{least}", "-01:02:03", "00:00:00", f"00:00:07{least}"),
                *(f"23:59:59{most}", "24:00:00", "838:59:59", "-05:00:00", "-00:30:00", f"-00:00:01{least}"),
            ),
        )


_ODD_TEXT = texts("", "a", "A ", " b", 'it\'s \\ "q" %_?:x', "é€ß", "line\nbreak\ttab\0nul", "NULL", "true")
_WIDE_TEXT = [*_ODD_TEXT, *texts("日本語 😀", "b\ufeffom\uffff")]
_BYTES = ["X''", "X'01'", "X'6100'", "X'0061'", "X'FFFE80C3'", "X'275C2200'", "X'2020'"]
_SHAPES = {
    "point": "POINT(1.5 -2.25)",
    "linestring": "LINESTRING(0 0, 0.1 0.30000000000000004)",
    "polygon": "POLYGON((0 0, 0 4, 4 4, 4 0, 0 0), (1 1, 2 1, 2 2, 1 1))",
    "multipoint": "MULTIPOINT((1 1), (2 2))",
    "multilinestring": "MULTILINESTRING((0 0, 1 1), (2 2, 3 3))",
    "multipolygon": "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",
    "geometrycollection": "GEOMETRYCOLLECTION(POINT(1 1), LINESTRING(0 0, 1 1))",
}
_DOCUMENTS = [
    {"b": [1, 2.5, None, True], "a": {"é😀": 'q"\\\n\u0001'}, "": {}},
    [9223372036854775807, -9223372036854775808, 18446744073709551615, 4294967295, 65535, -32768],
    [0.1, 1.0, 19.99, -1234.56789],
    {"long": "x" * 70_000},
    *("text", "", 0, None, False, []),
]

KEY_TYPES = {
    **dict(_integers()),
    "tinyint(1)": [-128, 0, 1, 5, 127],
    "decimal(5,2)": ["-999.99", "0", "0.10", "999.99"],
    "decimal(10,4) zerofill": ["0", "12.5"],
    "decimal(38,0)": ["9" * 38, "9" * 37 + "8", "-1"],
    "decimal(65,30)": [f"{'9' * 35}.{'9' * 30}", f"{'9' * 35}.{'9' * 29}8", f"-0.{'0' * 29}1", "0"],
    "double": ["0.1e0", "0.30000000000000004e0", "-1.7976931348623157e308", "5e-324", "2e-3", "1e23", "0e0"],
    "double(12,4)": ["0.1", "-12345678.9012"],
    "double unsigned": ["1.5", "1e300"],
    "double zerofill": ["1.5", "0.30000000000000004e0"],
    "float": ["0", "0.1", "-1.5", "1234567", "1234568", "1e-30", "1e-45", "3.4028234e38"],
    "float(7,2)": ["0.1", "-99999.99"],
    **{f"bit({bits})": sorted({0, 1, 2 ** (bits - 1), 2**bits - 1, 0x0102 % 2**bits}) for bits in (1, 2, 8, 9, 33, 64)},
    "year": [0, 1901, 1969, 2000, 2155],
    "date": texts(
        *("0001-01-01", "0069-12-31", "1000-01-01", "1582-10-10", "1969-12-31", "2024-02-29", "9999-12-31"),
        *("0000-00-00", "0000-01-01", "2020-00-01", "2020-01-00", "2023-02-30"),
    ),
    **dict(_times()),
    "char(30)": _WIDE_TEXT[:2] + _WIDE_TEXT[3:],
    "char(255) charset latin1": _ODD_TEXT[:2] + _ODD_TEXT[3:],
    "varchar(300)": _WIDE_TEXT,
    "varchar(30) collate utf8mb4_bin": _WIDE_TEXT,
    **{f"varchar(30) charset {name}": _ODD_TEXT[:2] + _ODD_TEXT[3:] for name in ("latin1", "utf8mb3", "ucs2")},
    **{f"varchar(30) charset {name}": _WIDE_TEXT[:2] + _WIDE_TEXT[3:] for name in ("utf16", "utf16le", "utf32")},
    "char(9) charset utf16": texts("a", "é b", "\ufeffmark", "\ufffemark"),
    "char(9) charset ucs2": texts("a", "\ufeffmark"),
    "char(9) charset utf32": texts("a", "\ufeffmark", "😀"),
    "varchar(9) charset latin1 collate latin1_bin": ["X'C381'", "X'8D8F909D'", "X'80'"],
    "varchar(9) charset gbk": ["X'A892'", *texts("表\\")],
    "varchar(9) charset sjis": texts("表", "ｱ", "a"),
    "binary(4)": _BYTES,
    "varbinary(300)": _BYTES,
    "enum('a','b,c','it''s','é','日本',' x','2','1','')": list(range(1, 10)),
    "enum('ü','b') charset latin1": [1, 2],
    r"enum('a\\b','line\nbreak','it''''s','nul\0')": [1, 2, 3, 4],
    "enum('a','b')": ["'no such label'", 1, 2],
    "enum('a',X'ff') charset binary": [1, 2],
    "set('a','it''s','é','x y','1')": [0, 1, 2, 6, 16, 31],
    f"set({','.join(f'{chr(39)}s{n}{chr(39)}' for n in range(64))})": [0, 2**62, 2**63, 2**64 - 1],
}
"""Types that may be a primary key, with values that differ as keys."""

TYPES = {
    **KEY_TYPES,
    "enum('😀','😁!','?','b') collate utf8mb4_bin": [1, 2, 3, 4],
    r"set('😀','a\\b','?') collate utf8mb4_bin": [0, 1, 2, 4, 7],
    "set('a','é') charset binary": [0, 1, 2, 3],
    **dict.fromkeys(("tinytext", "text", "mediumtext"), _WIDE_TEXT),
    "longtext": ["REPEAT('é😀', 30000)"],
    "text charset latin1": _ODD_TEXT,
    **dict.fromkeys(("tinyblob", "blob", "mediumblob"), _BYTES),
    "longblob": [f"REPEAT(X'{bytes(range(256)).hex()}', 500)"],
    "json": [
        *texts(*(json.dumps(document, ensure_ascii=False) for document in _DOCUMENTS)),
        "JSON_ARRAY(1e10, 1e15, 1e16, 1.2345678901234567e7, 1.2345678901234567e-4, 5e-324, 1.7976931348623157e308)",
        "JSON_OBJECT('price', 12.50, 'a.\"b', JSON_ARRAY(12345678901234567890.123456789, CAST(7 AS DECIMAL)))",
        "JSON_ARRAY(DATE '2024-02-29', TIME '-01:02:03.5', TIMESTAMP '2024-03-10 02:30:00.25', X'00FF', b'101')",
        "CAST(0.10 AS JSON)",
    ],
    **{name: [f"ST_GeomFromText('{shape}', {srid})" for srid in (0, 4326)] for name, shape in _SHAPES.items()},
    "geometry": ["ST_GeomFromText('GEOMETRYCOLLECTION EMPTY')", "ST_GeomFromText('POINT(1 2)', 32633)"],
    "point srid 3857": ["ST_GeomFromText('POINT(1 2)', 3857)"],
}
