"""What `plan` says of the cluster, the declared tables and edits."""

from contextlib import closing

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.flink_jobs import Cluster
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.pipelines.mirror.edits import edit_between
from airflow_provider_flinkcdc.pipelines.placement import directories_of
from airflow_provider_flinkcdc.runtimes.session.runtime import slot_problems
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient
from sandbox.flink import Flink
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items


@pytest.fixture
def bare_cluster(cluster, fake_cluster, tmp_path, monkeypatch):
    """Of the same kind as `cluster`, with no free slot and no directories for state."""
    if cluster == fake_cluster:
        monkeypatch.setattr("tests.fake_flink.rest.SLOTS", 0)
        monkeypatch.setattr("tests.fake_flink.rest.CONFIG", {})
        yield cluster
    else:
        with Flink(tmp_path / "bare", slots=1, state_dirs=False) as bare:
            with (
                closing(
                    SqlClient(
                        ClusterAddress(
                            conn_id="bare", rest_url=bare.address.rest_url, gateway_url=bare.address.gateway_url
                        )
                    )
                ) as client,
                client.session() as session,
            ):
                for name, connector in (("ticks", "datagen"), ("nowhere", "blackhole")):
                    limit = ", 'rows-per-second' = '1'" * (name == "ticks")
                    session.execute(f"CREATE TABLE {name} (n INT) WITH ('connector' = '{connector}'{limit})")
                session.start_job("INSERT INTO nowhere SELECT * FROM ticks", "1" * 32)
            yield bare.address


@fake_in_ci
def test_all_problems_come_at_once_and_nothing_is_created(mirror, source, target, monkeypatch, bare_cluster):
    create_items(source)
    source.run(
        "CREATE TABLE keyless (code INT NOT NULL UNIQUE, other INT NOT NULL, UNIQUE (other)); CREATE TABLE heap (a INT)"
    )
    tables = [
        "itmes",
        MirrorTable("keyless", key=["code", "other"]),
        MirrorTable("heap", soft_delete=True),
        MirrorTable("items", exclude_columns=["lable"]),
    ]
    monkeypatch.setenv("AIRFLOW_CONN_FLINK", bare_cluster.airflow_json)
    plan = mirror.plan(tables)
    with pytest.raises(DeclarationError, match="nothing was changed"):
        mirror.deploy(tables)

    text = "\n".join(map(str, plan.problems))
    for expected in [
        "Did you mean `items`?",
        "Declare `key: [code]`",
        "`heap` has no key",
        "Did you mean `label`?",
        "no checkpoint directory",
        "no savepoint directory",
        "needs a slot, and flink has 0 of",
    ]:
        assert expected in text
    assert (plan.action, plan.exit_code) == ("refuse", 2)
    assert target.rows("SHOW TABLES") == []


@fake_in_ci
def test_rows_that_a_target_held_before_are_refused_or_kept(mirror, source, target):
    create_items(source, rows=5)
    create_items(target, rows=8)

    (problem,) = mirror.plan().problems
    mirror.deploy(existing_rows="keep")
    mirror.wait()

    assert "holds rows already" in problem.message
    assert target.rows("SELECT COUNT(*) FROM items") == [(8,)]


def test_slots_count_those_of_the_job_being_replaced_and_not_at_all_on_demand():
    full = Cluster("1.20.3", slots_total=4, slots_free=0)

    assert slot_problems("flink", full, {}, needed=2, freed=2) == []
    assert len(slot_problems("flink", full, {}, needed=3, freed=2)) == 1
    assert slot_problems("flink", full, {"execution.target": "kubernetes-session"}, needed=3, freed=0) == []


def test_directories_are_found_under_their_older_names():
    undeclared = {"checkpoint_dir": None, "savepoint_dir": None}

    assert directories_of(undeclared, {"state.savepoints.dir": "s3://b/s"})["savepoint_dir"] == "s3://b/s"


def table(*, value="int", **fields):
    columns = [Column(name=name, type=kind, full_type=kind) for name, kind in [("id", "int"), ("v", value)]]
    return MirroredTable(**{"source": Table(name="t", columns=columns), "target": "t", "key": ["id"]} | fields)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"parallelism": 3}, None),
        ({"source_conn_id": "renamed"}, None),
        ({"tables": (table(excluded=["v"]),)}, None),
        ({"tables": (table(value="bigint"),)}, None),
        ({"tables": (table(target="u"),)}, None),
        ({"tables": (table(key=["v"]),)}, "key of `t`"),
        ({"source_identity": "another server"}, "whose log"),
        ({"target_identity": "another database"}, "been filling"),
    ],
)
def test_an_edit_is_refused_if_restored_state_would_leave_the_target_wrong(change, refusal):
    connections = {"flink_conn_id": "f", "source_conn_id": "s", "target_conn_id": "t"}
    old = Mirror(name="shop", tables=[table()], checkpoint_dir="c", savepoint_dir="s", **connections)

    unsafe = edit_between(old, old.but(**change)).unsafe

    assert [refusal in problem.message and "resync" in problem.fix for problem in unsafe] == [True] * bool(refusal)
