"""Whatever keeps a cluster from starting is named, and the old job goes on or is brought back."""

import pytest

from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Rollback
from sandbox.yarn import SMALL_QUEUE
from tests.support.mirror import writing
from tests.support.sites import on
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def assert_refused(shop, site, cause, **extras):
    (job_id,) = shop.live_jobs()
    site.connect(**extras)
    with pytest.raises(Refused, match=cause):
        shop.deploy(restart=True)
    site.connect()
    assert shop.live_jobs() == [job_id]
    site.assert_holds(job_id)


def assert_undone(shop, site, source, cause, **extras):
    site.connect(**extras)
    with writing(source, per_second=5), pytest.raises(OperationFailed, match=f"{cause}.* runs again"):
        shop.deploy()
    shop.assert_converged()
    site.assert_holds(*shop.live_jobs())


@on("kubernetes")
def test_what_is_wrong_with_an_image_or_a_pod_shows_before_the_stream_is_touched(shop, site):
    shop.deploy()
    stale = site.build_image()
    (site.address.images / stale / "jobs/flinkcdc.jar").resolve().write_bytes(b"of an earlier release")
    missing_secret = {"name": "flink-main-container", "envFrom": [{"secretRef": {"name": "absent"}}]}

    assert_refused(shop, site, 'ImagePullBackOff: Back-off pulling image "typo:1"', image="typo:1")
    assert_refused(shop, site, "another build of the provider's jar.*flinkcdc jars --fetch", image=stale)
    assert_refused(shop, site, "cannot write to its `state_dir`.*'typo'", state_dir="typo://bucket/flink")
    assert_refused(
        shop,
        site,
        "crashed .*fatal exception",
        flink_config={"env.java.opts.jobmanager": "-Xss1"},
    )
    assert_refused(shop, site, 'secret "absent" not found', pod_template={"spec": {"containers": [missing_secret]}})
    assert_refused(shop, site, "Unschedulable", pod_template={"spec": {"nodeSelector": {"a": "b"}}}, start_timeout=5)
    assert_refused(shop, site, "the Flink operator says: .*Total Process Memory", job_manager_memory="100m")
    assert_refused(shop, site, 'flinkVersion: Unsupported value: "v9_9"', flink_version="v9_9")
    shop.assert_converged()


@on("kubernetes")
def test_a_missing_right_is_named(shop, site, source):
    shop.deploy()

    grant = site.without_right("flinkcdc", "flinkdeployments", "delete")
    assert_refused(shop, site, "kubernetes_default may not delete flinkdeployments in namespace test-")
    grant()
    assert_refused(shop, site, "Service account absent may not get pods", service_account="absent")
    grant = site.without_right("flinkcdc-job", "pods", "create")
    assert_refused(shop, site, "Service account flinkcdc-job may not create pods in")
    grant()
    site.create("ResourceQuota", "team", spec={"hard": {"secrets": "1"}})
    wait_until(lambda: site.all("resourcequotas")[0]["status"].get("used"), what="the quota to count")
    assert_refused(shop, site, "exceeded quota: team, requested: secrets=1")
    shop.assert_converged()


@on("kubernetes")
def test_a_full_quota_is_named_and_the_old_resources_are_restored(shop, site, source):
    def limit(megabytes):
        site.address.request("DELETE", site.path("resourcequotas"))
        site.create("ResourceQuota", "team", spec={"hard": {"limits.memory": f"{megabytes}Mi"}})
        wait_until(lambda: site.all("resourcequotas")[0]["status"].get("used"), what="the quota to count")

    shop.deploy()
    site.assert_holds(*shop.live_jobs())

    limit(1280 + 2048)
    assert_refused(shop, site, "its JobManager's pod is refused: .*exceeded quota: team")
    limit(2 * 1280 + 2048)
    assert_undone(
        shop, site, source, "a TaskManager's pod is refused: .*exceeded quota: team", task_manager_memory="3g"
    )


@on("kubernetes")
def test_a_new_image_is_a_change_that_a_rollback_takes_back(shop, site):
    def images():
        return {pod["spec"]["containers"][0]["image"] for pod in site.all("pods")}

    shop.deploy()
    site.connect(image=(newer := site.build_image()))

    assert shop.plan().changes == (f"Change kubernetes.container.image.ref from {site.image} to {newer}.",)
    site.assert_holds(shop.deploy().job_id)
    assert images() == {newer}
    site.assert_holds(shop.run(Rollback()).job_id)
    assert images() == {site.image}
    shop.assert_converged()
    assert FlinkCdcRestHook("flink").test_connection() == (
        True,
        f"Kubernetes answers. The provider has 1 clusters in namespace {site.namespace}.",
    )


@on("yarn")
def test_what_keeps_yarn_from_starting_a_cluster_is_named(shop, site, source):
    shop.deploy()

    assert_refused(shop, site, "unknown queue: absent", queue="absent")
    assert_refused(shop, site, "Maximum Memory: 8192", task_manager_memory="64g")
    assert_refused(shop, site, "cannot take both `s3.a` and `s3.a.b`", flink_config={"s3.a": "1", "s3.a.b": "2"})
    assert_refused(shop, site, "lacks Hadoop's classes", hadoop_classpath="/absent")
    assert_refused(
        shop,
        site,
        "is FAILED: .*exitCode: 1.*`yarn logs -applicationId",
        flink_config={"env.java.opts.jobmanager": "-Xss1"},
    )
    assert_refused(
        shop,
        site,
        "Keytab /absent.keytab does not exist|Unable to obtain|keytab",
        keytab="/absent.keytab",
        principal="flink",
    )
    shop.assert_converged()


@on("yarn")
def test_a_full_queue_is_named_and_a_job_from_postgres_goes_on_where_it_was(from_postgres, site):
    shop = from_postgres
    shop.deploy()
    # Its one place goes to the workbench.
    site.patch.setenv("AIRFLOW_CONN_FULL", site.connection(queue=SMALL_QUEUE, start_timeout=10))
    shop.source.run("DELETE FROM items WHERE id = 1")

    with pytest.raises(OperationFailed, match=r"still waiting in queue .*small.* runs again"):
        shop.deploy(flink_conn_id="full")

    shop.source.run("INSERT INTO items VALUES (3, 'c')")
    shop.wait()
    assert shop.target.rows("SELECT id FROM items ORDER BY id") == [(2,), (3,)]
    site.assert_holds(*shop.live_jobs())


@on("kubernetes")
def test_a_task_manager_that_only_the_new_options_break_is_undone_from_postgres(from_postgres, site):
    shop = from_postgres
    shop.deploy()
    # Only a TaskManager's pod has these.
    site.connect(flink_config={"kubernetes.taskmanager.node-selector": "disk:none"}, start_timeout=5)
    shop.source.run("DELETE FROM items WHERE id = 1")

    with pytest.raises(OperationFailed, match=r"taskmanager-1-1 does not start: Unschedulable.* runs again"):
        shop.deploy()

    shop.source.run("INSERT INTO items VALUES (3, 'c')")
    shop.wait()
    assert shop.target.rows("SELECT id FROM items ORDER BY id") == [(2,), (3,)]
    site.assert_holds(*shop.live_jobs())
