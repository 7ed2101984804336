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

from airflow_provider_flinkcdc.engines.engine import Engine, Malformed, TlsRange
from airflow_provider_flinkcdc.model.tls import Tls, TlsMode

OFF, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_FULL = TlsMode
_ANY, PLAIN, ENCRYPTED = (OFF, VERIFY_FULL), (OFF, OFF), (REQUIRED, VERIFY_FULL)
UNVERIFIED, VERIFIED = (OFF, REQUIRED), (VERIFY_CA, VERIFY_FULL)
NAME_UNCHECKED, NAME_CHECKED = (OFF, VERIFY_CA), (VERIFY_FULL, VERIFY_FULL)
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def switch(yes: TlsRange, no: TlsRange) -> dict[str, TlsRange]:
    return dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)


_MODES = switch(ENCRYPTED, PLAIN) | {
    **dict.fromkeys(("disable", "disabled"), PLAIN),
    **dict.fromkeys(("allow", "prefer", "preferred", "request"), (PREFERRED, PREFERRED)),
    **dict.fromkeys(("require", "required", "mandatory"), ENCRYPTED),
    "verify-ca": (VERIFY_CA, VERIFY_CA),
    **dict.fromkeys(("verify-full", "verify-identity"), NAME_CHECKED),
}
_CHOICES: dict[str, Mapping[str, TlsRange]] = {
    **dict.fromkeys(("ssl_mode", "ssl", "use_ssl", "tls", "encrypt", "encryption"), _MODES),
    "ssl_disabled": switch(PLAIN, _ANY),
    **dict.fromkeys(("ssl_verify_cert", "verify_certs"), switch(VERIFIED, UNVERIFIED)),
    **dict.fromkeys(("ssl_verify_identity", "ssl_check_hostname"), switch(NAME_CHECKED, NAME_UNCHECKED)),
    "trust_server_certificate": switch(UNVERIFIED, VERIFIED),
}
_HOW_TO_VERIFY = ("verify_certs", "trust_server_certificate", "ssl.endpoint.identification.algorithm")
_CA_FILES = ("ssl_ca", "sslrootcert", "ssl.ca.location", "ca_certs")
# libpq's and librdkafka's words for the authorities that the machine trusts.
_MACHINES_OWN = ("system", "probe")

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
    choices = {**_CHOICES, **engine.tls_extras}
    known = {bare(name): name for name in (*choices, *_CA_FILES, *engine.login_extras)}
    ranges: dict[str, TlsRange] = {}
    files: dict[str, str] = {}
    others: dict[str, str] = {}
    for name, value in flat(extra):
        ours = known.get(bare(name))
        if ours in _CA_FILES:
            # Anyone can get a certificate from a public authority, so only the name in it proves anything.
            ranges[name], files[name] = NAME_CHECKED if value in _MACHINES_OWN else VERIFIED, value
        elif ours in choices:
            ranges[name] = _choice(name, value, choices[ours])
        elif ours is None:
            others[name] = value
    if not engine.passes_extras_on:
        refuse_unknown(others, known.values())
    if PLAIN in ranges.values():
        # As for the drivers, how to verify does not matter where there is no TLS.
        ranges = {name: allowed for name, allowed in ranges.items() if known[bare(name)] not in _HOW_TO_VERIFY}
    mode = _mode(engine, ranges)
    tls = Tls(mode, _ca_file(files), " and ".join(f"`{name}`" for name in ranges))
    if mode is not None and mode not in (possible := engine.tls_modes or (OFF,)):
        can = f"can only do {' or '.join(f'`{each}`' for each in possible)}" if engine.tls_modes else "have no TLS"
        raise Malformed(
            f"TLS mode `{mode}`, from {tls.asked_by}, cannot be honoured: for {engine.name}, pipelines {can}"
        )
    for name, value in others.items():
        if not tls.is_required and _SECURITY_IN_A_VALUE.search(value):
            raise Malformed(f"its extra `{name}` asks for TLS inside its value, where that cannot be honoured")
    return tls


def refuse_unknown(extra: Mapping[str, Any], known: Collection[str]) -> None:
    """Other extras are left alone, since Airflow's own hooks may share the connection."""
    spellings = {bare(name): name for name in known}
    for name, value in flat(extra):
        if name in known or bare(name) in _LOOKALIKES:
            continue
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        if value.lower() in (*_NO, "disable", "none", "prefer", "sqlpassword") and not _NEGATION.search(words):
            continue
        if "ssl_ca" in known and _CLIENT_CERTIFICATE.fullmatch(bare(name)):
            raise Malformed(
                f"its extra `{name}` cannot be honoured, since a job cannot be given a client certificate."
                " Use a connection that logs in by password"
            )
        nearest = get_close_matches(bare(name), spellings, n=1, cutoff=0.8)
        if nearest or _SECURITY_WORD.search(words):
            advice = f"it may be meant as `{spellings[nearest[0]]}`" if nearest else "use a connection without it"
            raise Malformed(f"its extra `{name}` asks for security that cannot be honoured; {advice}")


def _mode(engine: Engine, ranges: Mapping[str, TlsRange]) -> TlsMode | None:
    if not ranges:
        return None
    strictest, laxest = max(ranges, key=lambda name: ranges[name][0]), min(ranges, key=lambda name: ranges[name][1])
    least, most = ranges[strictest][0], ranges[laxest][1]
    if least > most:
        raise Malformed(f"its extras `{strictest}` and `{laxest}` contradict each other; keep one")
    if least is OFF and most is not OFF and not engine.encrypts_unasked:
        return None
    return most if engine.verifies_unasked or "ssl_ca" in map(str.lower, ranges) else least


def _ca_file(files: Mapping[str, str]) -> str | None:
    if len(set(files.values())) > 1:
        raise Malformed(f"its extras {' and '.join(f'`{name}`' for name in files)} name different files; keep one")
    for name, path in files.items():
        if "-----" in path or not path.isprintable():
            raise Malformed(f"its extra `{name}` must be the path of a file, and not its contents")
        return None if path in _MACHINES_OWN else os.path.expanduser(path)  # noqa: PTH111
    return None


def _choice(name: str, value: str, choices: Mapping[str, TlsRange]) -> TlsRange:
    for choice, allowed in choices.items():
        if bare(choice) == bare(value):
            return allowed
    raise Malformed(f"its extra `{name}` must be one of {', '.join(choices)}")


def flat(extra: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """MySQL's `ssl: {"ca": ...}`, which a URI holds as text, gives `ssl` and `ssl.ca`."""
    for name, value in extra.items():
        if bare(name) == "ssl" and isinstance(value, str) and value.lstrip().startswith("{"):
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, dict) and bare(name) == "ssl":
            yield from [(prefix + name, "true"), *flat(value, f"{prefix}{name}.")] if value else ()
        elif isinstance(value, dict):
            yield from flat(value, "" if name == "sqlalchemy_query" else f"{prefix}{name}.")
        elif value is not None and str(value).strip():
            yield prefix + name, str(value) if bare(name) == "saslpassword" else str(value).strip()


def bare(name: str) -> str:
    return re.sub(r"[\s._-]", "", name).lower()
