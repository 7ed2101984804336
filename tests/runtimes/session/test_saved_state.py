"""Finding and disposing of a job's state, through the cluster alone."""

import shutil
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from airflow_provider_flinkcdc.runtimes.runtime import LostJob
from airflow_provider_flinkcdc.runtimes.session.state_search import newest_saved_state
from tests.support.flink_jobs import gateway_of, mirror_of, mirrored, rest_of
from tests.support.waiting import wait_until


@pytest.fixture
def rest(flink_cluster):
    with closing(rest_of(flink_cluster)) as client:
        yield client


@pytest.fixture
def searches(flink_cluster, rest):
    """A mirror asks the JobManager, and a script the gateway."""
    with closing(gateway_of(flink_cluster)) as gateway:
        yield partial(mirror_jar.newest_saved_state, rest), partial(newest_saved_state, gateway)


@pytest.fixture
def find(searches):
    def search(mirror, job):
        places = {"checkpoint_dir": mirror.checkpoint_dir, "savepoint_dir": mirror.savepoint_dir}
        found = [each(LostJob("a test", job, **places)) for each in searches]
        assert len({state and (on_disk(state.path), state.id, state.is_savepoint) for state in found}) == 1, found
        return found[0]

    return search


def on_disk(path):
    return Path(path.removeprefix("file:"))


def test_a_jobs_newest_complete_state_is_found_and_restores(source, target, jobs, rest, find, tmp_path):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    began = time.time()
    mirror = mirror_of([mirrored(source, "t")], tmp_path / "odd (name) 5%+")
    first = jobs.stream(mirror, source, target)
    wait_until(lambda: target.rows("SELECT * FROM t"), what="the copy")
    source.run("INSERT INTO t VALUES (2, 2)")
    wait_until(lambda: target.rows("SELECT * FROM t WHERE id = 2"), what="the log")
    savepoint = jobs.stop(first, mirror)

    found = find(mirror, first)
    assert (found.path, found.is_savepoint) == (savepoint, True)
    assert began < rest.job(first).started_at < found.taken_at < time.time()

    # Only a second copy would undo this.
    target.run("UPDATE t SET v = -1")
    source.run("DELETE FROM t WHERE id = 2")
    second = jobs.stream(mirror, source, target, restore_from=found.path)
    checkpoints = on_disk(mirror.checkpoint_dir) / second
    wait_until(lambda: list(checkpoints.glob("*/_metadata")), what="a checkpoint")
    wait_until(lambda: target.rows("SELECT * FROM t") == [(1, -1)], what="the delete")
    assert wait_until(lambda: rest.checkpoints(second).restored_from) == found.path
    rest.cancel(second)
    jobs.end(second)
    newest = max(int(file.parent.name.removeprefix("chk-")) for file in checkpoints.glob("*/_metadata"))
    shutil.copytree(checkpoints / f"chk-{newest}", checkpoints / "chk-1000", ignore=shutil.ignore_patterns("_metadata"))

    found = find(mirror, second)
    assert (on_disk(found.path), found.id, found.is_savepoint) == (checkpoints / f"chk-{newest}", newest, False)

    for _ in range(2):
        rest.dispose_savepoint(savepoint)
        assert not on_disk(savepoint).exists()
    with pytest.raises(Rejected, match="_metadata"):
        rest.dispose_savepoint(f"file:{checkpoints}/chk-1000")


def test_no_state_is_found_where_neither_directory_exists(find, tmp_path):
    assert find(mirror_of([], tmp_path), uuid.uuid4().hex) is None


def test_storage_that_the_cluster_cannot_read_is_not_taken_for_empty(searches, tmp_path):
    places = {"checkpoint_dir": "nosuch://bucket/checkpoints", "savepoint_dir": f"file://{tmp_path}"}
    for search in searches:
        with pytest.raises(Rejected, match="nosuch"):
            search(LostJob("a test", uuid.uuid4().hex, **places))
