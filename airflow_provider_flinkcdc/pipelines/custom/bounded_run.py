"""Runs a bounded script to its end, one job at a time, in such a way that another process can take over."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import STATEMENT_TIMEOUT, SqlSession, StatementRefused
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, OperationFailed, TimedOut, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.model.secrets import redact
from airflow_provider_flinkcdc.model.value import Value
from airflow_provider_flinkcdc.pipelines.custom.postgres_readers import refuse_logged_password
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript, defined_name, plain
from airflow_provider_flinkcdc.pipelines.stream import observe_job
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

log = logging.getLogger(__name__)

_DEFAULTS = {
    "execution.runtime-mode": "batch",
    # A restart would write rows a second time without a word. Whether to retry is for the task to say.
    "restart-strategy.type": "none",
}
_ENDING = (JobState.CANCELLING, JobState.FAILING)
_KEPT = "Whatever it wrote is still there."


class Progress(Value):
    """How far a run has come. It is recorded before each submission."""

    run: str = ""
    fingerprint: str = ""
    position: int = 0
    """The statements before this one are done."""
    job_id: str | None = None
    """The job of the statement at `position`."""
    is_last: bool = False
    """No statement follows that one."""
    submitted: bool = False
    """The cluster is known to have had that job."""
    unwanted: bool = False
    """That job is waited for only so that the next does not run beside it."""
    finished_jobs: tuple[str, ...] = ()


@dataclass(kw_only=True)
class BoundedRun:
    """`begin` and `go_on` return the job to wait for, or None at the script's end."""

    script: UserScript
    connections: Connections
    runtime: Runtime
    job_name: str
    run: str
    """Progress that was made under another `run` does not count."""
    attempt: uuid.UUID
    """Job ids derive from it."""
    deadline: float
    progress: Progress
    record: Callable[[Progress], None]
    killed: bool = field(default=False, init=False)

    def begin(self) -> str | None:
        """Starts an attempt, from wherever the last one got to."""
        self._refuse_tables_lost_between_jobs()
        past = self.progress
        same_run = (past.run, past.fingerprint) == (self.run, self.script.fingerprint)
        job = self.runtime.job(past.job_id) if past.job_id else None
        if job and job.is_alive:
            unwanted = not same_run or job.state in _ENDING
            self._note(past.but(submitted=True, unwanted=unwanted))
            log.info("%s job %s of an earlier try.", "Cancelling" if unwanted else "Attaching to", job.id)
            if unwanted:
                self.runtime.cancel(job.id)
            return job.id
        # A submission that got no answer may yet arrive. Flink will not run its id twice.
        may_arrive = past.job_id and job is None and not (past.submitted or self.runtime.why_lost(past.job_id))
        unanswered = past.job_id if may_arrive else None
        for job_id in past.finished_jobs[-1:]:
            self.runtime.remove_cluster(job_id)
        if past.job_id and not unanswered and not (same_run and job and job.state is JobState.FINISHED):
            self.runtime.remove_cluster(past.job_id)
        if not same_run:
            return self._run_from(Progress(run=self.run, fingerprint=self.script.fingerprint), unanswered)
        if job and job.state is JobState.FINISHED:
            return self._run_from(self._after_job())
        if past.job_id and not unanswered:
            log.warning(
                "Job %s of an earlier try %s. Running it again.", past.job_id, _fate(job.state if job else None)
            )
            jobs = [index for index in range(past.position) if self.script.statements[index].starts_a_job]
            past = past.but(position=jobs[-1] + 1 if jobs else 0)
        return self._run_from(past, unanswered)

    def go_on(self, state: JobState | None, *, overdue: bool) -> str | None:
        """Follows a wait, which left the job in this state. None: the cluster does not know it."""
        progress = self.progress
        has_ended = state is None or state.is_terminal
        if progress.unwanted and has_ended:
            return self.begin()
        if state is JobState.FINISHED:
            self._after_job()
            if progress.is_last:
                return None
            if progress.fingerprint != self.script.fingerprint:
                raise OperationFailed(
                    f"{self.script.source} or its variables changed while job {progress.job_id} ran. That job has "
                    "finished, and nothing after it was run. A template must not use the time of day."
                )
            return self._run_from(self.progress)
        unchanged = progress.fingerprint == self.script.fingerprint
        place = self.script.statements[progress.position].place if unchanged else self.script.source
        job, cause = f"job {progress.job_id}", self._cause()
        with suppress(FlinkCdcError):
            self.runtime.remove_cluster(str(progress.job_id))
        if overdue:
            fate = "was cancelled" if has_ended else "could not be cancelled, and may still be running"
            raise TimedOut(f"{place}: The task ran out of time, and {job} {fate}. {_KEPT}{cause}")
        killed = "The task was killed, and " if self.killed else "Flink's "
        raise OperationFailed(f"{place}: {killed}{job} {_fate(state)}. {_KEPT}{cause}")

    def kill(self) -> None:
        """Safe in a signal handler."""
        self.killed = True
        if self.progress.job_id:
            with closing(open_runtime(self.runtime.address)) as runtime:
                runtime.cancel(self.progress.job_id)
                runtime.remove_cluster(self.progress.job_id)

    @cached_property
    def _ready(self) -> UserScript:
        refuse_logged_password(self.script.statements)
        return self.script.with_credentials(self.connections)

    def _run_from(self, progress: Progress, unanswered_id: str | None = None) -> str | None:
        if progress.position == len(self.script.statements):
            return None
        config = {**_DEFAULTS, "pipeline.name": self.job_name}
        settings = Script(config=config, setup=(), inserts=(), secrets=self._ready.secrets)
        patience = max(self.deadline - time.time(), STATEMENT_TIMEOUT)
        with self.runtime.sql_session(settings, patience) as session:
            for index, statement in enumerate(self.script.statements):
                # A session does not outlive a wait, so each one is set up anew. A DROP in a lake must not be repeated.
                if index < progress.position and (statement.starts_a_job or not self.script.session_only[index]):
                    continue
                self._stop_if_told(statement.place)
                try:
                    if not statement.starts_a_job:
                        self._execute(session, index)
                    elif started := self._submit(session, progress.but(position=index), unanswered_id):
                        return started
                except StatementRefused as refusal:
                    raise self._ready.blame(index, refusal) from None
                except Unreachable as error:
                    outcome = " Its job may be running; a retry will attach to it." if statement.starts_a_job else ""
                    raise Unreachable(f"{statement.place}: {error}{outcome}") from None
        return None

    def _execute(self, session: SqlSession, index: int) -> None:
        statement = self._ready.statements[index]
        rows = (session.set_up if self.script.session_only[index] else session.execute)(statement.text)
        if rows != [("OK",)]:
            shown = "\n".join("\t".join(map(str, row)) for row in rows)
            log.info("%s:\n%s", statement.place, redact(shown, self._ready.secrets))

    def _submit(self, session: SqlSession, progress: Progress, unanswered_id: str | None) -> str | None:
        statement, before = self._ready.statements[progress.position], self.progress
        job_id = unanswered_id or uuid.uuid5(self.attempt, str(progress.position)).hex
        is_last = progress.position == len(self.script.statements) - 1
        self._note(progress.but(job_id=job_id, is_last=is_last, submitted=False, unwanted=False))
        try:
            answer = session.start_job(statement.text, job_id)
        except StatementRefused as refusal:
            if not (refusal.is_duplicate_job and unanswered_id):
                raise
            # It did arrive. `begin` sees to it once it has ended.
            self._note(before.but(submitted=True, unwanted=True))
            return job_id
        # A connector may carry a DELETE out by itself.
        if statement.opening.startswith("DELETE") and answer != [(job_id,)]:
            return None
        self._note(self.progress.but(submitted=True))
        log.info("%s: Started job %s.", statement.place, job_id)
        return job_id

    def _after_job(self) -> Progress:
        done = self.progress
        log.info("Job %s has finished.", done.job_id)
        self._note(
            done.but(position=done.position + 1, job_id=None, finished_jobs=(*done.finished_jobs, str(done.job_id)))
        )
        self.runtime.remove_cluster(str(done.job_id))
        return self.progress

    def _note(self, progress: Progress) -> None:
        self.progress = progress
        self.record(progress)

    def _stop_if_told(self, place: str) -> None:
        if self.killed:
            raise OperationFailed(f"{place}: The task was killed before this statement.")
        if time.time() >= self.deadline:
            raise TimedOut(f"{place}: The task ran out of time before this statement.")

    def _cause(self) -> str:
        with suppress(FlinkCdcError):
            self.runtime.keep_secret(*self._ready.secrets)
            job_id = str(self.progress.job_id)
            seen = observe_job(self.runtime, job_id)
            cause = (
                (seen.cause if seen.failures or seen.job.obstacle else None) if seen else self.runtime.why_lost(job_id)
            )
            return f" The cause: {plain(cause)}" if cause else ""
        return ""

    def _refuse_tables_lost_between_jobs(self) -> None:
        """A new session cannot define such a table again without filling it again."""
        lost: dict[str, int] = {}
        for statement, session_only in zip(self.script.statements, self.script.session_only, strict=True):
            names = (term.value for term in statement.terms if term.kind in ("word", "name"))
            if name := next((name for name in names if name in lost), None):
                raise statement.mistake(
                    f"`{name}` is known only to the job that fills it. On line {lost[name]}, "
                    "write a CREATE TABLE and an INSERT in place of CREATE TABLE ... AS."
                )
            if session_only and statement.fills_a_new_table:
                lost[defined_name(statement)[-1]] = statement.line


def _fate(state: JobState | None) -> str:
    if state is None:
        return "is no longer known to the cluster, so it may or may not have finished"
    if not state.is_terminal:
        return "could not start"
    return "failed" if state is JobState.FAILED else "was cancelled"
