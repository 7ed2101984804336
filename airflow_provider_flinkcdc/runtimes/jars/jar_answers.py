"""The two ways in which the provider's jar can answer through Flink's REST API."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any

from airflow_provider_flinkcdc.flink.http import NotFound, ServerError
from airflow_provider_flinkcdc.flink.provider_jar import plan_main
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import STATEMENT_TIMEOUT

# An instance of `flinkcdc.report.Request` as Java serializes it, up to the values of its fields.
_REQUEST = (
    b"\xac\xed\0\5sr\0\x17flinkcdc.report.Request\0\0\0\0\0\0\0\1\2\0\2J\0\5takenL\0\5slicet\0\x12Ljava/lang/String;xp"
)
_NULL, _LONG_STRING = b"p", b"|"


def ask(cluster: RestClient, question: Mapping[str, Any], patience: float = STATEMENT_TIMEOUT) -> Any:
    """The JobManager. A jar can answer only with a job's graph, so the answer is the description of its one vertex."""
    request = {"entryClass": "flinkcdc.job.Question", "programArgsList": [json.dumps(question)]}
    (description,) = plan_main(cluster, request, patience).values()
    return json.loads(bytes.fromhex(description.partition("answer ")[2].partition("<")[0]))


def newest_message(cluster: RestClient, job_id: str, operator_id: str, pages_taken: int = 0, text: str = "") -> bytes:
    """Of a running operator, in JSON. Empty if it has none, or does not run. `text` is ASCII."""
    sent = _LONG_STRING + len(text).to_bytes(8) + text.encode("ascii") if text else _NULL
    request = base64.b64encode(_REQUEST + pages_taken.to_bytes(8) + sent).decode()
    try:
        answer = cluster.ask_coordinator(job_id, operator_id, request)
    except (NotFound, ServerError):
        return b""
    # A serialized object, whose one field comes last.
    return base64.b64decode(answer).rpartition(b"\nreport ")[2]
