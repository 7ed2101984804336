"""The fake runs a mirror's plan as the provider's jar does, as seen through `mirror_jar` and the target's rows."""

import random
import uuid
from contextlib import ExitStack, closing

import pytest

from airflow_provider_flinkcdc.engines.registry import open_database, open_target, source_for
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import StatementRefused
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, Need, Piece
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import backfill_plan, stream_plan
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from airflow_provider_flinkcdc.runtimes.runtime import LostJob
from tests.support.comparing import address
from tests.support.waiting import wait_until

pytestmark = pytest.mark.parametrize("cluster", ["fake", "real"], indirect=True)


class Jar:
    """Jobs that copy `items`, and `orders` if asked to. They take no checkpoint by themselves."""

    def __init__(self, rest, source, target, directory):
        self.rest, self._source, self._target = rest, source, target
        self.name, self.started = f"contract_{uuid.uuid4().hex[:8]}", []
        self._server_id = random.randrange(10**6, 10**9)
        self.directories = {f"{kind}_dir": f"file://{directory}/{kind}s" for kind in ("checkpoint", "savepoint")}

    def mirror(self, names=("items",), **fields):
        tables = [MirroredTable(source=self._source.describe(name), target=name, key=("id",)) for name in names]
        return Mirror(
            name=self.name,
            **{f"{role}_conn_id": role for role in ("flink", "source", "target")},
            source_identity=self._source.identity(),
            tables=tables,
            checkpoint_interval=3600,
            **self.directories | fields,
        )

    def plan(self, *arguments, **fields):
        mirror, source = self.mirror(*arguments, **fields), self._source
        plan = stream_plan(mirror, source.address, self._target, self._server_id)
        return plan.but(start=source_for(source.address).position(mirror, source))

    def backfill(self, *pieces):
        return self.submit(backfill_plan(self.mirror(), self._source.address, self._target, pieces, readers=2))

    def submit(self, plan, restore_from=None):
        self.started.append(job := uuid.uuid4().hex)
        mirror_jar.submit(self.rest, plan, job, restore_from)
        return job

    def report(self, job, wanted):
        return wait_until(lambda: (report := mirror_jar.report(self.rest, job)) and wanted(report) and report)

    def catch_up(self, job):
        self.report(job, lambda report: not report.copies)
        self.report(job, source_for(self._source.address).moment(self.mirror(), self._source).is_passed)

    def reach(self, job, state):
        wait_until(lambda: self.rest.job(job).state is state, what=f"the job to be {state}")

    def outcome(self, job, kind, trigger_id):
        wait_until(lambda: self.rest.trigger(job, kind, trigger_id).done, what="the trigger")
        return self.rest.trigger(job, kind, trigger_id)

    def stop(self, job):
        self.rest.stop(job, trigger_id := uuid.uuid4().hex, self.directories["savepoint_dir"])
        path = self.outcome(job, "savepoints", trigger_id).path
        self.reach(job, JobState.FINISHED)
        return path

    def cancel(self, job):
        self.rest.cancel(job)
        self.reach(job, JobState.CANCELED)


@pytest.fixture
def jar(cluster, source, target, tmp_path):
    for table in ("items", "orders"):
        for database in (source, target):
            database.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, label VARCHAR(20))")
        source.run(f"INSERT INTO {table} VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    with ExitStack() as opened:
        rest = opened.enter_context(closing(RestClient(ClusterAddress(conn_id="flink", rest_url=cluster.rest_url))))
        writing = opened.enter_context(closing(open_target(address(target))))
        writing.run_ddl(writing.position_table_ddl())
        jar = Jar(rest, opened.enter_context(open_database(address(source))), writing, tmp_path)
        yield jar
        for job in jar.started:
            rest.cancel(job)
        wait_until(lambda: not any(job.is_alive for job in rest.jobs() if job.id in jar.started))


def labels(database, table="items"):
    return dict(database.rows(f"SELECT id, label FROM {table}"))


def test_a_plan_is_tried_without_a_job_and_runs_once_under_its_id(jar):
    plan = jar.plan(parallelism=3)

    assert len(mirror_jar.try_out(jar.rest, plan)) == 1
    assert not [job for job in jar.rest.jobs() if job.name == jar.name]
    assert mirror_jar.report(jar.rest, uuid.uuid4().hex) is None

    jar.catch_up(job := jar.submit(plan))
    with pytest.raises(StatementRefused) as refusal:
        mirror_jar.submit(jar.rest, plan, job, None)
    assert (refusal.value.is_duplicate_job, jar.rest.job(job).name) == (True, jar.name)

    jar.cancel(job)
    wait_until(lambda: mirror_jar.report(jar.rest, job) is None, what="its report to go")


def test_the_log_flows_beside_a_copy_which_the_report_names(jar, source, target):
    source.run("INSERT INTO items SELECT a.id * 100 + b.id * 10 + c.id, 'more' FROM items a, items b, items c")
    job = jar.submit(jar.plan(snapshot_rows_per_second=1))
    jar.report(job, lambda _: True)

    source.run("INSERT INTO items VALUES (999, 'logged')")

    wait_until(lambda: 999 in labels(target), what="the logged row")
    assert [copy.table for copy in jar.report(job, lambda _: True).copies] == ["items"]


def test_a_restored_job_copies_only_the_table_that_is_new_and_the_state_is_found_again(jar, source, target):
    jar.catch_up(first := jar.submit(jar.plan()))
    assert mirror_jar.newest_saved_state(jar.rest, LostJob("contract", first, **jar.directories)) is None
    path = jar.stop(first)
    target.run("UPDATE items SET label = 'not copied again' WHERE id = 1")
    source.run("DELETE FROM items WHERE id = 2")

    jar.catch_up(second := jar.submit(jar.plan(["items", "orders"]), path))
    jar.rest.take_checkpoint(second, trigger_id := uuid.uuid4().hex)
    assert not jar.outcome(second, "checkpoints", trigger_id).failure
    jar.cancel(second)

    assert (labels(target), labels(target, "orders")) == ({1: "not copied again", 3: "c"}, labels(source, "orders"))
    found = [
        mirror_jar.newest_saved_state(jar.rest, LostJob("contract", job, **jar.directories)) for job in (first, second)
    ]
    assert [state.path for state in found] == [path, jar.rest.checkpoints(second).latest.path]


def test_the_targets_progress_spares_a_replay_only_to_its_own_lineage(jar, source, target):
    jar.catch_up(job := jar.submit(jar.plan()))
    path = jar.stop(job)
    source.run("UPDATE items SET label = 'replayed' WHERE id = 1")

    def label_after_a_run_of(*tables):
        jar.catch_up(job := jar.submit(jar.plan(tables), path))
        jar.cancel(job)
        label = labels(target)[1]
        target.run("UPDATE items SET label = 'skipped' WHERE id = 1")
        return label

    runs = [["items"], ["items"], ["items", "orders"], ["items"]]
    assert [label_after_a_run_of(*tables) for tables in runs] == ["replayed", "skipped", "skipped", "replayed"]


def test_a_row_that_does_not_fit_is_held_until_it_does_and_fails_a_backfill(jar, source, target):
    target.run("ALTER TABLE items MODIFY label VARCHAR(2)")
    source.run("UPDATE items SET label = 'too long' WHERE id = 2")

    jar.reach(backfill := jar.backfill(Piece(table="items", condition=None)), JobState.FAILED)
    jar.catch_up(job := jar.submit(jar.plan()))

    assert "`items`, key (2), column `label`" in wait_until(lambda: jar.rest.failures(backfill))[0].cause
    report = jar.report(job, lambda _: True)
    assert ([(row.table, row.key, row.column) for row in report.held], report.held_count) == (
        [("items", ("2",), "label")],
        1,
    )
    assert labels(target) == {1: "a", 3: "c"}
    target.run("ALTER TABLE items MODIFY label VARCHAR(20)")
    jar.report(job, lambda report: not report.held)
    assert labels(target) == labels(source)


def test_a_job_whose_progress_was_taken_over_fails_and_takes_it_back(jar, source, target):
    jar.catch_up(job := jar.submit(jar.plan()))
    target.run(f"UPDATE {POSITION_TABLE} SET run = 'another'")

    source.run("DELETE FROM items WHERE id = 2")

    assert "Another job" in wait_until(lambda: jar.rest.failures(job), what="a failure")[0].cause
    jar.catch_up(job)
    assert labels(target) == labels(source)


def test_a_stream_fails_without_the_table_for_its_progress(jar, target):
    target.run(f"DROP TABLE {POSITION_TABLE}")

    job = jar.submit(jar.plan())

    assert POSITION_TABLE in wait_until(lambda: jar.rest.failures(job), what="a failure")[0].cause
    assert jar.rest.job(job).is_alive


def test_a_backfill_copies_its_pieces_and_ends(jar, target):
    job = jar.backfill(Piece(table="items", condition="id = 1"), Piece(table="items", condition="id > 2"))

    jar.reach(job, JobState.FINISHED)

    assert (labels(target), target.rows(f"SELECT * FROM {POSITION_TABLE}")) == ({1: "a", 3: "c"}, [])


def test_the_cluster_says_which_jars_it_lacks(jar):
    there = [Need(what="driver", java_class="com.mysql.cj.jdbc.Driver"), Need(what="reader", connector="mysql-cdc")]
    absent = [Need(what="class", java_class="example.Absent"), Need(what="connector", connector="example")]

    assert mirror_jar.lacking(jar.rest, [*there, *absent]) == absent
