"""One check in a process of its own, so that its peak memory can be read. Takes its task on stdin."""

import json
import sys
import time
from dataclasses import replace

from airflow_provider_flinkcdc.compare.check import run_check
from airflow_provider_flinkcdc.model.connections import ClusterAddress, DatabaseAddress
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.requests import Check


class OneServer:
    """Each connection's id is the name of a database."""

    def __init__(self, port: int, host: str, user: str, password: str) -> None:
        self._server = DatabaseAddress(conn_id="", engine="mysql", host=host, port=port, user=user, password=password)

    def database(self, conn_id: str) -> DatabaseAddress:
        return replace(self._server, conn_id=conn_id, database=conn_id)

    def cluster(self, conn_id: str) -> ClusterAddress:
        raise DeclarationError("The benchmark has no cluster.")


def main() -> None:
    task = json.load(sys.stdin)
    pipeline = MirrorPipeline(
        name="bench", flink_conn_id="none", source_conn_id="source", target_conn_id="target", tables=[task["table"]]
    )
    request = Check(full=task["full"], seed=1, timeout=86_400)
    started = time.monotonic()
    outcome = run_check(
        pipeline, request, OneServer(**task["login"]), stream=None, suspects={}, on_progress=lambda *_: None
    )
    json.dump({"differences": outcome.result.differences, "seconds": time.monotonic() - started}, sys.stdout)


if __name__ == "__main__":
    main()
