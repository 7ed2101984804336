"""Evidence that one unbroken run of a job has passed the present moment."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.pipelines.stream import new_id
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


class Proof(ABC):
    """Void once the job restarts: it then replays the log from an earlier point."""

    basis: str

    def __init__(self, runtime: Runtime, job: Job) -> None:
        self._runtime = runtime
        self._job = job
        self._stages = self._gather()
        self.waiting_for = ""
        self.lag: float | None = None
        """Seconds until the stream passed the starting moment, once it has."""
        self.report: JobReport | None = None
        """The latest of a mirror's job."""
        self.covers_every_table = True

    def is_about(self, job: Job | None) -> bool:
        return job is not None and job.steady and (job.id, job.changed_at) == (self._job.id, self._job.changed_at)

    def poll(self) -> bool:
        """Whether the evidence is complete."""
        try:
            self.waiting_for = next(self._stages)
        except StopIteration:
            self._stages = self._gather()
            return self.is_about(self._runtime.job(self._job.id))
        except BaseException:
            # A generator that raised would look finished.
            self._stages = self._gather()
            raise
        return False

    def close(self) -> None:  # noqa: B027 - only some proofs leave anything behind
        pass

    @abstractmethod
    def _gather(self) -> Iterator[str]:
        """Yields what it is waiting for, until the evidence is complete."""

    def _checkpoint(self) -> Iterator[str]:
        """Sinks flush at a checkpoint, so one that begins now covers all that the reader has emitted."""
        trigger_id = new_id()
        while True:
            trigger = self._runtime.trigger(self._job.id, "checkpoints", trigger_id)
            if trigger and trigger.done and not trigger.failure:
                return
            if trigger is None or trigger.failure:
                trigger_id = new_id()
                self._runtime.take_checkpoint(self._job.id, trigger_id)
            yield "a checkpoint to complete"


class CurrentProof:
    """Keeps one proof from one look to the next, for as long as it holds."""

    def __init__(self) -> None:
        self.proof: Proof | None = None
        self._load = 0

    def about(self, job: Job, load: int, begin: Callable[[Job], Proof]) -> Proof:
        """A new one if the job has restarted, or the state's `load` has risen."""
        if not (self.proof and self.proof.is_about(job) and self._load == load):
            self.close()
            self.proof, self._load = begin(job), load
        return self.proof

    def close(self) -> None:
        proof, self.proof = self.proof, None
        if proof:
            proof.close()
