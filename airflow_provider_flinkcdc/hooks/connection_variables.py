"""Reads `AIRFLOW_CONN_*` variables as Airflow does, without the seconds that importing Airflow takes."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from airflow_provider_flinkcdc.model.errors import DeclarationError


@dataclass(frozen=True, kw_only=True)
class VariableConnection:
    conn_id: str
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    port: int | None = None
    extra: str | None = field(default=None, repr=False)


def variable_name(conn_id: str) -> str:
    return f"AIRFLOW_CONN_{conn_id.upper()}"


def read_variable(conn_id: str) -> VariableConnection | None:
    text = os.environ.get(variable_name(conn_id), "").strip()
    if not text:
        return None
    if text.startswith("{"):
        parse = _from_json
        form = "a JSON object with some of conn_type, host, port (a number), login, password, schema and extra"
    else:
        parse = _from_uri
        form = "JSON, or a URI such as mysql://user:password@host:3306/database with each part percent-encoded"
    try:
        return parse(conn_id, text)
    except (ValueError, TypeError):
        # The parser's own message quotes the text, which holds the password.
        raise DeclarationError(f"Connection {conn_id} is malformed: {variable_name(conn_id)} must be {form}.") from None


def _from_json(conn_id: str, text: str) -> VariableConnection:
    fields = json.loads(text)
    conn_type, port, extra = (fields.pop(name, None) for name in ("conn_type", "port", "extra"))
    return VariableConnection(
        conn_id=conn_id,
        conn_type=_normal_type(str(conn_type)) if conn_type else None,
        port=int(port) if port else None,
        extra=(extra if isinstance(extra, str) else json.dumps(extra)) if extra else None,
        **fields,
    )


def _from_uri(conn_id: str, text: str) -> VariableConnection:
    conn_type, *protocols, rest = text.split("://")
    parts = urlsplit(f"//{rest}")
    # An unescaped `/`, `?` or `#` ends the password early, and its pieces would pass for a port and a database.
    password_was_cut = "@" in rest and "@" not in parts.netloc and ":" in parts.netloc
    if len(protocols) > 1 or not all(protocol.isalpha() for protocol in protocols) or password_was_cut:
        raise ValueError
    host = unquote(parts.hostname or "")
    if "/" in host:  # A path keeps its letter case.
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return VariableConnection(
        conn_id=conn_id,
        conn_type=_normal_type(conn_type.lower()),
        host=host and "://".join([*protocols, host]),
        schema=unquote(parts.path[1:]),
        login=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        port=parts.port,
        extra=query.get("__extra__", json.dumps(query)) if query else None,
    )


def _normal_type(conn_type: str) -> str:
    return "postgres" if conn_type == "postgresql" else conn_type.replace("-", "_")
