"""The generated DAGs, with their tasks deferred, where each job has a cluster of its own."""

import pytest

from airflow_provider_flinkcdc import pipeline_dags
from tests.support.sites import on_own_clusters

pytestmark = pytest.mark.slow


@on_own_clusters
def test_a_pipeline_is_deployed_stopped_and_resumed_from_its_dags(shop, site, source, run_dag):
    dags = pipeline_dags(shop.declare())

    assert run_dag(dags["deploy"]).tasks == {"deploy": "success", "caught_up": "success"}
    assert run_dag(dags["control"], {"action": "stop"}).state == "success"
    site.assert_holds()
    source.run("DELETE FROM items WHERE id < 100")
    assert run_dag(dags["control"], {"action": "resume"}).state == "success"

    shop.assert_converged()
    site.assert_holds(*shop.live_jobs())
