"""Values for a target that does not parse text itself, and the cells that they read back as.

The stream and a batch job must spell a key alike, or one row would become two.
"""

from __future__ import annotations

import base64
import json
import re
import struct
from contextlib import suppress
from decimal import Decimal

from airflow_provider_flinkcdc.engines.feed import Carried
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.sql.dialect import Cell, Kind
from airflow_provider_flinkcdc.engines.sql.values import key_text

_MAX_DIGITS = 38
_PLAIN = {"boolean": "BOOLEAN", "float": "FLOAT", "double": "DOUBLE", "bytes": "BYTES"}
_KINDS = {"boolean": Kind.INTEGER, "instant": Kind.DATETIME}


def flink_type(value: Portable) -> str:
    """STRING for dates and times, and for a decimal that Flink's own would round."""
    if value.kind == "integer":
        bits = value.size or 64
        return "INT" if bits <= 32 else "BIGINT" if bits <= 64 else "DECIMAL(20, 0)"
    if value.kind == "decimal" and value.size and value.size <= _MAX_DIGITS:
        return f"DECIMAL({value.size}, {value.scale or 0})"
    return _PLAIN.get(value.kind, "STRING")


def typed(value: Portable, carried: Carried) -> str:
    """An expression of `flink_type`."""
    if value.kind == "bytes":
        return carried.sql
    text, type_ = f"CAST({carried.sql} AS STRING)", flink_type(value)
    if value.kind in ("time", "datetime", "instant") or (value.kind, type_) == ("decimal", "STRING"):
        # No zero ends a fraction, and none pads hours that have two digits already.
        surplus = r"\.0*$|(?<=\.\d{0,99}[1-9])0+$" + (r"|^0(?=\d\d)" if value.kind == "time" else "")
        return f"REGEXP_REPLACE({text}, '{surplus}', '')"
    return text if type_ == "STRING" else f"CAST({text} AS {type_})"


def kind_of(value: Portable) -> Kind:
    if value.kind == "integer" and (value.size or 0) > 64:
        return Kind.DECIMAL
    return _KINDS.get(value.kind) or Kind[value.kind.upper()]


def cell_of(value: Portable, stored: object) -> Cell:
    """Of a JSON value, or of Flink's text for it. One of the wrong type stays as it is, and so differs."""
    if stored is None:
        return None
    text = str(stored) if isinstance(stored, str | Decimal) else json.dumps(stored, default=str)
    with suppress(ValueError, OverflowError):
        match value.kind:
            case "bytes":
                return base64.b64decode(text, validate=True)
            case "boolean":
                return {"true": "1", "false": "0"}.get(text.lower(), text)
            case "float" | "double":
                number = struct.unpack("f", struct.pack("f", float(text)))[0] if value.kind == "float" else float(text)
                return re.sub(r"e\+?(-?)0*", r"e\1", json.dumps(number).removesuffix(".0"))
            case "integer" | "decimal":
                return key_text(Kind.DECIMAL, text)
            case "time" | "datetime" | "instant":
                clock, _, fraction = text.replace("T", " ").removesuffix("Z").partition(".")
                return f"{clock}.{fraction.rstrip('0')}".removesuffix(".")
    return text
