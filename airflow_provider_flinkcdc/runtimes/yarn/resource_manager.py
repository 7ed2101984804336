"""The REST API of YARN's ResourceManager."""

from __future__ import annotations

import getpass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import requests

from airflow_provider_flinkcdc.flink.http import JsonApi
from airflow_provider_flinkcdc.model.cluster_settings import YarnSettings
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, Rejected, Unreachable

Application = dict[str, Any]
LIVE_STATES = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"


class ResourceManager:
    """One that is on standby sends its callers to the active one. If it is down, the other is asked."""

    def __init__(self, address: ClusterAddress, settings: YarnSettings) -> None:
        route = partial(_log_in, address, settings)
        urls = filter(None, [address.rest_url, settings.standby_url])
        self._apis = [JsonApi(address, url, server="YARN", route=route) for url in urls]

    def version(self) -> str:
        return str(self._send("GET", "/info")["clusterInfo"]["hadoopVersion"])

    def applications(self, tag: str, states: str = "") -> list[Application]:
        answer = self._send("GET", "/apps", params={"applicationTags": tag, "states": states or None})
        return list((answer["apps"] or {}).get("app", ()))

    def kill(self, application_id: str) -> None:
        self._send("PUT", f"/apps/{application_id}/state", {"state": "KILLED"})

    def expire(self, application_id: str, at: float) -> None:
        """YARN then kills it."""
        moment = datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000")
        self._send("PUT", f"/apps/{application_id}/timeout", {"timeout": {"type": "LIFETIME", "expiryTime": moment}})

    def close(self) -> None:
        for api in self._apis:
            api.close()

    def _send(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        """Each of these requests is harmless to repeat."""
        try:
            return self._apis[0].send(method, f"/ws/v1/cluster{path}", body, **options)
        except Unreachable:
            self._apis.reverse()
            return self._apis[0].send(method, f"/ws/v1/cluster{path}", body, **options)


def _log_in(address: ClusterAddress, settings: YarnSettings, session: requests.Session) -> None:
    session.headers["Accept"] = "application/json"
    if settings.auth_type == "kerberos":
        session.auth = _spnego(address, settings)
    elif not (address.password or address.token):
        # Hadoop's simple login takes a caller at its word.
        session.auth, session.params = None, {"user.name": address.user or getpass.getuser()}


def _spnego(address: ClusterAddress, settings: YarnSettings) -> Any:
    try:
        import gssapi
        from requests_gssapi import HTTPSPNEGOAuth
    except ImportError:
        raise DeclarationError(
            "`auth_type: kerberos` needs `pip install airflow-provider-flinkcdc[kerberos]`."
        ) from None
    if not (settings.keytab and settings.principal):
        return HTTPSPNEGOAuth()
    store = {"client_keytab": settings.keytab, "ccache": f"MEMORY:flinkcdc {settings.principal}"}
    try:
        name = gssapi.Name(settings.principal, gssapi.NameType.kerberos_principal)
        return HTTPSPNEGOAuth(creds=gssapi.Credentials(name=name, usage="initiate", store=store))
    except gssapi.exceptions.GSSError as error:
        raise Rejected(f"Connection {address.conn_id} cannot log in as {settings.principal}: {error}") from None
