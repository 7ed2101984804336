"""JSON over HTTP, for the JobManager and the SQL Gateway."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

import requests
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_exponential

from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from airflow_provider_flinkcdc.model.secrets import redact

_ANSWER_SECONDS = 30
_MAX_CAUSE_LENGTH = 1000

Route = Callable[[requests.Session], None]
"""Sets a session up for a server that takes more than a login to reach."""


class BadRequest(Rejected):
    """A 4xx reply. Flink gives one, too, for a jar whose `main` failed."""

    def __init__(self, message: str, trace: str) -> None:
        super().__init__(message)
        self.trace = trace


class NotFound(Rejected):
    """Flink does not know the job, trigger or session, or has forgotten it."""


class ServerError(Unreachable):
    """A 5xx reply. Flink gives these both for passing faults and for a statement that failed."""

    def __init__(self, message: str, trace: str) -> None:
        super().__init__(message)
        self.trace = trace


def root_cause(trace: str) -> str:
    """The innermost exception of a Java stack trace, without its frames."""
    unsuppressed = re.sub(r"(?m)^\t+Suppressed: .*(\n\t.*)*|^Caused by: \[CIRCULAR REFERENCE.*", "", trace)
    innermost = re.split(r"(?m)^Caused by: ", unsuppressed)[-1]
    message = re.split(r"(?m)^\s+(?:at |\.\.\. \d+ )", innermost)[0]
    return " ".join(message.split())[:_MAX_CAUSE_LENGTH]


class JsonApi:
    def __init__(
        self,
        address: ClusterAddress,
        url: str,
        secrets: Iterable[str] = (),
        server: str = "Flink",
        route: Route | None = None,
    ) -> None:
        self._server = server
        self.name = f"connection {address.conn_id} ({url})"
        self.secrets = {address.password, address.token, *secrets}
        self._url = url.rstrip("/")
        self._verify = address.verify
        self._session = requests.Session()
        self._session.cert = address.client_cert
        if address.token:
            self._session.headers["Authorization"] = f"Bearer {address.token}"
        elif address.user:
            self._session.auth = (address.user, address.password)
        if route:
            route(self._session)

    def get(self, path: str, **params: str | int) -> Any:
        """Only reads are retried: a write that got no reply may have taken effect."""
        retrying = Retrying(
            retry=retry_if_exception_type(Unreachable),
            stop=stop_after_attempt(3) | stop_after_delay(10),
            wait=wait_exponential(multiplier=0.2),
            reraise=True,
        )
        return retrying(self.send, "GET", path, params=params)

    def send(
        self, method: str, path: str, body: Any = None, *, patience: float = _ANSWER_SECONDS, **options: Any
    ) -> Any:
        """`options` are those of `requests`, such as `params` and `files`."""
        try:
            reply = self._session.request(
                method, self._url + path, json=body, timeout=(5, patience), verify=self._verify, **options
            )
        except requests.Timeout:
            raise Unreachable(f"{self.name} did not answer in time.") from None
        except OSError as error:
            reason = redact(str(_innermost(error)), self.secrets)
            raise Unreachable(f"{self.name} cannot be reached: {reason}") from None
        if reply.status_code in (401, 403):
            raise Rejected(f"{self.name} refused the login (HTTP {reply.status_code}). Check its credentials.")
        try:
            answer = reply.json()
        except ValueError:
            raise Unreachable(
                f"{self.name} answered HTTP {reply.status_code}, and not as {self._server} does."
            ) from None
        if reply.ok:
            return answer
        errors = answer.get("errors", [answer]) if isinstance(answer, dict) else [answer]
        trace = redact("\n".join(map(str, errors)), self.secrets)
        message = f"{self.name} answered HTTP {reply.status_code}: {root_cause(trace)}"
        # Some routes report an unknown job with a 500.
        if reply.status_code == 404 or "FlinkJobNotFoundException" in trace:
            raise NotFound(message)
        raise ServerError(message, trace) if reply.status_code >= 500 else BadRequest(message, trace)

    def close(self) -> None:
        self._session.close()


def _innermost(error: BaseException) -> BaseException:
    inner = error.__cause__ or error.__context__
    return _innermost(inner) if inner else error
