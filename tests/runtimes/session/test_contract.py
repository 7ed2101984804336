"""The fake Flink of the crash tests behaves as the real one does, as seen through the provider's own clients.

The real cluster is shared and its clock is real, so these are not held to it here:

- A JobManager comes back with no jobs, triggers or memory of ids, and its files stay. `make chaos` kills a real one.
- A trigger's result expires after five minutes, an idle session after ten, and an ended job after an hour. These are
  Flink's defaults.
- A checkpoint fails if an earlier job of the same id left one of the same number.
- What a mirror's job does, which is in test_mirror_contract.py.
"""

import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import sandbox.flink
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.flink.sql_session import StatementRefused
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoints, JobState
from airflow_provider_flinkcdc.runtimes.runtime import LostJob
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient
from airflow_provider_flinkcdc.runtimes.session.state_search import newest_saved_state
from sandbox.flink_install import FLINK_2_VERSION
from tests.fake_flink.cluster import Cluster, NoData, Refusal
from tests.fake_flink.network import Endpoint, in_process
from tests.support.waiting import wait_until

COPY = "INSERT INTO `sink` SELECT n FROM `numbers`"
AGGREGATE = "INSERT INTO `sink` SELECT MAX(n) FROM `numbers` GROUP BY MOD(n, 2)"
CRASH = "INSERT INTO `sink` SELECT CAST('x' || CAST(n AS STRING) AS BIGINT) FROM `numbers`"
# Unlike random numbers, a sequence has state.
SEQUENCE = {"fields.n.kind": "sequence", "fields.n.start": "1", "fields.n.end": "20000"}
NEEDS_THE_JAR = create_table(
    "unread", {"n": "INT"}, {"connector": "postgres-cdc", "scan.incremental.snapshot.enabled": "true"}
)


def new_id():
    return uuid.uuid4().hex


class Flink:
    def __init__(self, address, directory, exists):
        self.rest, self.gateway = RestClient(address), SqlClient(address)
        self.savepoints, self.checkpoints = f"file://{directory}/savepoints", f"file://{directory}/checkpoints"
        self.exists = exists
        self.started = []

    def submit(self, insert=COPY, *, job_id=None, restore_from=None, batch=False, by_jar=False):
        streaming = {
            "execution.checkpointing.interval": "3600000 ms",
            "execution.checkpointing.dir": self.checkpoints,
            "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
            "execution.checkpointing.num-retained": "2",
            # As in a mirror's job, this makes files beside `_metadata`.
            "execution.checkpointing.data-inline-threshold": "0",
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": "1000",
            "restart-strategy.fixed-delay.delay": "1 h",
        }
        config = {"restart-strategy.type": "none"} if batch else streaming
        rows = {"number-of-rows": "3"} if batch else {"rows-per-second": "20", **SEQUENCE}
        setup = (
            create_table("numbers", {"n": "BIGINT"}, {"connector": "datagen", **rows}),
            create_table("sink", {"n": "BIGINT"}, {"connector": "blackhole"}),
        )
        self.started.append(job_id or new_id())
        config = {"pipeline.name": "contract", **config}
        script = Script(config=config, setup=(*setup, NEEDS_THE_JAR) if by_jar else setup, inserts=(insert,))
        with self.gateway.session(script) as session:
            session.submit(self.started[-1], restore_from)
        return self.started[-1]

    def start(self, *arguments, **options):
        job = self.submit(*arguments, **options)
        wait_until(lambda: self.rest.job(job).steady, what="the job to run")
        return job

    def reach(self, job, state):
        wait_until(lambda: self.rest.job(job).state is state, what=f"the job to be {state}")

    def outcome(self, job, kind, trigger_id):
        wait_until(lambda: self.rest.trigger(job, kind, trigger_id).done, what="the trigger")
        return self.rest.trigger(job, kind, trigger_id)

    def checkpoint(self, job):
        self.rest.take_checkpoint(job, trigger_id := new_id())
        assert not self.outcome(job, "checkpoints", trigger_id).failure

    def savepoint(self, job):
        self.rest.take_savepoint(job, trigger_id := new_id(), self.savepoints)
        return self.outcome(job, "savepoints", trigger_id)

    def stop(self, job):
        self.rest.stop(job, trigger_id := new_id(), self.savepoints)
        return self.outcome(job, "savepoints", trigger_id)

    def newest_saved_state(self, job):
        return newest_saved_state(self.gateway, LostJob("contract", job, self.checkpoints, self.savepoints))

    def close(self):
        for job in self.started:
            self.rest.cancel(job)
        self.rest.close()
        self.gateway.close()


class Casting(NoData):
    def run(self, job):
        if "'x' ||" in job.definition.inserts[0].query:
            raise Refusal("java.lang.NumberFormatException: For input string: 'x1'.")
        return super().run(job)


@contextmanager
def fake(directory):
    cluster = Cluster(1000, Casting())
    with pytest.MonkeyPatch.context() as patch, in_process(Endpoint(cluster)) as address:
        patch.setattr(time, "sleep", lambda seconds: cluster.tick(cluster.now + seconds))
        patch.setattr(time, "monotonic", lambda: cluster.now)
        yield Flink(address, directory, lambda path: path in cluster.files)


@contextmanager
def real(directory, cluster):
    address = ClusterAddress(conn_id="flink", rest_url=cluster.rest_url, gateway_url=cluster.gateway_url)
    yield Flink(address, directory, lambda path: Path(path.removeprefix("file:"), "_metadata").exists())


@pytest.fixture(scope="module")
def flink_2_cluster(tmp_path_factory):
    with sandbox.flink.Flink(tmp_path_factory.mktemp("flink-2"), version=FLINK_2_VERSION, few_rows=True) as cluster:
        yield cluster.address


@pytest.fixture(params=["fake", "real", pytest.param("real 2", marks=pytest.mark.slow)])
def flink(request, tmp_path):
    cluster = {"real": "flink_cluster", "real 2": "flink_2_cluster"}.get(request.param)
    opened = real(tmp_path, request.getfixturevalue(cluster)) if cluster else fake(tmp_path)
    with opened as flink, closing(flink):
        yield flink


def test_an_unknown_job_has_no_state_no_triggers_and_nothing_to_cancel(flink):
    job = new_id()

    flink.rest.cancel(job)

    assert (flink.rest.job(job), flink.rest.checkpoints(job), flink.rest.failures(job)) == (None, Checkpoints(), [])
    assert flink.rest.trigger(job, "savepoints", new_id()) is None


@pytest.mark.parametrize("ended", [False, True], ids=["unknown", "ended"])
def test_what_is_asked_of_a_job_that_is_not_there_fails_only_in_the_triggers_result(flink, ended):
    job = flink.submit(batch=True) if ended else new_id()
    if ended:
        flink.reach(job, JobState.FINISHED)

    assert "Could not find Flink job" in flink.stop(job).failure
    assert "Could not find Flink job" in flink.savepoint(job).failure
    flink.rest.take_checkpoint(job, trigger_id := new_id())
    assert "Could not find Flink job" in flink.outcome(job, "checkpoints", trigger_id).failure


def test_an_id_is_refused_while_its_job_runs_and_after_it_has_ended(flink):
    job = flink.start()
    before = flink.rest.job(job)

    with pytest.raises(Rejected):
        flink.submit(job_id=job)
    assert (before.name, flink.rest.job(job).changed_at) == ("contract", before.changed_at)

    flink.rest.cancel(job)
    flink.reach(job, JobState.CANCELED)
    flink.rest.cancel(job)
    with pytest.raises(Rejected):
        flink.submit(job_id=job)
    assert flink.rest.job(job).state is JobState.CANCELED


def test_a_stop_ends_the_job_leaves_only_its_savepoint_and_the_next_job_restores_that(flink):
    job = flink.start()
    flink.checkpoint(job)

    for _ in range(2):
        flink.rest.stop(job, trigger_id := job[::-1], flink.savepoints)
    path = flink.outcome(job, "savepoints", trigger_id).path
    flink.reach(job, JobState.FINISHED)
    flink.rest.stop(job, trigger_id, flink.savepoints)

    assert flink.rest.trigger(job, "savepoints", trigger_id).path == path
    assert path.startswith(f"{flink.savepoints.replace('///', '/')}/savepoint-{job[:6]}-")
    statistics = flink.rest.checkpoints(job)
    assert (statistics.latest.path, statistics.latest.is_savepoint, statistics.restores) == (path, True, 0)
    wait_until(lambda: not flink.exists(f"{flink.checkpoints.replace('///', '/')}/{job}/chk-1"))

    successor = flink.start(restore_from=path)
    flink.checkpoint(successor)
    after = flink.rest.checkpoints(successor)
    assert (after.restored_from, after.restores, after.latest.id) == (path, 1, statistics.latest.id + 1)
    assert flink.newest_saved_state(job).path == path

    for _ in range(2):
        flink.rest.dispose_savepoint(path)
    assert not flink.exists(path)
    flink.checkpoint(successor)


def test_the_jar_runs_a_job_under_its_id_once_and_from_the_state_of_the_gateways_job(flink):
    path = flink.stop(flink.start()).path

    job = flink.start(restore_from=path, by_jar=True)
    flink.checkpoint(job)

    assert (flink.rest.job(job).name, flink.rest.checkpoints(job).restored_from) == ("contract", path)
    with pytest.raises(StatementRefused) as refusal:
        flink.submit(job_id=job, by_jar=True)
    assert refusal.value.is_duplicate_job
    with pytest.raises(Rejected, match="Cannot find"):
        flink.submit(restore_from=f"{path}0", by_jar=True)
    flink.checkpoint(job)
    assert flink.exists(path)


def test_a_cancelled_job_leaves_only_its_newest_checkpoint_which_restores(flink):
    job = flink.start()
    for _ in range(3):
        flink.checkpoint(job)

    flink.rest.cancel(job)
    flink.reach(job, JobState.CANCELED)

    latest = flink.rest.checkpoints(job).latest
    assert (latest.path, latest.is_savepoint) == (f"{flink.checkpoints.replace('///', '/')}/{job}/chk-3", False)
    wait_until(lambda: not flink.exists(latest.path.replace("chk-3", "chk-2")))
    assert flink.newest_saved_state(job).path == latest.path
    assert flink.rest.checkpoints(flink.start(restore_from=latest.path)).restored_from == latest.path


def test_statistics_are_stale_for_a_while_but_states_are_not(flink):
    job = flink.start()
    assert flink.rest.checkpoints(job).latest is None

    path = flink.savepoint(job).path

    assert flink.rest.job(job).steady
    wait_until(lambda: flink.rest.checkpoints(job).latest, what="the cache to expire")
    assert flink.rest.checkpoints(job).latest.path == path


def test_state_that_is_missing_or_of_another_job_graph_fails_the_submission_and_the_job(flink):
    path = flink.stop(flink.start(AGGREGATE)).path

    for state, cause in [(path, "Cannot map checkpoint/savepoint state for operator"), (f"{path}0", "Cannot find")]:
        with pytest.raises(Rejected, match=cause):
            flink.submit(job_id=(job := new_id()), restore_from=state)
        flink.reach(job, JobState.FAILED)
        assert cause in flink.rest.failures(job)[0].cause


def test_a_restarting_job_is_alive_gives_its_cause_and_cannot_be_stopped(flink):
    job = flink.submit(CRASH)
    flink.reach(job, JobState.RESTARTING)

    assert not flink.rest.job(job).steady
    assert "NumberFormatException" in flink.rest.failures(job)[0].cause
    assert flink.stop(job).failure
    assert flink.rest.job(job).is_alive
    flink.rest.cancel(job)
    flink.reach(job, JobState.CANCELED)


def test_a_batch_job_that_fails_is_not_restarted(flink):
    job = flink.submit(CRASH, batch=True)

    flink.reach(job, JobState.FAILED)

    assert "NumberFormatException" in flink.rest.failures(job)[0].cause
    assert flink.rest.checkpoints(job) == Checkpoints()
