"""Kafka, a search index and Paimon follow the source at the watch's next run, and are not caught up until then."""

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Reconcile, Stop
from tests.support import beyond_sql

pytestmark = pytest.mark.slow
system, cluster, out = beyond_sql.system, beyond_sql.cluster, beyond_sql.out


def test_a_new_column_a_rename_and_a_truncate(examples, out):
    def assert_followed(statement):
        shop.run(statement)
        with pytest.raises(NotCaughtUp):
            mirror.wait()
        mirror.run(Reconcile())
        mirror.wait()
        assert mirror.verdicts() == {"t": (0, 0, 0)}

    shop = examples.shop
    shop.run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)")
    mirror = examples.mirror("mysql_shop", "out", ["t"])
    mirror.deploy()
    mirror.wait()

    assert_followed("ALTER TABLE t ADD colour VARCHAR(9) DEFAULT 'red', RENAME COLUMN v TO v2")
    assert_followed("TRUNCATE t; INSERT INTO t VALUES (3, 30, 'blue')")

    assert (mirror.status().drift, len(mirror.live_jobs())) == ((), 1)


def test_a_column_that_is_added_before_the_job_has_read_that_needs_no_sweep(examples, out):
    shop, mirror = examples.shop, examples.mirror("mysql_shop", "out", ["products"])
    mirror.deploy()
    mirror.wait()
    mirror.run(Stop())
    shop.run("ALTER TABLE products ADD shelf INT DEFAULT 4")

    mirror.deploy()
    mirror.wait()

    assert mirror.verdicts() == {"products": (0, 0, 0)}
