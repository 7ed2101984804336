"""Has Airflow parse one DAG file. The last line that it prints is JSON."""

import json
import sys
import time

_NETWORK = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")


def main(file: str) -> None:
    from airflow.dag_processing.dagbag import DagBag

    calls: list[str] = []
    sys.addaudithook(lambda event, _: calls.append(event) if event in _NETWORK else None)
    started = time.monotonic()
    bag = DagBag(file)
    seconds = time.monotonic() - started
    print(json.dumps({"dags": len(bag.dags), "errors": bag.import_errors, "calls": len(calls), "seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1])
