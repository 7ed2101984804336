"""A real command is killed at each side effect around starting and stopping, on each runtime, under writes."""

import signal
import subprocess
import sys

import pytest
import yaml

from airflow_provider_flinkcdc.model.requests import Reconcile
from tests.support.background import in_background
from tests.support.mirror import writing
from tests.support.waiting import wait_until

STOP, CHECKPOINT = r"POST .*/stop ", r"POST .*/checkpoints "
STARTS = {
    "session": r"POST /jars/.*/run",
    "kubernetes": r"POST .*/flinkdeployments .*jarURI",
    "yarn": "run-application",
}
# The workbench's start, the old cluster's removal, and the later steps of a start.
ITS_OWN = {
    "session": [],
    "kubernetes": [
        r"POST .*/flinkdeployments",
        r"DELETE .*/flinkdeployments",
        r"POST .*/secrets",
        r"PATCH .*/complete",
    ],
    "yarn": ["yarn-session.sh", "DELETE /cluster"],
}
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.parametrize("site", STARTS, indirect=True)]


def killed_at(pattern, shop, folder, *arguments):
    file = folder / "shop.yaml"
    connections = {f"{role}_conn_id": role for role in ("flink", "source", "target")}
    file.write_text(yaml.safe_dump({"name": shop.name, "tables": ["items"], **connections}))
    command = [sys.executable, "-m", "tests.support.dying_command", pattern, arguments[0], file, *arguments[1:]]
    # A client that it leaves behind would hold a pipe open.
    with (folder / "output").open("w") as output:
        code = subprocess.run(command, stdout=output, stderr=output, timeout=400, check=False).returncode
    assert code == -signal.SIGKILL, (folder / "output").read_text()


def never_two_jobs(shop, site):
    def watch(done):
        while not done.wait(0.5):
            assert len(site.jobs_of(shop.name)) < 2

    return in_background(watch)


def assert_only_its_own_cluster_stays(shop, site, *job_ids):
    """The killed command's workbench goes once its lease has run out, at the latest when the watch next looks."""
    if site.name != "session":
        wait_until(lambda: shop.run(Reconcile()) and sorted(site.clusters()) == [*job_ids], what="no other cluster")


def test_a_killed_redeploy_converges_on_one_job_with_the_state(shop, site, source, target, tmp_path):
    jobs = [shop.deploy().job_id]
    shop.wait()
    # A job that began anew would copy it again.
    target.run("UPDATE items SET label = 'kept' WHERE id = 200")
    patterns = [*ITS_OWN[site.name], STOP, STARTS[site.name], CHECKPOINT]

    for number, pattern in enumerate(patterns):
        with writing(source, keys=150, per_second=10), never_two_jobs(shop, site):
            killed_at(pattern, shop, tmp_path, "deploy", "--restart")
            shop.run(Reconcile()) if number % 2 else shop.deploy(restart=True)
        shop.wait()

        rows = "SELECT * FROM items WHERE id < 200 ORDER BY id"
        assert target.rows(rows) == source.rows(rows), pattern
        assert target.rows("SELECT label FROM items WHERE id = 200") == [("kept",)], pattern
        (job_id,) = shop.live_jobs()
        assert job_id not in jobs, pattern
        jobs.append(job_id)
    assert_only_its_own_cluster_stays(shop, site, jobs[-1])


def test_a_killed_first_deploy_backfill_and_stop_are_each_finished_by_reconcile(shop, site, source, target, tmp_path):
    with writing(source, keys=150, per_second=10), never_two_jobs(shop, site):
        killed_at(STARTS[site.name], shop, tmp_path, "deploy")
        shop.run(Reconcile())
        shop.wait()
        target.run("DELETE FROM items WHERE id > 190")
        killed_at(STARTS[site.name], shop, tmp_path, "backfill")
        shop.run(Reconcile())
    shop.assert_converged()

    killed_at(STOP, shop, tmp_path, "stop")
    shop.run(Reconcile())

    assert (shop.status().phase, shop.live_jobs()) == ("stopped", [])
    assert_only_its_own_cluster_stays(shop, site)
