"""Digests of plain data. The ledger stores them, so a value must keep its digest from one release to the next."""

import hashlib
import json


def digest(value: object, *, digits: int = 24) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:digits]
