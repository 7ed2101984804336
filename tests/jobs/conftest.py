from contextlib import closing

import pytest

from tests.support.flink_jobs import Jobs


@pytest.fixture
def jobs(flink_cluster, source, target, make_database):
    """Asks for the databases so that its jobs are cancelled before those are dropped."""
    with closing(Jobs(flink_cluster)) as started:
        yield started
