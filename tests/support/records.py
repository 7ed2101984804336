"""Fills a ledger as operations, checks and the watch would have, at any time in the past."""

import copy
import time
from uuid import uuid4

from sqlalchemy import literal

from airflow_provider_flinkcdc.ledger.journal import Journal, Suspects, moment
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.refusals import Refusal, Refusals
from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import RestorePoint, Status
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import CheckResult, TableVerdict, worst

MINUTE, HOUR, DAY = 60, 3600, 86_400
FOLDERS = {"checkpoint_dir": "s3://flink/checkpoints", "savepoint_dir": "s3://flink/savepoints"}


def table(name, columns=("id", "total"), **settings):
    described = [Column(name=column, type="int", full_type="int") for column in columns]
    return MirroredTable(source=Table(name=name, columns=described), **{"target": name, "key": columns[:1], **settings})


def mirror(name, tables=("orders",), **settings):
    connections = {"flink_conn_id": "flink_eu", "source_conn_id": f"mysql_{name}", "target_conn_id": "warehouse"}
    tables = [table(each) if isinstance(each, str) else each for each in tables]
    return Mirror(name=name, tables=tables, **{**connections, **FOLDERS, **settings})


def result(name, *tables, **fields):
    verdict = worst([each.verdict for each in tables])
    return CheckResult(pipeline=name, verdict=verdict, mode="sample", basis="It caught up.", tables=tables, **fields)


def passed(name="orders"):
    return TableVerdict(table=name, verdict="pass", compared=3000, summary="No difference found in 3,000 rows.")


def failed(name="orders", rows=3, **fields):
    summary = f"{rows} of 3,000 rows differ."
    return TableVerdict(table=name, verdict="fail", compared=3000, different=rows, summary=summary, **fields)


class Past:
    """One pipeline. `ago` is in seconds, and calls come in the order of their times."""

    def __init__(self, store, name):
        self.name, self._store = name, store
        Ledger(store, name).enrol()

    def _then(self, ago):
        store = copy.copy(self._store)
        store.now = literal(time.time() - ago)
        return store

    @property
    def state(self):
        return Ledger(self._store, self.name).read().state

    def operation(self, kind, *, ago=0, state=None, revision=None, point=None, phase="done", **fields):
        ledger = Ledger(self._then(ago), self.name)
        seen = ledger.read()
        number = revision.number if revision else seen.state.revision
        fields = {"caller": f"flinkcdc_{self.name}_{kind}", "message": fields.get("failure") or "Done.", **fields}
        operation = Operation(kind=kind, request="", goal="", phase={"name": phase}, revision=number, **fields)
        with ledger.lease(ledger.open_operation(seen, seen.state, operation, revision)) as lease:
            lease.save(seen.state.but(**state or {}), operation, point)
        return self

    def deploy(self, definition=None, *, ago=DAY, changes=(), failure=None):
        before, number = self.state, Ledger(self._store, self.name).next_revision_number()
        revision = Revision(number=number, definition=definition or mirror(self.name), fingerprint="", changes=changes)
        state = {"wanted": "running", "job_id": uuid4().hex, "job_ended": False}
        point = None
        if before.revision:
            path = f"s3://flink/savepoints/{self.name}/savepoint-{before.job_id[:6]}-{number:012x}"
            taken = {"job_id": before.job_id, "revision": before.revision, "taken_at": moment(time.time() - ago)}
            point = RestorePoint(path=path, kind="savepoint", **taken)
            state["savepoints"] = (*before.savepoints[-1:], path)
        if not failure:
            earlier = (*before.earlier_revisions, *filter(None, [before.revision]))
            state |= {"revision": number, "earlier_revisions": earlier}
        elif not before.revision:
            state = {}
        message = failure or f"Started revision {number}. Job {state['job_id']} is running."
        done = {"failure": failure, "message": message}
        return self.operation("deploy", ago=ago, state=state, revision=revision, point=point, **done)

    def watch(self, phase="streaming", *, ago=MINUTE, alerts=None, **fields):
        state = self.state
        seen = {
            "job_state": "RUNNING",
            "job_url": f"http://flink.example.com/#/job/running/{state.job_id}/overview",
            "lag_seconds": 0.4 if phase == "streaming" else None,
            "last_checkpoint_at": moment(time.time() - ago - 4) if phase == "streaming" else None,
        }
        known = {"wanted": state.wanted, "job_id": state.job_id, "revision": state.revision}
        status = Status(pipeline=self.name, phase=phase, **known, **seen | fields)
        WatchLog(self._then(ago), self.name).record(status, alerts or {})
        return self

    def refusal(self, verb, reason, *, ago=0, **fields):
        refusal = Refusal(verb=verb, reason=reason, **{"caller": "ada on laptop, flinkcdc process 7", **fields})
        Refusals(self._then(ago), self.name).record(refusal)
        return self

    def check(self, *tables, ago=10 * MINUTE, **fields):
        tables = tables or [passed()]
        suspects = {each.table: Suspects(key_columns=["id"], keys=[["17"]]) for each in tables if each.different}
        Journal(self._then(ago), self.name).record_check(result(self.name, *tables, **fields), suspects)
        return self
