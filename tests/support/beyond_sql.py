"""Fixtures for a module whose tests run on each target that is no SQL database."""

import pytest

from sandbox.examples import lake_json


@pytest.fixture(params=["kafka", "opensearch", "elasticsearch", "paimon"])
def system(request):
    return request.param


@pytest.fixture
def cluster(system, shared_server):
    return shared_server("flink" if system in ("kafka", "elasticsearch") else "flink_for_systems")


@pytest.fixture
def out(examples, system, shared_server, tmp_path):
    """Makes the connection `out`."""
    lake = lake_json(tmp_path / "lake", "shop")
    examples.connect(out=lake if system == "paimon" else shared_server(system).airflow_json_for(examples.prefix))
