"""With GTIDs, a promoted replica behind the same connection is the same source."""

from contextlib import closing
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Resync
from sandbox.mysql import SMALL, MySQL
from tests.support.edits import plant_witness, witness_stands
from tests.support.mirror import create_items, wired_mirror, writing
from tests.support.silent_relay import SilentRelay
from tests.support.stack import ScratchDatabase
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow
GTIDS = {**SMALL, "gtid-mode": "ON", "enforce-gtid-consistency": "ON"}


class Pair:
    def __init__(self, servers):
        self._primary_server = servers[0]
        first, second = (ScratchDatabase(**vars(server.address), name="mysql") for server in servers)
        second.run(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = %s, SOURCE_PORT = %s, SOURCE_USER = %s, SOURCE_PASSWORD = %s,"
            " SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1",
            [first.host, first.port, first.user, first.password],
        )
        # Its files then have other numbers than the primary's.
        second.run("FLUSH BINARY LOGS; FLUSH BINARY LOGS; START REPLICA")
        first.run("CREATE DATABASE shop; CREATE USER app IDENTIFIED BY 'the same on both'; GRANT ALL ON *.* TO app")
        login = {"name": "shop", "user": "app", "password": "the same on both"}
        self.primary, self.replica, self._admin = replace(first, **login), replace(second, **login), second
        self.relay = SilentRelay(self.primary)

    def replicate(self):
        ((executed,),) = self.primary.rows("SELECT @@global.gtid_executed")
        assert self._admin.rows("SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 60)", [executed]) == [(0,)]

    def promote(self):
        self._primary_server.kill()
        self.replica.run("STOP REPLICA; RESET REPLICA ALL")
        self.relay.lead_to(self.replica)


@pytest.fixture
def pair(tmp_path):
    with (
        MySQL(tmp_path / "primary", settings=GTIDS) as primary,
        MySQL(tmp_path / "replica", settings=GTIDS | {"server-id": "2"}) as replica,
    ):
        pair = Pair([primary, replica])
        with closing(pair.relay):
            yield pair


@pytest.fixture
def mirror(pair, target, flink_cluster, tmp_path):
    create_items(pair.primary, rows=1000)
    with wired_mirror(pair.relay.database, target, flink_cluster, tmp_path) as mirror:
        mirror.deploy()
        mirror.wait()
        yield mirror


def test_the_stream_goes_on_with_no_copy_and_every_verb_works(pair, mirror, target):
    (job_id,) = mirror.live_jobs()
    # Applied a second time, these would cost a copy.
    pair.primary.run("ALTER TABLE items ADD a INT; ALTER TABLE items DROP a; ALTER TABLE items ADD b INT")
    pair.primary.run("SET binlog_format = 'STATEMENT'; UPDATE items SET b = 1")
    plant_witness(mirror, "items")
    with writing(pair.primary):
        mirror.wait()
    pair.relay.lose_connections()
    pair.primary.run("DELETE FROM items WHERE id BETWEEN 1 AND 19")
    pair.replicate()

    pair.promote()
    with writing(pair.replica):
        mirror.wait()
    mirror.wait()
    query = "SELECT * FROM items WHERE id BETWEEN 1 AND 300 ORDER BY id"
    assert target.rows(query) == pair.replica.rows(query)
    assert (witness_stands(mirror, "items"), mirror.live_jobs()) == (True, [job_id])
    wait_until(lambda: mirror.plan().action == "nothing", what="the job to count as healthy")
    mirror.deploy(restart=True)
    mirror.run(Backfill())
    mirror.assert_converged()
    assert mirror.check(full=True).verdict == "pass"


def test_a_replica_that_lacks_what_was_applied_is_not_followed(pair, mirror, target):
    pair.replicate()
    pair.replica.run("STOP REPLICA")
    pair.primary.run("INSERT INTO items VALUES (2000, 'lost', 0)")
    mirror.wait()

    pair.promote()
    pair.replica.run("INSERT INTO items VALUES (3000, 'new', 0)")
    wait_until(lambda: "lacks transactions" in (mirror.status().last_failure or ""), what="the job to refuse")
    mirror.assert_wait_says("lacks transactions", error=FlinkCdcError)
    with pytest.raises(Refused, match="lacks transactions"):
        mirror.run(Backfill())
    assert target.rows("SELECT id FROM items WHERE id > 1000") == [(2000,)]

    mirror.run(Resync(pipeline=mirror.declare()))
    mirror.assert_converged()
