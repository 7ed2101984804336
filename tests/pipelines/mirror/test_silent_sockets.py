"""A connection that dies with its socket open is replaced, and one to a slow target is not."""

from contextlib import closing

import pytest

from tests.support.mirror import wired_mirror
from tests.support.silent_relay import SilentRelay

pytestmark = pytest.mark.slow


def create_table(source):
    source.run("CREATE TABLE t (id INT PRIMARY KEY)")
    if source.engine == "postgres":
        source.run("ALTER TABLE t REPLICA IDENTITY FULL")


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
@pytest.mark.parametrize("side", [0, 1], ids=["source", "target"])
def test_the_stream_flows_again_within_a_minute(make_database, flink_cluster, tmp_path, engine, side):
    source, target = ends = [make_database(engine), make_database(engine)]
    create_table(source)
    with closing(SilentRelay(ends[side])) as relay:
        ends[side] = relay.database
        with wired_mirror(*ends, flink_cluster, tmp_path) as mirror:
            mirror.deploy(["t"])
            mirror.wait()

            relay.lose_connections()
            source.run("INSERT INTO t VALUES (1)")
            mirror.wait(60)

    assert target.rows("SELECT * FROM t") == [(1,)]


def test_a_slow_target_is_waited_for(source, target, flink_cluster, tmp_path):
    create_table(source)
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        job_id = mirror.deploy(["t"]).job_id
        target.run("CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW SET @slept = SLEEP(25)")
        source.run("INSERT INTO t VALUES (1)")
        mirror.assert_converged("t")

        assert not mirror.cluster.failures(job_id)
