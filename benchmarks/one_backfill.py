"""One backfill in a process of its own, so that its peak memory can be read. Prints its report's message."""

import sys
import time

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.requests import Backfill
from airflow_provider_flinkcdc.operations.control import Control
from airflow_provider_flinkcdc.operators.base import POLL_SECONDS
from airflow_provider_flinkcdc.triggers.operation import OperationTrigger


def main(pipeline: str) -> None:
    """Waits as an operator does with `deferrable=False`, with Airflow imported as in a worker."""
    caller, deadline = "the benchmark", time.time() + 86_400
    with Control(pipeline, AirflowConnections(), caller) as control:
        operation = control.begin(Backfill()).id
    event = OperationTrigger(
        operation_id=operation, pipeline=pipeline, caller=caller, deadline=deadline, interval=POLL_SECONDS
    ).wait()
    if event["outcome"] != "finished" or event["report"]["state"] != "succeeded":
        sys.exit(f"The backfill failed: {event}")
    print(event["report"]["message"])


if __name__ == "__main__":
    main(sys.argv[1])
