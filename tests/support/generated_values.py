"""Random values of a MySQL or PostgreSQL type, as SQL."""

import json
import math
import re
import struct
import uuid
from datetime import datetime, timedelta

from tests.support import mysql_values, postgres_values

_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64, "int2": 16, "int4": 32, "int8": 64}
_LETTERS = "aZ09 '\"\\%_?:,\n\t\r\x1a\x7féß€"
_RARE_LETTERS = "ЖѾ語\u2028\ufeff😀\U0010ffff"


def generated(chance, engine, type_):
    """None for a type with so few values, or such odd ones, that its edges will do."""
    texts = mysql_values.texts if engine == "mysql" else postgres_values.texts
    name = re.match(r"\w+", type_)[0]
    sizes = [int(size) for size in re.findall(r"(?<=[(,])\d+(?=[,)])", type_)]
    is_signed = not re.search("unsigned|zerofill", type_)
    sign = chance.choice(["", "-"]) if is_signed else ""
    if name in _BITS or name == "bit":
        bits = sizes[0] if name == "bit" else _BITS[name] - is_signed
        return f"{sign * (name != 'bit')}{chance.getrandbits(chance.randint(1, bits))}"
    match name:
        case "decimal" | "numeric":
            precision, scale = sizes or (40, chance.randint(10, 30))
            whole = _digits(chance, chance.randint(0, precision - scale))
            return f"{sign}0{whole}.{_digits(chance, chance.randint(0, scale))}0"
        case "float" | "double" | "real" | "float8":
            number = chance.uniform(1, 9999) if sizes else _binary_fraction(chance, name in ("float", "real"))
            return f"'{sign}{number!r}'"
        case "year":
            return chance.randint(1901, 2155)
        case "date":
            return f"'{_moment(chance, 1, 9999).date()}'"
        case "datetime" | "timestamp" | "timestamptz":
            years = (1971, 2038) if (engine, name) == ("mysql", "timestamp") or chance.random() < 0.5 else (1, 9999)
            return f"'{_moment(chance, *years)}.{_digits(chance, sizes[0])}0'"
        case "time":
            hours = f"{sign}{chance.choice([0, chance.randrange(838)])}" if engine == "mysql" else chance.randrange(24)
            minutes, seconds = (chance.choice([0, chance.randrange(60)]) for _ in range(2))
            return f"'{hours}:{minutes:02}:{seconds:02}.{_digits(chance, chance.choice([0, sizes[0]]))}0'"
        case "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext":
            return texts(_text(chance, min([*sizes, 40]), is_wide="charset" not in type_))[0]
        case "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "bytea":
            data = chance.randbytes(chance.randint(0, min([*sizes, 255]))).hex()
            return f"X'{data}'" if engine == "mysql" else rf"'\x{data}'"
        case "uuid":
            return f"'{uuid.UUID(int=chance.getrandbits(128))}'"
        case "json" | "jsonb":
            document = texts(json.dumps([_document(chance, 3)], ensure_ascii=False))[0]
            # MySQL's parser of JSON cannot give every double.
            exact = f"JSON_ARRAY_APPEND({document}, '$', '{_binary_fraction(chance, False)!r}' + 0e0)"
            return exact if engine == "mysql" else document
    return None


def _digits(chance, count):
    return "".join(chance.choices("0123456789", k=count))


def _binary_fraction(chance, is_single):
    """Of any magnitude, or of an everyday one."""
    code = "f" if is_single else "d"
    data = chance.choice([chance.randbytes(struct.calcsize(code)), struct.pack(code, 10 ** chance.uniform(-6, 18))])
    (number,) = struct.unpack(code, data)
    return abs(number) if math.isfinite(number) else 1.0


def _moment(chance, first_year, end_year):
    first, end = datetime(first_year, 1, 1), datetime(end_year, 1, 1)
    return first + timedelta(seconds=chance.randrange(int((end - first).total_seconds())))


def _text(chance, length, *, is_wide=True):
    return "".join(chance.choices(_LETTERS + _RARE_LETTERS * is_wide, k=chance.randint(0, length)))


def _document(chance, depth):
    members = range(chance.randint(0, 4))
    match chance.randrange(7 if depth else 5):
        case 0:
            return chance.choice([None, True, False])
        case 1:
            return chance.getrandbits(chance.randint(1, 63)) * chance.choice([1, -1])
        case 2:
            return round(chance.uniform(-1e6, 1e6), chance.randint(0, 12))
        case 3 | 4:
            return _text(chance, 200)
        case 5:
            return [_document(chance, depth - 1) for _ in members]
    return {_text(chance, 5): _document(chance, depth - 1) for _ in members}
