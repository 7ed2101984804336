"""The JobManager. Whatever it is asked for happens at a later tick, as it does on a real cluster."""

import re
import uuid
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.model.job_plan import JobReport
from tests.fake_flink.definition import MirrorDefinition, SqlDefinition

TRIGGER_SECONDS = 300
ENDED_JOB_SECONDS = 3600
TERMINAL = ("FINISHED", "CANCELED", "FAILED")


class Refusal(Exception):
    """The root cause of a request's failure."""


@dataclass(frozen=True)
class StateFile:
    """A savepoint or a checkpoint."""

    path: str
    number: int
    is_savepoint: bool
    job_id: str
    taken_at: float
    operators: frozenset[str]
    progress: object


@dataclass
class Trigger:
    job_id: str | None = None
    directory: str | None = None
    then_stop: bool = False
    done_at: float | None = None
    result: StateFile | None = None
    failure: str | None = None


@dataclass
class Job:
    id: str
    definition: MirrorDefinition | SqlDefinition
    started_at: float
    changed_at: float
    state: str = "RUNNING"
    steady: bool = False
    progress: object = None
    """What its tasks hold in memory, and a checkpoint stores."""
    report: JobReport | None = None
    """A mirror's, once its task has begun this run."""
    origin: StateFile | None = None
    restored: StateFile | None = None
    restores: int = 0
    taken: list[StateFile] = field(default_factory=list)
    next_number: int = 1
    failures: list[tuple[float, str]] = field(default_factory=list)
    ticks_run: int = 0
    stopped: bool = False
    trouble: str | None = None
    """While this is set, its tasks fail with it as soon as they start."""

    @property
    def is_alive(self):
        return self.state not in TERMINAL

    def change(self, state, now, *, steady=False):
        self.state, self.steady, self.changed_at = state, steady, now
        self.report = None


class NoData:
    """Tasks that move no rows. A batch job is done at once."""

    def run(self, job):
        return job.definition.is_batch


class Cluster:
    def __init__(self, now, tasks=None):
        self.now = now
        self.tasks = tasks or NoData()
        self.files = {}
        """By path, oldest first. All else is lost with the JobManager."""
        self.takes_jars = True
        self.operators_of = lambda definition: definition.stateful_operators
        self.on_start = lambda job, path: None
        self.on_disposal = lambda path: None
        self.restart()

    def restart(self):
        self.jobs, self.triggers, self.statistics, self.used_ids = {}, {}, {}, set()
        self.jars = {}
        """The names of the uploaded ones, by id."""

    def live_jobs(self):
        return [job for job in self.jobs.values() if job.is_alive]

    def submit(self, job_id, definition, path):
        if job_id in self.used_ids:
            raise Refusal("org.apache.flink.runtime.client.DuplicateJobSubmissionException: Job has been submitted.")
        self.used_ids.add(job_id)
        job = self.jobs[job_id] = Job(job_id, definition, self.now, self.now)
        self.on_start(job, path)
        if path:
            try:
                job.origin = self._restorable(path, definition)
            except Refusal as refusal:
                self.fail(job, str(refusal), for_good=True)
                raise
            job.next_number = job.origin.number + 1
            self._restore(job)

    def folders(self, directory, prefix):
        """The complete state in a directory."""
        return [
            file
            for path, file in self.files.items()
            if re.fullmatch(f"{re.escape(normal(directory))}/{prefix}[^/]*", path)
        ]

    def cancel(self, job):
        if job.state != "CANCELLING":
            job.change("CANCELLING", self.now)

    def fail(self, job, cause, *, for_good=False):
        job.failures.insert(0, (self.now, cause))
        restarts = not for_good and job.definition.config.get("restart-strategy.type") != "none"
        job.change("RESTARTING" if restarts else "FAILED", self.now)

    def read(self, path):
        if normal(path) not in self.files:
            raise Refusal(_not_found(path))
        return self.files[normal(path)]

    def dispose(self, path):
        self.on_disposal(normal(path))
        missing = None if self.files.pop(normal(path), None) else _not_found(path)
        return Trigger(done_at=self.now, failure=missing)

    def tick(self, now):
        self.now = now
        unsteady = {job.id for job in self.jobs.values() if not job.steady}
        for job in self.live_jobs():
            self._step(job)
        for key, trigger in list(self.triggers.items()):
            if trigger.done_at is None:
                self._complete(trigger, was_steady=trigger.job_id not in unsteady)
            elif now - trigger.done_at > TRIGGER_SECONDS:
                del self.triggers[key]
        for job in list(self.jobs.values()):
            if not job.is_alive and now - job.changed_at > ENDED_JOB_SECONDS:
                del self.jobs[job.id]

    def _step(self, job):
        if job.state == "CANCELLING":
            job.change("CANCELED", self.now)
        elif job.stopped:
            self._finish(job)
        elif job.trouble and job.state == "RUNNING":
            self.fail(job, job.trouble)
        elif not job.steady:
            if job.state == "RESTARTING":
                self._restore(job)
            job.change("RUNNING", self.now, steady=not job.trouble)
        else:
            self._run(job)

    def _run(self, job):
        job.ticks_run += 1
        try:
            if self.tasks.run(job):
                return self._finish(job)
        except Refusal as cause:
            return self.fail(job, str(cause))
        interval = job.definition.config.get("execution.checkpointing.interval")
        last = job.taken[-1].taken_at if job.taken else job.started_at
        if interval and self.now - last >= int(interval.removesuffix(" ms")) / 1000:
            self._store(job, None)
        return None

    def _finish(self, job):
        job.change("FINISHED", self.now)
        self._discard_checkpoints(job, keep=0)

    def _restore(self, job):
        # A failover passes over savepoints that the job took while it ran on.
        job.restored = next((file for file in reversed(job.taken) if not file.is_savepoint), job.origin)
        job.progress = job.restored and job.restored.progress
        job.restores += bool(job.restored)

    def _restorable(self, path, definition):
        file = self.read(path)
        if unmapped := file.operators ^ self.operators_of(definition):
            raise Refusal(
                f"java.lang.IllegalStateException: Failed to rollback to checkpoint/savepoint {path}. Cannot map"
                f" checkpoint/savepoint state for operator {min(unmapped)} to the new program, because the operator is"
                " not available in the new program."
            )
        return file

    def _complete(self, trigger, *, was_steady):
        job = self.jobs[trigger.job_id]
        trigger.done_at = self.now
        if not (was_steady and job.steady) or job.stopped:
            trigger.failure = "CheckpointException: Not all required tasks are currently running."
            return
        trigger.result = self._store(job, trigger.directory)
        if trigger.result is None:
            trigger.failure = "java.io.IOException: Target file already exists."
        job.stopped = trigger.then_stop

    def _store(self, job, savepoint_dir):
        config, number = job.definition.config, job.next_number
        job.next_number += 1
        if savepoint_dir:
            path = normal(f"{savepoint_dir}/savepoint-{job.id[:6]}-{uuid.uuid4().hex[:12]}")
        else:
            path = normal(f"{config['execution.checkpointing.dir']}/{job.id}/chk-{number}")
        if path in self.files:
            return None
        operators = self.operators_of(job.definition)
        file = self.files[path] = StateFile(
            path, number, bool(savepoint_dir), job.id, self.now, operators, job.progress
        )
        job.taken.append(file)
        # How many are kept is the JobManager's setting, whatever the job asks for.
        self._discard_checkpoints(job, keep=1)
        return file

    def _discard_checkpoints(self, job, keep):
        for file in [file for file in reversed(job.taken) if not file.is_savepoint][keep:]:
            self.files.pop(file.path, None)


def normal(path):
    """As Flink spells a path."""
    return re.sub("/+", "/", path).removesuffix("/_metadata").rstrip("/")


def _not_found(path):
    return f"java.io.FileNotFoundException: Cannot find checkpoint or savepoint file/directory '{path}'."
