"""Kafka, a search index and Paimon follow the source at the watch's next run, and are not caught up until then."""

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Reconcile
from sandbox.examples import lake_json
from tests.support import beyond_sql

pytestmark = pytest.mark.slow
system, cluster = beyond_sql.system, beyond_sql.cluster


def test_a_new_column_a_rename_and_a_truncate(examples, system, shared_server, tmp_path):
    def assert_followed(statement):
        shop.run(statement)
        with pytest.raises(NotCaughtUp):
            mirror.wait()
        mirror.run(Reconcile())
        mirror.wait()
        assert mirror.verdicts() == {"t": (0, 0, 0)}

    lake, shop = lake_json(tmp_path / "lake", "shop"), examples.shop
    examples.connect(out=lake if system == "paimon" else shared_server(system).airflow_json_for(examples.prefix))
    shop.run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)")
    mirror = examples.mirror("mysql_shop", "out", ["t"])
    mirror.deploy()
    mirror.wait()

    assert_followed("ALTER TABLE t ADD colour VARCHAR(9) DEFAULT 'red', RENAME COLUMN v TO v2")
    assert_followed("TRUNCATE t; INSERT INTO t VALUES (3, 30, 'blue')")

    assert (mirror.status().drift, len(mirror.live_jobs())) == ((), 1)
