"""The SQL Gateway's REST API."""

import re
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.fake_flink.cluster import Refusal, normal
from tests.fake_flink.definition import parse_job, parse_table
from tests.fake_flink.rest import error

IDLE_SECONDS = 600


@dataclass
class Session:
    config: dict[str, str]
    used_at: float
    tables: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)


class GatewayApi:
    def __init__(self, cluster):
        self._cluster = cluster
        self._sessions = {}

    def handle(self, method, path, body):
        """Returns the status and the JSON of the reply."""
        now = self._cluster.now
        match method, path.strip("/").split("/")[1:]:
            case "GET", ["info"]:
                return 200, {"productName": "Apache Flink", "version": "1.20.3"}
            case "POST", ["sessions"]:
                handle = str(uuid.uuid4())
                self._sessions[handle] = Session(body["properties"], now)
                return 200, {"sessionHandle": handle}
            case _, ["sessions", handle, *rest]:
                session = self._sessions.get(handle)
                if session is None or now - session.used_at > IDLE_SECONDS:
                    return error(500, f"SqlGatewayException: Session '{handle}' does not exist.")
                session.used_at = now
                return self._in_session(method, handle, rest, body)
        raise NotImplementedError(f"The fake gateway has no {method} {path}.")

    def _in_session(self, method, handle, rest, body):
        session = self._sessions[handle]
        match method, rest:
            case "DELETE", []:
                del self._sessions[handle]
                return 200, {"status": "CLOSED"}
            case "POST", ["statements"]:
                operation = str(uuid.uuid4())
                try:
                    rows = self._execute(session, body["statement"], session.config | body["executionConfig"])
                    data = [{"kind": "INSERT", "fields": list(row)} for row in rows]
                    session.results[operation] = 200, {"resultType": "EOS", "results": {"data": data}}
                except Refusal as cause:
                    failure = f"SqlExecutionException: Failed to execute the operation {operation}.\nCaused by: {cause}"
                    session.results[operation] = error(500, failure)
                return 200, {"operationHandle": operation}
            case "GET", ["operations", operation, "result", "0"]:
                return session.results[operation]
        raise NotImplementedError(f"The fake gateway has no {method} {rest} of a session.")

    def _execute(self, session, sql, config):
        if sql.startswith("CREATE TEMPORARY TABLE"):
            table = parse_table(sql)
            session.tables[table.name] = table
        elif sql.startswith("EXECUTE STATEMENT SET"):
            job_id = config["$internal.pipeline.job-id"]
            path = config.get("execution.state-recovery.path")
            self._cluster.submit(job_id, parse_job(sql, session.tables, config), path)
            return [(job_id,)]
        elif sql == "SELECT 1":
            self._cluster.read(config["execution.state-recovery.path"])
            return [(1,)]
        elif sql.startswith("SELECT place, folder"):
            return [(n, *folder) for n, table in enumerate(session.tables.values()) for folder in self._list(table)]
        elif not sql.startswith(("EXPLAIN", "CREATE TEMPORARY", "DROP TEMPORARY")):
            raise NotImplementedError(f"The fake gateway cannot run {sql}")
        return [("OK",)]

    def _list(self, table):
        """The folders of state that a filesystem table reads, each with the time when it was written."""
        directory = normal(table.options["path"])
        inside = [file for path, file in self._cluster.files.items() if path.startswith(f"{directory}/")]
        if not inside:
            raise Refusal(f"java.io.FileNotFoundException: File {directory} does not exist")
        return [
            (file.path.rpartition("/")[2], datetime.fromtimestamp(file.taken_at, UTC).strftime("%F %T.%f")[:-3])
            for file in inside
            if re.fullmatch(table.options["source.path.regex-pattern"], f"{file.path}/state")
        ]
