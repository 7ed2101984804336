"""What a mirror hides does not reach Kafka, a search index or Paimon, which cannot take it back."""

from contextlib import closing, suppress

import pytest
from confluent_kafka.admin import AdminClient

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.engines.registry import open_target
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Repair, Resync, Rollback, Stop
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from tests.support import beyond_sql
from tests.support.flink_jobs import mirrored
from tests.support.mirror import TIMEOUT
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow
system, cluster, out = beyond_sql.system, beyond_sql.cluster, beyond_sql.out
on_kafka = pytest.mark.parametrize("system", ["kafka"])

TAKEOVER = "ALTER TABLE t DROP a, RENAME COLUMN secret TO a"
SWAP = "ALTER TABLE t RENAME COLUMN a TO secret, RENAME COLUMN secret TO a"
SAME_NAMES = "ALTER TABLE t DROP a; ALTER TABLE t RENAME COLUMN secret TO a; ALTER TABLE t ADD secret VARCHAR(20)"
EXCLUDED, MASKED = {"exclude_columns": ["secret"]}, {"mask_columns": {"secret": "***"}}
HELD = "hidden column `secret` may be called `a` now"


@pytest.fixture
def engine():
    return "mysql"


@pytest.fixture
def people(examples, out, engine, make_database):
    database = make_database(engine)
    examples.connect(people=database.airflow_json)
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(20), secret VARCHAR(20));"
        "INSERT INTO t VALUES (1, 'open 1', 'hidden 1'), (2, 'open 2', 'hidden 2')"
    )
    return database


@pytest.fixture
def sent(examples, people, cluster):
    """The rows in the target; of Kafka, every message, with None for a tombstone."""

    def sent():
        with closing(open_target(AirflowConnections().database("out"))) as target:
            target.runtime = lambda: open_runtime(ClusterAddress(conn_id="flink", rest_url=cluster.rest_url))
            return [row for _, row in target.records(mirrored(examples.shop, "t"), {})]

    examples.shop.run("CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(20))")
    return sent


def deployed(examples, **settings):
    mirror = examples.mirror("people", "out", [MirrorTable("t", **settings)])
    mirror.deploy()
    mirror.wait()
    return mirror


def values(rows):
    return {row.get("a") for row in rows if row} - {None}


def assert_held(mirror, sent):
    with suppress(NotCaughtUp):
        mirror.run(Reconcile())
        mirror.wait()
    assert values(sent()) == {"open 1", "open 2"}
    (held,) = mirror.status().held_rows
    assert HELD in held.error


def test_a_hidden_column_that_takes_a_copied_name_holds_its_table_until_it_is_hidden_again(examples, people, sent):
    mirror = deployed(examples, **EXCLUDED)

    people.run(f"{TAKEOVER}; INSERT INTO t VALUES (3, 'hidden 3'); UPDATE t SET a = 'hidden' WHERE id = 1")
    assert_held(mirror, sent)

    mirror.settings = {"tables": (MirrorTable("t", exclude_columns=["a"]),)}
    mirror.deploy()
    mirror.run(Reconcile())
    mirror.wait()
    assert {int(row["id"]) for row in sent() if row} == {1, 2, 3}
    with pytest.raises(Refused, match="may be called `a` now"):
        mirror.run(Rollback())
    assert values(sent()) <= {"open 1", "open 2"}


@on_kafka
@pytest.mark.parametrize(
    ("engine", "settings", "change"),
    [
        ("mysql", MASKED, SWAP),
        ("mysql", EXCLUDED | {"row_filter": "id > 0", "reveal_filtered_keys": True}, TAKEOVER),
        ("mysql", EXCLUDED, "ALTER TABLE t CHANGE secret b TEXT; ALTER TABLE t DROP a; ALTER TABLE t CHANGE b a TEXT"),
        (
            "mysql",
            EXCLUDED,
            "CREATE TABLE n (PRIMARY KEY (id)) SELECT id, secret AS a FROM t; RENAME TABLE t TO o, n TO t",
        ),
        ("postgres", MASKED, "ALTER TABLE t DROP a; ALTER TABLE t RENAME secret TO a"),
    ],
    ids=["swap", "filtered", "in steps", "replaced", "postgres"],
)
def test_so_does_any_other_way_to_that_name(examples, people, sent, settings, change):
    mirror = deployed(examples, **settings)

    people.run(f"{change}; INSERT INTO t (id, a) VALUES (3, 'hidden 3')")

    assert_held(mirror, sent)


@on_kafka
def test_a_stopped_mirror_is_neither_backfilled_nor_deployed_over_swapped_names(examples, people, sent):
    mirror = deployed(examples, **EXCLUDED)
    mirror.run(Stop())
    people.run(SWAP)

    with pytest.raises(OperationFailed, match="hidden column of `t` has taken another's name, and it was not running"):
        mirror.run(Backfill())
    with pytest.raises(Refused, match="may be called `a` now"):
        mirror.deploy()
    assert values(sent()) == {"open 1", "open 2"}


@on_kafka
@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_a_migration_that_leaves_every_name_as_it_was_is_copied_by_no_operation(examples, people, sent):
    mirror = deployed(examples, **EXCLUDED)
    people.run(SAME_NAMES)

    for request in (Backfill(), Repair(pipeline=mirror.declare(), keys={"t": (("1",),)})):
        with pytest.raises(OperationFailed, match=f"{HELD}.*The stream is left as it is"):
            mirror.run(request)
    with pytest.raises(Refused, match="may be called `a` now"):
        mirror.run(Resync(pipeline=mirror.declare()))

    assert values(sent()) == {"open 1", "open 2"}


@on_kafka
def test_a_batch_job_stops_at_names_that_are_swapped_after_the_stream_has_vouched_for_them(examples, people, sent):
    mirror = deployed(examples, **EXCLUDED)

    with mirror.control() as control:
        operation = control.begin(Backfill()).id
        wait_until(lambda: "savepoint" in control.advance(operation).message, what="the stream to be asked to stop")
        people.run(SWAP)
        with pytest.raises(OperationFailed, match=f"The batch job failed.*{HELD}"):
            control.run(Backfill(), timeout=TIMEOUT)

    assert values(sent()) == {"open 1", "open 2"}


@on_kafka
def test_a_deploy_that_finds_its_topic_gone_does_not_fill_it_from_a_held_table(examples, people, sent, shared_server):
    mirror = deployed(examples, **EXCLUDED)
    people.run(SAME_NAMES)
    assert_held(mirror, sent)
    server, topic = shared_server("kafka"), f"{examples.prefix}.t"
    admin = AdminClient({"bootstrap.servers": f"{server.host}:{server.port}"})
    admin.delete_topics([topic])[topic].result()

    with pytest.raises(OperationFailed, match=HELD):
        mirror.deploy()

    assert sent() == []


@on_kafka
@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_a_hidden_column_that_is_renamed_or_dropped_holds_nothing(examples, people, sent):
    mirror = deployed(examples, **EXCLUDED)

    people.run("ALTER TABLE t RENAME COLUMN secret TO b; INSERT INTO t VALUES (3, 'open 3', 'hidden 3')")
    mirror.wait()
    people.run("ALTER TABLE t DROP b; INSERT INTO t VALUES (4, 'open 4')")
    mirror.wait()

    assert values(sent()) == {"open 1", "open 2", "open 3", "open 4"}


def test_keys_outside_a_filter_are_sent_only_with_consent(examples, people, sent, system):
    with pytest.raises(DeclarationError, match="shows its key"):
        deployed(examples, row_filter="a = 'open 1'")
    assert examples.opened[0].live_jobs() == []

    mirror = deployed(examples, row_filter="a = 'open 1'", reveal_filtered_keys=True)
    people.run("UPDATE t SET secret = 'changed' WHERE id = 2")
    mirror.wait()
    assert [row and int(row["id"]) for row in sent()] == ([1, None] if system == "kafka" else [1])


@on_kafka
def test_a_chunk_too_large_to_send_at_once_is_copied_and_backfilled_without_its_hidden_column(examples, people, sent):
    people.run("ALTER TABLE t ADD wide MEDIUMTEXT; INSERT INTO t SELECT id + 2, a, secret, '' FROM t")
    people.run("INSERT INTO t SELECT id + 4, a, secret, '' FROM t; UPDATE t SET wide = REPEAT('x', 400000)")

    mirror = deployed(examples, **EXCLUDED)
    mirror.run(Backfill())

    assert {(row["id"], *row) for row in sent()} == {(key, "id", "a", "wide") for key in range(1, 9)}
