"""MySQL 8.4, which has dropped the old statements about replication. The other tests run on 8.0."""

from contextlib import ExitStack

import pytest

from airflow_provider_flinkcdc.model.requests import Backfill, Retire, Stop
from sandbox.mysql import MySQL
from tests.support.every_type import add_rows, create_every
from tests.support.mirror import wired_mirror
from tests.support.stack import scratch_database

SMALL = {"innodb-buffer-pool-size": "64M", "innodb-redo-log-capacity": "16M"}


@pytest.fixture
def mirror(flink_cluster, tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(MySQL(tmp_path / "mysql", settings=SMALL, version="8.4"))
        source, target, ledger = (stack.enter_context(scratch_database(server.address)) for _ in range(3))
        wired = stack.enter_context(wired_mirror(source, target, flink_cluster, tmp_path))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", ledger.airflow_json)
        wired.ledger = ledger
        yield wired


def test_it_is_a_source_a_target_and_a_ledger(mirror):
    source, tables = mirror.source, ["every"]
    assert source.rows("SELECT LEFT(@@version, 4)") == [("8.4.",)]
    create_every(source)
    assert mirror.plan(tables).problems == ()
    mirror.deploy(tables)
    mirror.assert_converged(*tables)

    mirror.run(Stop())
    add_rows(source, 3)
    source.run("FLUSH BINARY LOGS; UPDATE every SET id = 10 WHERE id = 1; DELETE FROM every WHERE id = 2")
    mirror.deploy(tables)
    mirror.assert_converged(*tables)

    mirror.target.run("DELETE FROM every WHERE id = 10")
    assert mirror.check(mirror.declare(tables), full=True).tables[0].missing == 1
    mirror.run(Backfill())
    mirror.assert_equal(*tables)
    assert not mirror.run(Retire()).warnings
    assert ("flinkcdc_pipelines",) in mirror.ledger.rows("SHOW TABLES")
    assert source.rows("SHOW TABLES") == [("every",)]
