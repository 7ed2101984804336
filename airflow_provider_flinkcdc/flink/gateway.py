"""Flink's SQL Gateway: sessions, statements and submissions."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from airflow_provider_flinkcdc.flink.http import JsonApi, ServerError
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import NO_SCRIPT, STATEMENT_TIMEOUT, Row, SqlSession, failure_of
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Unreachable

_STATEMENT_FAILED = "Failed to execute the operation"
_SESSION_GONE = re.compile(r"Session '[^']*' does not exist")


class GatewayClient:
    def __init__(self, address: ClusterAddress, *, statement_timeout: float = STATEMENT_TIMEOUT) -> None:
        if not address.gateway_url:
            raise DeclarationError(
                f"Connection {address.conn_id} names no SQL Gateway. "
                'Add its address to the extras: {"gateway_url": "http://HOST:8083"}.'
            )
        self._address = address
        self._url = address.gateway_url
        self._statement_timeout = statement_timeout
        self._api = JsonApi(address, self._url)

    def version(self) -> str:
        with _expecting_a_gateway(self._api):
            return str(self._api.get("/v1/info")["version"])

    def session(self, script: Script | None = None) -> SqlSession:
        """A new session, in which the script's setup has run."""
        script = script or NO_SCRIPT
        return GatewaySession(JsonApi(self._address, self._url, script.secrets), script, self._statement_timeout)

    def close(self) -> None:
        self._api.close()


class GatewaySession(SqlSession):
    def __init__(self, api: JsonApi, script: Script, statement_timeout: float) -> None:
        super().__init__(script)
        self._api = api
        self._statement_timeout = statement_timeout
        self._path: str | None = None
        self._open()

    def submit(self, job_id: str, restore_from: str | None) -> None:
        try:
            super().submit(job_id, restore_from)
        except ServerError as error:
            if not _SESSION_GONE.search(error.trace):
                raise
            # Idle sessions expire, and a savepoint can take longer than that. The fixed id makes a resend safe.
            self._open()
            super().submit(job_id, restore_from)

    def stream(self, sql: str, config: Mapping[str, str] | None = None) -> Iterator[Row]:
        with _expecting_a_gateway(self._api):
            body = {"statement": sql, "executionConfig": config or {}}
            started = self._api.send("POST", f"{self._path}/statements", body)
            try:
                yield from self._results(f"{self._path}/operations/{started['operationHandle']}/result/0")
            except ServerError as error:
                if _STATEMENT_FAILED not in error.trace:
                    raise
                raise failure_of(self._api.name, error.trace) from None

    def close(self) -> None:
        path, self._path = self._path, None
        if path:
            # The gateway expires what we cannot close.
            with suppress(FlinkCdcError):
                self._api.send("DELETE", path)
        self._api.close()

    def _open(self) -> None:
        try:
            with _expecting_a_gateway(self._api):
                opened = self._api.send("POST", "/v1/sessions", {"properties": self._script.config})
                self._path = f"/v1/sessions/{opened['sessionHandle']}"
            for statement in self._script.setup:
                self.execute(statement)
        except BaseException:
            self.close()
            raise

    def _results(self, first_page: str) -> Iterator[Row]:
        answered_at = time.monotonic()
        page: str | None = first_page
        while page:
            waited = time.monotonic() - answered_at
            if waited > self._statement_timeout:
                raise Unreachable(f"{self._api.name} did not finish a statement in {self._statement_timeout:g} s.")
            answer = self._api.send("GET", page)
            data = (answer.get("results") or {}).get("data", [])
            yield from (tuple(row["fields"]) for row in data)
            page = answer.get("nextResultUri")
            if data:
                answered_at = time.monotonic()
            elif page:
                # A submission's wait is part of a redeploy's gap: add no more than a tenth to it.
                time.sleep(min(0.005 + waited / 10, 0.5))


@contextmanager
def _expecting_a_gateway(api: JsonApi) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError):
        raise Unreachable(f"{api.name} does not answer as a SQL Gateway does. Check `gateway_url`.") from None
