"""A JobManager is lost. The state is on S3, which only the clusters can reach."""

import uuid
from contextlib import suppress

import pytest

from airflow_provider_flinkcdc.model.errors import Unreachable
from airflow_provider_flinkcdc.model.requests import Reconcile, Savepoint, Stop
from sandbox.s3 import BUCKET
from tests.support.mirror import writing
from tests.support.sites import on, on_own_clusters
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def bucket(site, shared_server):
    """Gives the keys under a folder of the site's `state_dir`."""
    s3, folder = shared_server("s3"), uuid.uuid4().hex
    options = {"s3.endpoint": s3.url, "s3.path.style.access": "true"}
    site.extras = {"state_dir": f"s3://{BUCKET}/{folder}", "flink_config": options, **site.with_s3_login(s3)}
    site.connect()
    yield lambda path: s3.keys_under(f"{folder}/{path}")
    assert s3.secret_key not in site.logs()


def newest_checkpoint(shop, job_id):
    """Once there is one that the deploy did not ask for."""
    first = shop.cluster.checkpoints(job_id).latest
    return wait_until(lambda: (latest := shop.cluster.checkpoints(job_id).latest) != first and latest)


@on_own_clusters
def test_only_the_provider_starts_the_job_again_and_from_its_newest_checkpoint(shop, site, bucket, source):
    settings = {"checkpoint_interval": 1, "keep_savepoints": 2}
    with writing(source, per_second=10):
        shop.deploy(**settings)
        lost = shop.deploy(restart=True, **settings)
        seen = newest_checkpoint(shop, lost.job_id)

        site.kill_job_manager(lost.job_id)

        wait_until(lambda: is_dead(shop), what="the job to be lost")
        back = shop.run(Reconcile())

    shop.assert_converged()
    restored = shop.cluster.checkpoints(back.job_id).restored_from
    folder, _, number = restored.rpartition("/chk-")
    assert (folder, int(number) >= seen.id) == (f"{site.extras['state_dir']}/checkpoints/{lost.job_id}", True)
    site.assert_holds(back.job_id)

    taken = [shop.run(request).savepoint for request in (Savepoint(), Savepoint(), Stop())]

    kept = {key.partition("/")[0] for key in bucket(f"savepoints/{shop.name}")}
    assert kept == {path.rpartition("/")[2] for path in taken[1:]}
    site.assert_holds()


@on("yarn")
def test_the_passwords_that_a_killed_cluster_was_sent_with_do_not_stay(shop, site):
    lost = shop.deploy(checkpoint_interval=1).job_id
    (application,) = (each["id"] for each in site.applications() if lost in each["applicationTags"])
    site.kill_job_manager(lost)
    wait_until(lambda: is_dead(shop), what="the job to be lost")
    assert application in site.staged()

    site.assert_holds(shop.run(Reconcile()).job_id)

    assert application not in site.staged()
    # A cluster that ends by itself deletes its own after it has told YARN.
    wait_until(lambda: site.staged() == {each["id"] for each in site.applications()}, what="only the live job's files")
    shop.assert_converged()


def is_dead(shop):
    with suppress(Unreachable):
        return shop.status().phase == "dead"
    return False


@on("kubernetes")
def test_neither_kubernetes_nor_the_operator_runs_a_job_from_postgres_again(from_postgres, site):
    shop = from_postgres
    job_id = shop.deploy(checkpoint_interval=1).job_id

    for number, kind in enumerate(("pods", "deployments", "flinkdeployments"), 3):
        name = site.job_manager(job_id)["name"] if kind == "pods" else f"flinkcdc-{job_id}"
        site.address.request("DELETE", f"{site.path(kind)}/{name}")
        shop.source.run(f"INSERT INTO items VALUES ({number}, '{kind}')")
        wait_until(lambda: is_dead(shop), what="the job to be lost")
        lost, job_id = job_id, shop.run(Reconcile()).job_id

        assert f"/checkpoints/{lost}/chk-" in shop.cluster.checkpoints(job_id).restored_from
        site.assert_holds(job_id)
    shop.wait()
    assert shop.target.rows("SELECT id FROM items ORDER BY id") == [(1,), (2,), (3,), (4,), (5,)]


@on_own_clusters
def test_a_job_manager_that_flink_itself_has_recovered_is_found_at_its_new_place(shop, site, source, tmp_path):
    def has_recovered():
        with suppress(Unreachable):
            job = shop.cluster.job(job_id)
            return job.steady and shop.cluster.checkpoints(job_id).restored_from
        return None

    with site.high_availability(tmp_path) as options, writing(source, per_second=10):
        site.connect(flink_config={"high-availability.storageDir": (tmp_path / "ha").as_uri(), **options})
        job_id = shop.deploy(checkpoint_interval=1).job_id

        site.move_job_manager(job_id)

        assert f"/checkpoints/{job_id}/chk-" in wait_until(has_recovered, what="Flink to recover the job")
        assert not shop.run(Reconcile()).changed
        second = shop.deploy(checkpoint_interval=1, restart=True)
        site.assert_holds(second.job_id)
        shop.wait()
        shop.run(Stop())

    site.connect()
    shop.deploy(checkpoint_interval=1)
    shop.assert_converged()
