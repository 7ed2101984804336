"""Kubernetes' API server, through the official client, for one namespace."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import requests
import urllib3
from kubernetes import client
from requests.adapters import HTTPAdapter

from airflow_provider_flinkcdc.flink.http import NotFound
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable

GROUP, VERSION, PLURAL = "flink.apache.org", "v1beta1", "flinkdeployments"
_TIMEOUT = (5, 30)
_LOG_LINES = 400

Resource = dict[str, Any]


class AlreadyExists(Rejected):
    """Something of that name is there."""


class KubernetesApi:
    """Resources go in and come out as plain JSON."""

    def __init__(self, address: ClusterAddress, api_client: Any, namespace: str) -> None:
        self.namespace = namespace
        self.url = str(api_client.configuration.host).rstrip("/")
        self._name = f"Kubernetes for connection {address.conn_id} ({self.url})"
        self._client = api_client
        self._core: Any = client.CoreV1Api(api_client)
        self._custom: Any = client.CustomObjectsApi(api_client)
        self._flink = GROUP, VERSION, namespace, PLURAL

    def namespace_uid(self) -> str:
        return str(self._json(self._core.read_namespace, self.namespace)["metadata"]["uid"])

    def may(self, verb: str, group: str, resource: str, account: str | None = None) -> bool:
        """Whether the provider may, or else that service account."""
        resource, _, subresource = resource.partition("/")
        asked = {"namespace": self.namespace, "verb": verb, "group": group, "resource": resource}
        spec = {"resourceAttributes": asked | {"subresource": subresource}}
        reviews = client.AuthorizationV1Api(self._client)
        if account is None:
            return bool(self._json(reviews.create_self_subject_access_review, {"spec": spec})["status"]["allowed"])
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{self.namespace}"]
        whose = {"user": f"system:serviceaccount:{self.namespace}:{account}", "groups": groups}
        review = {"metadata": {"namespace": self.namespace}, "spec": spec | whose}
        answer = self._json(reviews.create_namespaced_local_subject_access_review, self.namespace, review)
        return bool(answer["status"]["allowed"])

    def flink_deployments(self, labels: str) -> list[Resource]:
        try:
            return self._items(self._custom.list_namespaced_custom_object, *self._flink, label_selector=labels)
        except NotFound:
            raise Rejected(f"{self._name} has no FlinkDeployments. Install the Flink Kubernetes operator.") from None

    def create_flink_deployment(self, body: Resource) -> Resource:
        """Gives the one that is there already, if there is one."""
        with suppress(AlreadyExists):
            return self._json(self._custom.create_namespaced_custom_object, *self._flink, body)
        return self._json(self._custom.get_namespaced_custom_object, *self._flink, body["metadata"]["name"])

    def annotate(self, name: str, annotations: dict[str, str]) -> None:
        patch = {"metadata": {"annotations": annotations}}
        self._json(self._custom.patch_namespaced_custom_object, *self._flink, name, patch)

    def delete_flink_deployment(self, name: str) -> None:
        with suppress(NotFound):
            self._json(self._custom.delete_namespaced_custom_object, *self._flink, name)

    def create_secret(self, body: Resource, **options: object) -> None:
        with suppress(AlreadyExists):
            self._json(self._core.create_namespaced_secret, self.namespace, body, **options)

    def deployment(self, name: str) -> Resource | None:
        with suppress(NotFound):
            return self._json(client.AppsV1Api(self._client).read_namespaced_deployment, name, self.namespace)
        return None

    def pods(self, labels: str) -> list[Resource]:
        return self._items(self._core.list_namespaced_pod, self.namespace, label_selector=labels)

    def log(self, pod: str, container: str, **which: object) -> str:
        """Its end. Empty if there is none to be had."""
        with suppress(Rejected, Unreachable):
            options = {"container": container, "tail_lines": _LOG_LINES, **which}
            return self._call(self._core.read_namespaced_pod_log, pod, self.namespace, **options)
        return ""

    def route(self, session: requests.Session) -> None:
        """Sends a session's requests through the API server's proxy, with the client's own login."""
        session.mount(self.url, _ThroughApiServer(self._client, self._refusal))

    def close(self) -> None:
        self._client.rest_client.pool_manager.clear()

    def _items(self, call: Callable[..., Any], *args: object, **options: object) -> list[Resource]:
        return list(self._json(call, *args, **options)["items"])

    def _json(self, call: Callable[..., Any], *args: object, **options: object) -> Resource:
        return dict(json.loads(self._call(call, *args, **options)))

    def _call(self, call: Callable[..., Any], *args: object, **options: object) -> str:
        try:
            reply = call(*args, **options, _preload_content=False, _request_timeout=_TIMEOUT)
            status, body = reply.status, reply.data
        except client.ApiException as error:
            status, body = error.status or 0, error.body or error.reason or ""
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unreachable(f"{self._name} cannot be reached: {getattr(error, 'reason', error)}") from None
        text = body.decode(errors="replace") if isinstance(body, bytes) else str(body)
        if 200 <= status < 300:
            return text
        raise self._refusal(status, text)

    def _refusal(self, status: int, text: str) -> Rejected | Unreachable:
        with suppress(ValueError, KeyError, TypeError):
            text = json.loads(text)["message"]
        message = f"{self._name} answered HTTP {status}: {' '.join(text.split())[:1000]}"
        if status in (0, 429) or status >= 500:
            return Unreachable(message)
        return {404: NotFound, 409: AlreadyExists}.get(status, Rejected)(message)


class _ThroughApiServer(HTTPAdapter):
    def __init__(self, api_client: Any, refusal: Callable[[int, str], Rejected | Unreachable]) -> None:
        super().__init__()
        self._client = api_client
        self._refusal = refusal

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        login = {each["key"]: each["value"] for each in self._client.configuration.auth_settings().values()}
        connect, read = options["timeout"]
        try:
            raw = self._client.rest_client.pool_manager.urlopen(
                request.method,
                request.url,
                body=request.body,
                headers={**request.headers, **login},
                timeout=urllib3.Timeout(connect=connect, read=read),
                retries=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise requests.ConnectionError(error) from None
        reply = self.build_response(request, raw)
        # The API server's own "not found" must not pass for Flink's, which would mean that the job is lost.
        if not reply.ok and '"errors"' not in reply.text:
            refusal = self._refusal(reply.status_code, reply.text)
            raise refusal if reply.status_code in (401, 403) else Unreachable(str(refusal))
        return reply
