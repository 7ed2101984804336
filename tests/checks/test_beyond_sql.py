"""A sampled check of Kafka, a search index or Paimon, and its repair."""

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.engines.registry import target_class
from tests.support import beyond_sql
from tests.support.mirror import create_items

pytestmark = pytest.mark.slow
system, cluster, out = beyond_sql.system, beyond_sql.cluster, beyond_sql.out


def test_a_sample_reads_its_own_keys_finds_each_kind_of_fault_and_repairs_it(examples, system, out, monkeypatch):
    shop = examples.shop
    create_items(shop, rows=12_000)
    shop.run(
        "CREATE TABLE named (a VARCHAR(9), b INT, v INT, PRIMARY KEY (a, b));"
        "INSERT INTO named SELECT CONCAT('é', CHAR(39), id % 9), id, amount FROM items"
    )
    named = MirrorTable("named", row_filter="b <= 1000", reveal_filtered_keys=True)
    mirror = examples.mirror("mysql_shop", "out", ["items", named])
    mirror.deploy()
    shop.run("UPDATE named SET b = b + 20000 WHERE b > 900 AND b <= 1000")
    mirror.wait()

    with monkeypatch.context() as patch:
        if system != "kafka":
            patch.setattr(target_class(system), "records", None)
        assert [(each.verdict, bool(each.bound)) for each in mirror.check(tables=("items",)).tables] == [("pass", True)]
        shop.run(
            "SET sql_log_bin = 0; DELETE FROM named WHERE b <= 100;"
            "UPDATE named SET v = -1 WHERE b BETWEEN 101 AND 200;"
            "INSERT INTO named SELECT 'new', id, 0 FROM items WHERE id <= 100"
        )
        (found,) = mirror.check(tables=("named",), sample=150, seed=1).tables
        assert min(found.missing, found.extra, found.different) > 0
        assert found.compared < 600

    assert mirror.check(tables=("named",), full=True, repair=True).verdict == "pass"
    assert (mirror.verdicts(), len(mirror.live_jobs())) == ({"items": (0, 0, 0), "named": (0, 0, 0)}, 1)
