"""Airflow connections in, the core's addresses out."""

from __future__ import annotations

import json
import os
import re
import sys
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any, Protocol
from urllib.parse import urlsplit

from pydantic import ValidationError

from airflow_provider_flinkcdc.engines.engine import Engine, Malformed
from airflow_provider_flinkcdc.engines.registry import all_engines
from airflow_provider_flinkcdc.engines.security_extras import read_tls, refuse_unknown
from airflow_provider_flinkcdc.hooks import kubernetes
from airflow_provider_flinkcdc.hooks.connection_variables import read_variable, variable_name
from airflow_provider_flinkcdc.model.cluster_settings import (
    SETTINGS_BY_MODE,
    KubernetesSettings,
    OwnClusterSettings,
    YarnSettings,
)
from airflow_provider_flinkcdc.model.connections import LEDGER_CONN_ID, ClusterAddress, DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean

_OWN_EXTRAS = ("engine", "flink_host", "flink_port")
_PATH_EXTRAS = ("client_cert", "flink_home", "flink_cdc_home", "pyflink_python")
_REST_PORT = 8081
_RESOURCE_MANAGER_PORT = 8088
_FOR_ANY_CLUSTER = ("mode", "ui_url", "auth_type", "verify", "client_cert")
_SWITCHES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}

_DATABASE_EXAMPLE = "mysql://user:password@host:3306/database"
_CLUSTER_EXAMPLE = '{"conn_type": "flinkcdc", "host": "jobmanager", "extra": {"gateway_url": "http://gateway:8083"}}'
_LEDGER_EXAMPLE = '{"conn_type": "sqlite", "host": "/var/lib/flinkcdc/ledger.db"}'
_KUBERNETES_EXAMPLE = '{"conn_type": "kubernetes", "extra": {"in_cluster": true}}'
_SECRET_EXAMPLE = '{"conn_type": "generic", "password": "a long random text"}'
_WHY_A_LEDGER = (
    " It names the database (MySQL, PostgreSQL, or SQLite on a single machine) that records which job runs and where"
    " its state is. There is no default: a machine with a ledger of its own could start a second job."
)


class ConnectionLike(Protocol):
    """What the task SDK's `Connection` and the metadata database's have in common."""

    @property
    def conn_id(self) -> str: ...
    @property
    def conn_type(self) -> str | None: ...
    @property
    def host(self) -> str | None: ...
    @property
    def port(self) -> int | None: ...
    @property
    def schema(self) -> str | None: ...
    @property
    def login(self) -> str | None: ...
    @property
    def password(self) -> str | None: ...
    @property
    def extra(self) -> str | None: ...


class AirflowConnections:
    """Looks in Airflow's usual places. It blocks, so a trigger calls it from a worker thread."""

    def database(self, conn_id: str) -> DatabaseAddress:
        return database_address(_find(conn_id, _LEDGER_EXAMPLE if conn_id == LEDGER_CONN_ID else _DATABASE_EXAMPLE))

    def cluster(self, conn_id: str) -> ClusterAddress:
        return cluster_address(_find(conn_id, _CLUSTER_EXAMPLE))

    def password(self, conn_id: str) -> str:
        conn = _find(conn_id, _SECRET_EXAMPLE)
        if not _text(conn.password):
            raise _malformed(conn, f"its password field must hold the secret, as in {_SECRET_EXAMPLE}")
        return _text(conn.password)


def database_address(conn: ConnectionLike) -> DatabaseAddress:
    extra = _extra(conn)
    engine = _engine(conn, extra)
    try:
        given = DatabaseAddress(
            conn_id=conn.conn_id,
            engine=engine.name,
            host=_text(conn.host).strip(),
            user=_text(conn.login),
            password=_text(conn.password),
            database=_text(conn.schema),
            tls=read_tls(engine, extra),
            options={name: _text(value) for name, value in extra.items() if name not in _OWN_EXTRAS and _text(value)},
        )
        address = engine.address(given, extra)
    except Malformed as fault:
        raise _malformed(conn, str(fault)) from None
    if not engine.default_port:
        return address
    return replace(
        address,
        port=_port(conn, "its port", conn.port) or engine.default_port,
        flink_host=_text(extra.get("flink_host")) or None,
        flink_port=_port(conn, "its extra `flink_port`", extra.get("flink_port")),
    )


def cluster_address(conn: ConnectionLike) -> ClusterAddress:
    if conn.conn_type not in ("flinkcdc", "generic"):
        raise _malformed(conn, f"a Flink cluster needs the type `flinkcdc`, and it has {_type_of(conn)}")
    extra = _extra(conn)
    try:
        settings = _own_cluster_settings(extra)
        if settings is None:
            refuse_unknown(extra, ("auth_type", "verify", "client_cert"))
    except Malformed as fault:
        raise _malformed(conn, str(fault)) from None
    auth_type = _text(extra.get("auth_type")).lower() or "basic"
    if auth_type not in ("basic", "bearer", *("kerberos",) * isinstance(settings, YarnSettings)):
        raise _malformed(conn, "its extra `auth_type` must be `basic` or `bearer`, or on YARN `kerberos`")
    password = _text(conn.password)
    token = password.strip() if auth_type == "bearer" else ""
    if auth_type == "bearer" and not (token and token.isascii() and token.isprintable()):
        raise _malformed(conn, "`auth_type: bearer` needs the token, one line of ASCII, in the password field")
    if auth_type == "basic" and password and not conn.login:
        raise _malformed(conn, "it has a password and no login; for a token, set the extra `auth_type` to `bearer`")
    verify = _text(extra.get("verify")) or "true"
    gateway_url, ui_url = (
        _url(conn, f"its extra `{name}`", _text(extra[name])) if extra.get(name) else None
        for name in ("gateway_url", "ui_url")
    )
    if isinstance(settings, KubernetesSettings):
        log_in = partial(_log_in_to_kubernetes, settings.kubernetes_conn_id)
        return ClusterAddress(conn_id=conn.conn_id, rest_url="", ui_url=ui_url, settings=settings, log_in=log_in)
    return ClusterAddress(
        conn_id=conn.conn_id,
        rest_url=_rest_url(conn, _RESOURCE_MANAGER_PORT if settings else _REST_PORT),
        settings=settings,
        gateway_url=gateway_url,
        ui_url=ui_url,
        user="" if token else _text(conn.login),
        password="" if token else password,
        token=token,
        verify=_SWITCHES.get(verify.lower(), verify),
        log_in=None,
        **{name: _text(extra.get(name)) or None for name in _PATH_EXTRAS},
    )


def _own_cluster_settings(extra: dict[str, Any]) -> OwnClusterSettings | None:
    mode = _text(extra.get("mode")).strip().lower() or "session"
    if mode == "session":
        return None
    if mode not in SETTINGS_BY_MODE:
        raise Malformed(f"its extra `mode` must be session, {' or '.join(SETTINGS_BY_MODE)}")
    settings = SETTINGS_BY_MODE[mode]
    # Airflow's form stores its empty fields too.
    given = {name: value for name, value in extra.items() if value not in (None, "")}
    try:
        return settings.model_validate(
            {
                name: value
                for name, value in given.items()
                if name in settings.model_fields or name not in _FOR_ANY_CLUSTER
            }
        )
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = str(fault["loc"][0])
        if fault["type"] == "missing":
            raise Malformed(f"`mode: {mode}` needs the extra `{name}`") from None
        if fault["type"] == "extra_forbidden":
            nearest = get_close_matches(name, settings.model_fields, n=1)
            raise Malformed(
                f"`mode: {mode}` has no extra `{name}`{f'; it has `{nearest[0]}`' if nearest else ''}"
            ) from None
        raise Malformed(f"its extra `{name}` {re.sub('^(Value error,|Input|String) ', '', fault['msg'])}") from None


def _log_in_to_kubernetes(conn_id: str) -> tuple[Any, str | None]:
    try:
        extras = _extra(_find(conn_id, _KUBERNETES_EXAMPLE))
    except UndefinedConnection:
        # As for Airflow's own operators, it then stands for the pod's own account, or for ~/.kube/config.
        if conn_id != KubernetesSettings.model_fields["kubernetes_conn_id"].default:
            raise
        extras = {}
    return kubernetes.log_in(conn_id, extras)


class UndefinedConnection(DeclarationError):
    """There is no such connection."""


def _find(conn_id: str, example: str) -> ConnectionLike:
    # Read even where Airflow has the last word: it would report a malformed variable as a missing connection.
    variable = read_variable(conn_id)
    if variable and "airflow" not in sys.modules and not os.environ.get("AIRFLOW__SECRETS__BACKEND"):
        return variable
    if found := _ask_airflow(conn_id):
        return found
    raise UndefinedConnection(
        f"Connection {conn_id} is not defined.{_WHY_A_LEDGER if conn_id == LEDGER_CONN_ID else ''}"
        f" Add it in Airflow (Admin > Connections), or set {variable_name(conn_id)}='{example}'."
    )


def _ask_airflow(conn_id: str) -> ConnectionLike | None:
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowNotFoundException
    from airflow.sdk.log import mask_secret

    found: ConnectionLike
    try:
        # A task or a trigger asks its supervisor. Elsewhere the SDK would not look in the metadata database.
        if hasattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS"):
            return Connection.get(conn_id)  # type: ignore[no-any-return]
        from airflow.models.connection import Connection as StoredConnection

        found = StoredConnection.get_connection_from_secrets(conn_id)
    except AirflowNotFoundException:
        return None
    if found.password:
        mask_secret(found.password)
    return found


def _engine(conn: ConnectionLike, extra: dict[str, Any]) -> Engine:
    by_type = {name: engine for engine in all_engines() for name in (engine.name, *engine.other_conn_types)}
    engines = ", ".join(engine.name for engine in all_engines())
    if conn.conn_type == "generic":
        name = _text(extra.get("engine")).lower()
        fault = f"the type `generic` needs the extra `engine`, set to one of {engines}"
    else:
        name = _text(conn.conn_type).lower()
        fault = f"a database needs one of the types {engines} or generic, and it has {_type_of(conn)}"
    if name not in by_type:
        raise _malformed(conn, fault, did_you_mean(name, by_type))
    return by_type[name]


def _rest_url(conn: ConnectionLike, usual_port: int) -> str:
    host, schema = _text(conn.host).strip(), _text(conn.schema).strip("/")
    # Airflow's HTTP connections keep the scheme in `schema`, and a URI's path lands there too.
    scheme, prefix = (schema, "") if schema in ("http", "https") else ("http", schema)
    is_url = "://" in host
    if not is_url and host.count(":") > 1 and "[" not in host and "@" not in host:
        host = f"[{host}]"
    parts = urlsplit(_url(conn, "its host", host if is_url else f"{scheme}://{host}"))
    port = _port(conn, "its port", conn.port)
    if parts.port and port and parts.port != port:
        raise _malformed(conn, f"its host names port {parts.port} and its port field {port}; keep one")
    if not parts.port and (port or not is_url):
        parts = parts._replace(netloc=f"{parts.netloc}:{port or usual_port}")
    return f"{parts.geturl()}/{prefix}".rstrip("/")


def _url(conn: ConnectionLike, what: str, text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    # Messages and links show these URLs, so they may hold no credentials.
    if not usable or any(mark in text.strip() for mark in "@?# "):
        raise _malformed(conn, f"{what} must be like `https://flink.example.com:8081/prefix`, with no login or query")
    return parts.geturl().rstrip("/")


def _port(conn: ConnectionLike, what: str, value: object) -> int | None:
    text = _text(value).strip()
    if text and not (text.isdecimal() and 0 < int(text) < 65536):
        raise _malformed(conn, f"{what} must be a number from 1 to 65535")
    return int(text) if text else None


def _extra(conn: ConnectionLike) -> dict[str, Any]:
    try:
        extra = json.loads(conn.extra or "{}")
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        raise _malformed(conn, "its extra must be a JSON object")
    return extra


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _type_of(conn: ConnectionLike) -> str:
    return f"`{conn.conn_type}`" if conn.conn_type else "none"


def _malformed(conn: ConnectionLike, fault: str, hint: str = "") -> DeclarationError:
    return DeclarationError(f"Connection {conn.conn_id} is malformed: {fault}.{hint}")
