"""Kafka's login, from a connection's fields and extras."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow_provider_flinkcdc.engines.engine import Malformed
from airflow_provider_flinkcdc.engines.security_extras import bare, flat

SASL = ("sasl.username", "sasl.password", "sasl.mechanism", "sasl.mechanisms")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def read_sasl(login: str, password: str, extra: Mapping[str, Any]) -> tuple[str, str, dict[str, str]]:
    """Kafka's user, password and mechanism."""

    def one(names: tuple[str, ...], field: str = "") -> str:
        given = {f"`{name}`": value for name, value in flat(extra) if bare(name) in map(bare, names)}
        given |= {"the connection's own field": field} if field else {}
        if len(set(given.values())) > 1:
            raise Malformed(f"{' and '.join(given)} contradict each other; keep one")
        return next(iter(given.values()), "")

    user, password = one(("sasl.username",), login), one(("sasl.password",), password)
    mechanism, protocol = one(("sasl.mechanism", "sasl.mechanisms")).upper(), one(("security.protocol",)).upper()
    if mechanism not in ("", *_MECHANISMS):
        raise Malformed(f"its extra `sasl.mechanism` can be honoured only as {' or '.join(_MECHANISMS)}")
    if not user and (mechanism or protocol.startswith("SASL")):
        name = "sasl.mechanism" if mechanism else "security.protocol"
        raise Malformed(f"its extra `{name}` asks for SASL, which needs a login or `sasl.username`")
    if user and protocol and not protocol.startswith("SASL"):
        raise Malformed("it has a login, which its extra `security.protocol` would leave unused; choose SASL_SSL")
    return user, password, {"sasl.mechanism": mechanism} if mechanism else {}


def is_sasl(name: str) -> bool:
    return bare(name) in map(bare, SASL)
