"""The key of `hash_columns`, and how a source computes the hashes that the target should hold."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Callable
from functools import lru_cache

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import HashKey

Passwords = Callable[[str], str]

_BLOCK = 64
_INNER, _OUTER = 0x36, 0x5C


def current_key(conn_id: str, passwords: Passwords) -> HashKey:
    return HashKey(conn_id=conn_id, fingerprint=_fingerprint(passwords(conn_id)))


def secret_of(key: HashKey, passwords: Passwords) -> str:
    secret = passwords(key.conn_id)
    if _fingerprint(secret) != key.fingerprint:
        raise Refused(
            f"The password of {key.conn_id} is not the key that the target's hashes were made with. Put the old one"
            " back, or run `flinkcdc deploy`, which hashes every row again."
        )
    return secret


def hash_sql(source: Database, key: HashKey | None, data: str) -> str:
    """HMAC-SHA256 of bytes, in hexadecimal. The session holds the key, so that no query shows it."""
    if key is None:
        return source.dialect.hex(source.dialect.sha256(data))
    secret = secret_of(key, source.passwords).encode()
    if source.keep_secret(_pads(secret)):
        ((found,),) = source.rows(source.dialect.select(_hmac(source, source.dialect.binary(b"test"))))
        if found != hmac.new(secret, b"test", "sha256").hexdigest():
            source.keep_secret(b"")
            raise Refused(f"{source.address} cannot compute keyed hashes, so they cannot be compared or rewritten.")
    return _hmac(source, data)


@lru_cache(maxsize=8)
def _fingerprint(secret: str) -> str:
    """Slow to compute, since the ledger stores it."""
    return hashlib.scrypt(secret.encode(), salt=b"flinkcdc hash key", n=2**14, r=8, p=1, dklen=8).hex()


def _pads(secret: bytes) -> bytes:
    block = (hashlib.sha256(secret).digest() if len(secret) > _BLOCK else secret).ljust(_BLOCK, b"\0")
    return bytes(byte ^ pad for pad in (_INNER, _OUTER) for byte in block)


def _hmac(source: Database, data: str) -> str:
    dialect = source.dialect
    inner = dialect.sha256(dialect.concatenated(dialect.secret_part(1, _BLOCK), data))
    outer = dialect.sha256(dialect.concatenated(dialect.secret_part(_BLOCK + 1, _BLOCK), inner))
    return dialect.hex(outer)
