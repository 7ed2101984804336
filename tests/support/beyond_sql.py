"""Fixtures for a module whose tests run on each target that is no SQL database."""

import pytest


@pytest.fixture(params=["kafka", "opensearch", "paimon"])
def system(request):
    return request.param


@pytest.fixture
def cluster(system, shared_server):
    return shared_server("flink" if system == "kafka" else "flink_for_systems")
