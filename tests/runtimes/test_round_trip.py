"""The one journey that `make test` takes on Kubernetes and on YARN."""

from contextlib import closing

import pytest

from airflow_provider_flinkcdc.model.requests import Deploy, Stop
from tests.support.mirror import TIMEOUT, writing
from tests.support.shared_servers import SharedServers
from tests.support.sites import on_own_clusters


@pytest.fixture
def shared_server(tmp_path):
    """For this test alone, since even an idle control plane would slow the rest of the run."""
    with closing(SharedServers(tmp_path / "logs")) as servers:
        yield servers.address


@on_own_clusters
def test_a_mirror_is_deployed_and_redeployed_under_writes_and_leaves_nothing_when_stopped(shop, site, source, target):
    # One caller, so that both deploys share a workbench.
    with shop.control() as control, writing(source, per_second=20):
        first = control.run(Deploy(pipeline=shop.declare()), timeout=TIMEOUT)
        second = control.run(Deploy(pipeline=shop.declare(), restart=True), timeout=TIMEOUT)

    shop.assert_converged()
    assert second.job_id != first.job_id
    assert shop.cluster.checkpoints(second.job_id).restored_from == second.savepoint
    site.assert_holds(second.job_id)
    logs = site.logs()
    assert (second.job_id in logs, source.password in logs) == (True, False)

    shop.run(Stop())

    assert not site.clusters()
