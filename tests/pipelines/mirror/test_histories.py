"""With no command, the target comes to equal the source, whatever the log leaves out."""

import os

import pytest

from tests.support.history import CHANGES, ODD, History
from tests.support.mirror import wired_mirror

ENGINES = ("mysql", "postgres")
STEPS = int(os.environ.get("FLINKCDC_HISTORY_STEPS", "1000"))
SEED = int(os.environ.get("FLINKCDC_HISTORY_SEED", "1"))


@pytest.fixture(scope="module")
def mysql_server(shared_server):
    return shared_server("mysql_for_odd_logs")


@pytest.fixture
def history(request, make_database, flink_cluster, tmp_path):
    with wired_mirror(*map(make_database, request.param.split(" to ")), flink_cluster, tmp_path) as mirror:
        history = History(mirror, SEED)
        history.begin()
        yield history


@pytest.mark.parametrize("history", ["mysql to postgres", "postgres to mysql"], indirect=True)
def test_each_event_is_followed_without_a_restart_and_so_is_a_short_random_history(history):
    (job_id,) = history.mirror.live_jobs()
    for statement in (*CHANGES, *ODD[history.mirror.source.engine]):
        history.fill()
        history.play(statement)
        history.assert_converged()
    assert history.mirror.cluster.failures(job_id) == []

    for _ in range(100):
        history.step(upsets=0.01)
    history.assert_converged()


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("history", [f"{a} to {b}" for a in ENGINES for b in ENGINES], indirect=True)
def test_a_long_random_history(history):
    for number in range(1, STEPS + 1):
        history.step()
        # Often, since a later copy of a table would hide an earlier fault.
        if number % 20 == 0 or number == STEPS:
            history.assert_converged()
