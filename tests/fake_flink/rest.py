"""The JobManager's REST API."""

import base64
import json
import uuid

from airflow_provider_flinkcdc.flink.sql import statement_set
from airflow_provider_flinkcdc.model.job_plan import JobPlan, Need
from airflow_provider_flinkcdc.runtimes.jars.mirror_jar import REPORTER
from tests.fake_flink.cluster import Refusal, Trigger
from tests.fake_flink.definition import MirrorDefinition, parse_job, parse_table

CACHE_SECONDS = 3
SLOTS = 16
CONFIG = {
    "execution.checkpointing.dir": "file:///state/checkpoints",
    "execution.checkpointing.savepoint-dir": "file:///state/savepoints",
}


def error(status, cause):
    return status, {"errors": [trace(cause)]}


def trace(cause):
    return f"org.apache.flink.util.FlinkException: It failed.\n\tat a.B.c(B.java:1)\nCaused by: {cause}\n\tat d.E.f()"


class RestApi:
    def __init__(self, cluster):
        self._cluster = cluster

    def handle(self, method, path, body):
        """Returns the status and the JSON of the reply."""
        cluster = self._cluster
        match method, path.strip("/").split("/"):
            case "GET", ["overview"]:
                used = sum(job.definition.slots for job in cluster.live_jobs())
                return 200, {"flink-version": "1.20.3", "slots-total": SLOTS, "slots-available": SLOTS - used}
            case "GET", ["jobmanager", "config"]:
                return 200, [{"key": key, "value": value} for key, value in CONFIG.items()]
            case "GET", ["jobs", "overview"]:
                return 200, {"jobs": [self._summary(job) for job in cluster.jobs.values()]}
            case _, ["jars", *rest]:
                return self._about_jars(method, rest, body) if cluster.takes_jars else error(404, "Not found.")
            case "POST", ["savepoint-disposal"]:
                request_id = uuid.uuid4().hex
                cluster.triggers["disposal", request_id] = cluster.dispose(body["savepoint-path"])
                return 200, {"request-id": request_id}
            case "GET", ["savepoint-disposal", request_id]:
                return self._outcome(("disposal", request_id))
            case "GET", ["jobs", job_id, "savepoints" | "checkpoints" as kind, trigger_id]:
                return self._outcome((kind, job_id, trigger_id))
            case "POST", ["jobs", job_id, "stop"]:
                return self._ask(job_id, "savepoints", body, directory=body["targetDirectory"], then_stop=True)
            case "POST", ["jobs", job_id, "savepoints"]:
                return self._ask(job_id, "savepoints", body, directory=body["target-directory"])
            case "POST", ["jobs", job_id, "checkpoints"]:
                return self._ask(job_id, "checkpoints", body)
            case "POST", ["jobs", job_id, "coordinators", operator_id]:
                return self._report(job_id, operator_id)
            case _, ["jobs", job_id, *_] if job_id not in cluster.jobs:
                return error(404, _no_such_job(job_id))
            case _, ["jobs", job_id, *rest]:
                return self._about_job(method, cluster.jobs[job_id], "/".join(rest))
        raise NotImplementedError(f"The fake JobManager has no {method} {path}.")

    def _about_jars(self, method, rest, body):
        """Any jar is taken for the provider's."""
        jars = self._cluster.jars
        match method, rest:
            case "GET", []:
                files = [{"id": jar_id, "name": jars[jar_id], "uploaded": order} for order, jar_id in enumerate(jars)]
                return 200, {"files": files}
            case "POST", ["upload"]:
                jars[jar_id := f"{uuid.uuid4()}_{body['filename']}"] = body["filename"]
                return 200, {"filename": f"/uploads/{jar_id}"}
            case _, [jar_id, *_] if jar_id not in jars:
                return error(400, f"RestHandlerException: Jar file /uploads/{jar_id} does not exist")
            case "DELETE", [jar_id]:
                del jars[jar_id]
                return 200, {}
            case "POST", [_, "plan"] if body.get("entryClass") == "flinkcdc.job.Question":
                answer = json.dumps(self._answer(json.loads(*body["programArgsList"])))
                return _graph(f"Source: answer {answer.encode().hex()}<br/>")
            case "POST", [_, "plan"]:
                return _graph(f"Source: {_definition(body).name}<br/>")
            case "POST", [_, "run"]:
                try:
                    self._cluster.submit(body["jobId"], _definition(body), body.get("savepointPath"))
                except Refusal as cause:
                    return error(400, f"ProgramInvocationException: The main method failed.\nCaused by: {cause}")
                return 200, {"jobid": body["jobId"]}
        raise NotImplementedError(f"The fake JobManager has no {method} {rest} of jars.")

    def _answer(self, question):
        if "needs" in question:
            return [place for place, need in enumerate(question["needs"]) if _is_made_up(Need(**need))]
        files = [file for folder in question["folders"].items() for file in self._cluster.folders(*folder)]
        return [{"path": file.path, "written": _millis(file.taken_at)} for file in files]

    def _report(self, job_id, operator_id):
        job = self._cluster.jobs.get(job_id)
        if not (job and job.is_alive):
            return error(404, _no_such_job(job_id))
        if operator_id != REPORTER or not isinstance(job.definition, MirrorDefinition):
            return error(500, f"FlinkException: Coordinator of operator {operator_id} does not exist")
        document = job.report.model_dump_json() if job.report else ""
        return 200, {"serializedCoordinationResult": base64.b64encode(f"\nreport {document}".encode()).decode()}

    def _about_job(self, method, job, what):
        match method, what:
            case "GET", "status":
                return 200, {"status": job.state}
            case "GET", "checkpoints" | "exceptions":
                return 200, self._cached(job)[what]
            case "PATCH", "":
                if job.state in ("FINISHED", "FAILED"):
                    return error(409, f"Job cancellation failed because the job has already reached {job.state}.")
                if job.is_alive:
                    self._cluster.cancel(job)
                return 202, {}
        raise NotImplementedError(f"The fake JobManager has no {method} {what} of a job.")

    def _ask(self, job_id, kind, body, **wish):
        trigger = self._cluster.triggers.setdefault((kind, job_id, body["triggerId"]), Trigger(job_id, **wish))
        if trigger.failure:
            return error(500, trigger.failure)
        if trigger.done_at is None and job_id not in [job.id for job in self._cluster.live_jobs()]:
            trigger.done_at, trigger.failure = self._cluster.now, _no_such_job(job_id)
        return 202, {"request-id": body["triggerId"]}

    def _outcome(self, key):
        trigger = self._cluster.triggers.get(key)
        if trigger is None:
            return error(404, "There is no operation with this id.")
        if trigger.done_at is None:
            return 200, {"status": {"id": "IN_PROGRESS"}, "operation": None}
        if trigger.failure:
            name = "failureCause" if key[0] == "checkpoints" else "failure-cause"
            result = {name: {"stack-trace": trace(trigger.failure)}}
        elif key[0] == "checkpoints":
            result = {"checkpointId": trigger.result.number}
        else:
            result = {"location": trigger.result.path} if trigger.result else {}
        return 200, {"status": {"id": "COMPLETED"}, "operation": result}

    def _summary(self, job):
        tasks = job.definition.slots
        end = self._cluster.now if job.is_alive else job.changed_at
        return {
            "jid": job.id,
            "name": job.definition.name,
            "state": job.state,
            "start-time": _millis(job.started_at),
            "end-time": -1 if job.is_alive else _millis(end),
            "duration": _millis(end) - _millis(job.started_at),
            "last-modification": _millis(job.changed_at),
            "tasks": {"total": tasks, "running": tasks if job.steady else 0},
        }

    def _cached(self, job):
        cache, now = self._cluster.statistics, self._cluster.now
        if job.id not in cache or now - cache[job.id][0] >= CACHE_SECONDS:
            entries = [{"timestamp": _millis(at), "stacktrace": trace(cause)} for at, cause in job.failures[:16]]
            exceptions = {"exceptionHistory": {"entries": entries}}
            cache[job.id] = now, {"checkpoints": _checkpoints(job), "exceptions": exceptions}
        return cache[job.id][1]


def _is_made_up(need):
    """The cluster has every jar that exists."""
    return (need.connector or need.java_class).startswith("example")


def _graph(description):
    return 200, {"plan": {"nodes": [{"id": REPORTER, "description": description}]}}


def _definition(request):
    if request.get("entryClass") == "flinkcdc.job.MirrorJob":
        return MirrorDefinition(JobPlan.model_validate_json(*request["programArgsList"]))
    script = json.loads(*request["programArgsList"])
    config, tables = script["config"], {}
    for step in script["setup"]:
        config |= step.get("set", {})
        if step.get("sql", "").startswith("CREATE TEMPORARY TABLE"):
            table = parse_table(step["sql"])
            tables[table.name] = table
    return parse_job(statement_set(script["inserts"]), tables, config)


def _no_such_job(job_id):
    return f"FlinkJobNotFoundException: Could not find Flink job ({job_id})"


def _checkpoints(job):
    def newest(is_savepoint):
        return next((_entry(file) for file in reversed(job.taken) if file.is_savepoint == is_savepoint), None)

    latest = {"completed": newest(False), "savepoint": newest(True), "restored": job.restored and _entry(job.restored)}
    return {
        "counts": {"restored": job.restores, "completed": len(job.taken)},
        "latest": latest | {"failed": None},
        "history": [],
    }


def _entry(file):
    return {
        "id": file.number,
        "external_path": file.path,
        "is_savepoint": file.is_savepoint,
        "trigger_timestamp": _millis(file.taken_at),
    }


def _millis(seconds):
    return round(seconds * 1000)
