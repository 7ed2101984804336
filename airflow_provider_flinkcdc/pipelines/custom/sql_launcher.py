"""Has Flink plan and run a SQL pipeline's scripts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import SqlSession
from airflow_provider_flinkcdc.ledger.work import Batch
from airflow_provider_flinkcdc.model.advice import REBUILD
from airflow_provider_flinkcdc.model.custom import Flow, SqlJob
from airflow_provider_flinkcdc.model.errors import Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Vertex
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.custom import sql_job
from airflow_provider_flinkcdc.pipelines.custom.adoption import script_misfits
from airflow_provider_flinkcdc.pipelines.custom.flows import planned_flows
from airflow_provider_flinkcdc.pipelines.custom.launcher import Launcher
from airflow_provider_flinkcdc.pipelines.workload import Submission


@dataclass
class SqlLauncher(Launcher):
    job: SqlJob
    _prepared: tuple[Script, SqlSession] | None = None

    def flows(self) -> tuple[Flow, ...]:
        script = sql_job.ready_stream(self.custom, self.connections, self.first_server_id)
        with self.runtime.sql_session(sql_job.stream_settings(self.custom, script)) as session:
            return tuple(flow for _, flow in planned_flows(session, script, self.job.python_files))

    def prepare(self) -> None:
        """Keeps the session in which Flink has planned the job, for its submission."""
        script = self._stream_script()
        if self._prepared and self._prepared[0] == script:
            return
        self.close()
        self._prepared = script, self.runtime.sql_session(script)
        try:
            self._prepared[1].explain()
        except BaseException:
            self.close()
            raise

    def submit(self, submission: Submission) -> None:
        self._submit(self._stream_script(), submission)

    def misfits(self, vertices: Sequence[Vertex]) -> Iterator[Problem]:
        return script_misfits(self.runtime, self._stream_script(), vertices)

    def backfill_batch(self, variables: dict[str, str]) -> Batch:
        """Once Flink has planned all of the backfill script's jobs."""
        script = sql_job.ready_backfill(self.custom, self.connections, variables)
        combined = {flow.sink.identity for flow in self.custom.flows if flow.combines}
        with self.runtime.sql_session(sql_job.backfill_settings(self.custom, script)) as session:
            for insert, flow in planned_flows(session, script, {}):
                if flow.sink.identity in combined:
                    raise Refused(
                        f"{insert.place}: the stream fills `{flow.sink.name}` from a join or an aggregate, whose"
                        f" state a batch write cannot fix. Nothing was changed. {REBUILD}"
                    )
                if flow.appends and not insert.opening.startswith("INSERT OVERWRITE "):
                    raise Refused(
                        f"{insert.place}: `{flow.sink.name}` only appends, so this would write its rows twice."
                        " Nothing was changed. Write INSERT OVERWRITE, or give the table a primary key."
                    )
        places = tuple(place for place, statement in enumerate(script.statements) if statement.starts_a_job)
        return Batch(statements=places, variables=variables)

    def submit_batch(self, batch: Batch, submission: Submission) -> None:
        self._submit(
            sql_job.backfill_job(self.custom, self.connections, batch.variables, batch.statements[0]), submission
        )

    def close(self) -> None:
        prepared, self._prepared = self._prepared, None
        if prepared:
            prepared[1].close()

    def _stream_script(self) -> Script:
        return sql_job.stream_script(self.custom, self.connections, self.first_server_id)

    def _submit(self, script: Script, submission: Submission) -> None:
        ready = None
        if self._prepared and self._prepared[0] == script:
            (_, ready), self._prepared = self._prepared, None
        with ready or self.runtime.sql_session(script) as session:
            submission.confirm()
            try:
                session.submit(submission.job_id, submission.restore_from)
            except (Rejected, Unreachable):
                # A kept session may have expired during long work. The next step tells whether the job exists.
                if not ready:
                    raise
