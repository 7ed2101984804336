"""Runs in a process of its own, perhaps under another Python, so it imports nothing of the provider.

Each line of stdin is a statement. The answer is lines of `{"row": ...}`, and then `{"trace": ...}`, null on success.
"""

import base64
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def _run(environment: Any, request: dict[str, Any]) -> Iterator[list[Any]]:
    settings = environment.get_config().get_configuration()
    if setting := request["setting"]:
        # Only Flink's SQL client and gateway know SET.
        settings.set_string(*setting)
        yield ["OK"]
        return
    earlier = settings.to_dict()
    for key, value in request["config"].items():
        settings.set_string(key, value)
    try:
        result = environment.execute_sql(request["sql"])
        if job_id := request["config"].get("$internal.pipeline.job-id"):
            yield [job_id]
        else:
            with result.collect() as rows:
                yield from map(list, rows)
    finally:
        for key in request["config"]:
            settings._j_configuration.removeKey(key)
            if key in earlier:
                settings.set_string(key, earlier[key])


def _trace(error: Exception) -> str:
    return f"{getattr(error, 'desc', '')}\n{getattr(error, 'stack_trace', '') or error}".strip()


def _plain(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray) else str(value)


def main() -> None:
    # The JVM inherits stdout, and prints to it.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from pyflink.table import EnvironmentSettings, TableEnvironment

    environment = TableEnvironment.create(EnvironmentSettings.new_instance().build())
    # Left to its configuration file, PyFlink would run the job in a cluster inside its own JVM.
    for key, value in json.loads(Path("settings.json").read_text()).items():
        environment.get_config().set(key, value)
    for line in sys.stdin:
        trace = None
        try:
            for row in _run(environment, json.loads(line)):
                print(json.dumps({"row": row}, default=_plain), file=answers)
        except Exception as error:
            trace = _trace(error)
        print(json.dumps({"trace": trace}), file=answers, flush=True)


if __name__ == "__main__":
    main()
