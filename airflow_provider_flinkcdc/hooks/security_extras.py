"""Reads the extras that ask for security, as Airflow's providers and their drivers spell them.

Each extra allows a range of TLS modes, and the connection gets a mode that all of them allow.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from airflow_provider_flinkcdc.model.connections import Engine
from airflow_provider_flinkcdc.model.tls import Tls, TlsMode

OFF, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_FULL = TlsMode
_Range = tuple[TlsMode, TlsMode]
_ANY, _PLAIN, _ENCRYPTED = (OFF, VERIFY_FULL), (OFF, OFF), (REQUIRED, VERIFY_FULL)
_UNVERIFIED, _VERIFIED = (OFF, REQUIRED), (VERIFY_CA, VERIFY_FULL)
_NAME_UNCHECKED, _NAME_CHECKED = (OFF, VERIFY_CA), (VERIFY_FULL, VERIFY_FULL)
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class BadExtra(Exception):
    """Names extras, and never quotes a value, which may be a secret."""


def _switch(yes: _Range, no: _Range) -> dict[str, _Range]:
    return dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)


_MODES = _switch(_ENCRYPTED, _PLAIN) | {
    **dict.fromkeys(("disable", "disabled"), _PLAIN),
    **dict.fromkeys(("allow", "prefer", "preferred", "request"), (PREFERRED, PREFERRED)),
    **dict.fromkeys(("require", "required", "mandatory"), _ENCRYPTED),
    "verify-ca": (VERIFY_CA, VERIFY_CA),
    **dict.fromkeys(("verify-full", "verify-identity"), _NAME_CHECKED),
}
_CHOICES: dict[str, Mapping[str, _Range]] = {
    **dict.fromkeys(("ssl_mode", "ssl", "use_ssl", "tls", "encrypt", "encryption"), _MODES),
    "ssl_disabled": _switch(_PLAIN, _ANY),
    **dict.fromkeys(("ssl_verify_cert", "verify_certs"), _switch(_VERIFIED, _UNVERIFIED)),
    **dict.fromkeys(("ssl_verify_identity", "ssl_check_hostname"), _switch(_NAME_CHECKED, _NAME_UNCHECKED)),
    "trust_server_certificate": _switch(_UNVERIFIED, _VERIFIED),
}
_SCHEME = {"scheme": {"http": _PLAIN, "https": _ENCRYPTED}}
_OWN_CHOICES: dict[Engine, Mapping[str, Mapping[str, _Range]]] = {
    "kafka": {
        "security.protocol": {"plaintext": _PLAIN, "ssl": _ENCRYPTED, "sasl_plaintext": _PLAIN, "sasl_ssl": _ENCRYPTED},
        "ssl.endpoint.identification.algorithm": {"https": _NAME_CHECKED, "none": _NAME_UNCHECKED},
        "enable.ssl.certificate.verification": _switch(_VERIFIED, _UNVERIFIED),
    },
    "oracle": {"protocol": {"tcp": _PLAIN, "tcps": _ENCRYPTED}},
    "opensearch": _SCHEME,
    "elasticsearch": _SCHEME,
}
_HOW_TO_VERIFY = ("verify_certs", "trust_server_certificate", "ssl.endpoint.identification.algorithm")
_CA_FILES = ("ssl_ca", "sslrootcert", "ssl.ca.location", "ca_certs")
# libpq's and librdkafka's words for the authorities that the machine trusts.
_MACHINES_OWN = ("system", "probe")
_SASL = ("sasl.username", "sasl.password", "sasl.mechanism", "sasl.mechanisms")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
# What both Python's driver and the job's can do.
_POSSIBLE: dict[Engine, Collection[TlsMode]] = {
    "mysql": tuple(TlsMode),
    "postgres": tuple(TlsMode),
    "mssql": (OFF, REQUIRED, VERIFY_FULL),
    "kafka": (OFF, VERIFY_CA, VERIFY_FULL),
    "opensearch": (OFF, VERIFY_FULL),
    "elasticsearch": (OFF, VERIFY_FULL),
}

_SECURITY_WORD = re.compile(
    r"\b(ssl|m?tls|sasl|cert|kerberos|krb|gss|iam\b|wallet|trust|verif|cipher|oauth|token|ca(file|path|cert|s?\b))"
    r"|(ssl|tls|certs?)\b|encrypt|secur|key ?store|(api|private|client) ?key|authenticat|channel ?binding|requirepeer"
    r"|(http|basic|bearer|require) auth|^auth$|authoriz|assert (hostname|fingerprint)|\b(sll|tsl)\b"
)
_NEGATION = re.compile(r"\b(no|skip|disable|ignore|insecure|allow|trust\b)")
_SECURITY_IN_A_VALUE = re.compile(r"\btcps\b|\b(sasl_)?ssl://|\b(ssl_?mode|encrypt) *=", re.IGNORECASE)
_CLIENT_CERTIFICATE = re.compile(r"(ssl|tls|client)(cert(ificate)?|key(store)?|password)(location|pem|password|file)?")
# They look like security, or are one letter away from `scheme` and `ssl_mode`.
_LOOKALIKES = ("schema", "sqlmode", "sslshowwarn", "sslsni")


def read_tls(engine: Engine, extra: Mapping[str, Any]) -> Tls:
    choices = {**_CHOICES, **_OWN_CHOICES.get(engine, {})}
    known = {_bare(name): name for name in (*choices, *_CA_FILES, *(_SASL if engine == "kafka" else ()))}
    ranges: dict[str, _Range] = {}
    files: dict[str, str] = {}
    others: dict[str, str] = {}
    for name, value in _flat(extra):
        ours = known.get(_bare(name))
        if ours in _CA_FILES:
            # Anyone can get a certificate from a public authority, so only the name in it proves anything.
            ranges[name], files[name] = _NAME_CHECKED if value in _MACHINES_OWN else _VERIFIED, value
        elif ours in choices:
            ranges[name] = _choice(name, value, choices[ours])
        elif ours is None:
            others[name] = value
    # Paimon's other extras are its catalog's options, and all reach it.
    if engine != "paimon":
        refuse_unknown(others, known.values())
    if _PLAIN in ranges.values():
        # As for the drivers, how to verify does not matter where there is no TLS.
        ranges = {name: allowed for name, allowed in ranges.items() if known[_bare(name)] not in _HOW_TO_VERIFY}
    mode = _mode(engine, ranges)
    tls = Tls(mode, _ca_file(files), " and ".join(f"`{name}`" for name in ranges))
    if mode is not None and mode not in (possible := _POSSIBLE.get(engine, (OFF,))):
        can = f"can only do {' or '.join(f'`{each}`' for each in possible)}" if engine in _POSSIBLE else "have no TLS"
        raise BadExtra(f"TLS mode `{mode}`, from {tls.asked_by}, cannot be honoured: for {engine}, pipelines {can}")
    for name, value in others.items():
        if not tls.is_required and _SECURITY_IN_A_VALUE.search(value):
            raise BadExtra(f"its extra `{name}` asks for TLS inside its value, where that cannot be honoured")
    return tls


def read_sasl(login: str, password: str, extra: Mapping[str, Any]) -> tuple[str, str, dict[str, str]]:
    """Kafka's user, password and mechanism."""

    def one(names: tuple[str, ...], field: str = "") -> str:
        given = {f"`{name}`": value for name, value in _flat(extra) if _bare(name) in map(_bare, names)}
        given |= {"the connection's own field": field} if field else {}
        if len(set(given.values())) > 1:
            raise BadExtra(f"{' and '.join(given)} contradict each other; keep one")
        return next(iter(given.values()), "")

    user, password = one(("sasl.username",), login), one(("sasl.password",), password)
    mechanism, protocol = one(("sasl.mechanism", "sasl.mechanisms")).upper(), one(("security.protocol",)).upper()
    if mechanism not in ("", *_MECHANISMS):
        raise BadExtra(f"its extra `sasl.mechanism` can be honoured only as {' or '.join(_MECHANISMS)}")
    if not user and (mechanism or protocol.startswith("SASL")):
        name = "sasl.mechanism" if mechanism else "security.protocol"
        raise BadExtra(f"its extra `{name}` asks for SASL, which needs a login or `sasl.username`")
    if user and protocol and not protocol.startswith("SASL"):
        raise BadExtra("it has a login, which its extra `security.protocol` would leave unused; choose SASL_SSL")
    return user, password, {"sasl.mechanism": mechanism} if mechanism else {}


def is_sasl(name: str) -> bool:
    return _bare(name) in map(_bare, _SASL)


def refuse_unknown(extra: Mapping[str, Any], known: Collection[str]) -> None:
    """Other extras are left alone, since Airflow's own hooks may share the connection."""
    spellings = {_bare(name): name for name in known}
    for name, value in _flat(extra):
        if name in known or _bare(name) in _LOOKALIKES:
            continue
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        if value.lower() in (*_NO, "disable", "none", "prefer", "sqlpassword") and not _NEGATION.search(words):
            continue
        if "ssl_ca" in known and _CLIENT_CERTIFICATE.fullmatch(_bare(name)):
            raise BadExtra(
                f"its extra `{name}` cannot be honoured, since a job cannot be given a client certificate."
                " Use a connection that logs in by password"
            )
        nearest = get_close_matches(_bare(name), spellings, n=1, cutoff=0.8)
        if nearest or _SECURITY_WORD.search(words):
            advice = f"it may be meant as `{spellings[nearest[0]]}`" if nearest else "use a connection without it"
            raise BadExtra(f"its extra `{name}` asks for security that cannot be honoured; {advice}")


def _mode(engine: Engine, ranges: Mapping[str, _Range]) -> TlsMode | None:
    if not ranges:
        return None
    strictest, laxest = max(ranges, key=lambda name: ranges[name][0]), min(ranges, key=lambda name: ranges[name][1])
    least, most = ranges[strictest][0], ranges[laxest][1]
    if least > most:
        raise BadExtra(f"its extras `{strictest}` and `{laxest}` contradict each other; keep one")
    if least is OFF and most is not OFF and engine != "mssql":
        return None
    # MySQL's and PostgreSQL's own extras mean no more than they say. Everywhere else, TLS verifies unless told not to.
    return least if engine in ("mysql", "postgres") and "ssl_ca" not in map(str.lower, ranges) else most


def _ca_file(files: Mapping[str, str]) -> str | None:
    if len(set(files.values())) > 1:
        raise BadExtra(f"its extras {' and '.join(f'`{name}`' for name in files)} name different files; keep one")
    for name, path in files.items():
        if "-----" in path or not path.isprintable():
            raise BadExtra(f"its extra `{name}` must be the path of a file, and not its contents")
        return None if path in _MACHINES_OWN else os.path.expanduser(path)  # noqa: PTH111
    return None


def _choice(name: str, value: str, choices: Mapping[str, _Range]) -> _Range:
    for choice, allowed in choices.items():
        if _bare(choice) == _bare(value):
            return allowed
    raise BadExtra(f"its extra `{name}` must be one of {', '.join(choices)}")


def _flat(extra: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """MySQL's `ssl: {"ca": ...}`, which a URI holds as text, gives `ssl` and `ssl.ca`."""
    for name, value in extra.items():
        if _bare(name) == "ssl" and isinstance(value, str) and value.lstrip().startswith("{"):
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, dict) and _bare(name) == "ssl":
            yield from [(prefix + name, "true"), *_flat(value, f"{prefix}{name}.")] if value else ()
        elif isinstance(value, dict):
            yield from _flat(value, "" if name == "sqlalchemy_query" else f"{prefix}{name}.")
        elif value is not None and str(value).strip():
            yield prefix + name, str(value) if _bare(name) == "saslpassword" else str(value).strip()


def _bare(name: str) -> str:
    return re.sub(r"[\s._-]", "", name).lower()
