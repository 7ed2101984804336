"""What every runtime does alike. The session cluster has no gateway here."""

import asyncio
import shutil
import time
import uuid
from contextlib import suppress

import pytest

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import (
    DeclarationError,
    FlinkCdcError,
    OperationFailed,
    Rejected,
    Unreachable,
)
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.model.requests import (
    Backfill,
    Check,
    Deploy,
    Reconcile,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)
from airflow_provider_flinkcdc.pipelines.custom.bounded_run import BoundedRun, Progress
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript
from airflow_provider_flinkcdc.pipelines.kinds import job_jars
from airflow_provider_flinkcdc.triggers.sql import SqlJobTrigger
from sandbox.examples import build_jar
from tests.support.examples import trading
from tests.support.mirror import TIMEOUT, create_items, writing
from tests.support.sites import Kubernetes, on_each_runtime
from tests.support.waiting import wait_until

pytestmark = on_each_runtime
SUMS = "SELECT product_id, COUNT(*), SUM(price) FROM orders GROUP BY product_id"


@pytest.mark.slow
def test_every_verb_leaves_one_job_and_equal_rows(shop, site, source, target):
    create_items(source, "extras")
    both = shop.declare(["items", "extras"], keep_savepoints=1)

    def run(request, *tables):
        report = control.run(request, timeout=TIMEOUT)
        assert not report.warnings
        shop.assert_converged(*tables)
        assert shop.live_jobs() == [control.status().job_id]
        return report

    with shop.control() as control:
        with writing(source, per_second=20):
            first = control.run(Deploy(pipeline=shop.declare(keep_savepoints=1)), timeout=TIMEOUT)
            second = control.run(Deploy(pipeline=both), timeout=TIMEOUT)
        assert not run(Deploy(pipeline=both), "items", "extras").changed
        assert shop.cluster.checkpoints(second.job_id).restored_from == second.savepoint
        assert first.job_id != second.job_id == run(Savepoint()).job_id

        target.run("DELETE FROM extras WHERE id < 20; INSERT INTO extras VALUES (9999, 'stale', 0)")
        assert control.check(both, Check(full=True)).verdict == "fail"
        run(Backfill(tables=["extras"]), "items", "extras")
        target.run("UPDATE extras SET label = 'wrong' WHERE id = 50")
        assert control.check(both, Check(full=True, repair=True)).verdict == "pass"
        assert not run(Reconcile(), "extras").changed
        assert (control.watch(both).phase, control.status().alerts) == ("streaming", ())

        assert "Rolled back to revision 1" in run(Rollback()).message
        control.run(Stop(), timeout=TIMEOUT)
        assert not shop.live_jobs()
        source.run("DELETE FROM items WHERE id < 100")
        resumed = run(Deploy(pipeline=shop.declare(keep_savepoints=1)))
    site.assert_holds(resumed.job_id)

    shop.run(Retire())

    site.assert_holds()
    assert not shop.live_jobs()
    assert [point.disposed for point in shop.history().restore_points][:3] == [False, False, True]


def test_a_users_sql_is_tried_before_its_stream_is_touched_and_keeps_its_sums(scripts, site):
    sales = scripts["sales"]
    with sales.control() as control, trading(scripts.shop):
        first = control.run(Deploy(pipeline=sales.declare()), timeout=TIMEOUT)
        scripts.edit("sql/sales.sql", "SUM(price)", "SUM(prize)")
        with pytest.raises(DeclarationError, match=r"sales.sql:9: .*'prize' not found"):
            control.run(Deploy(pipeline=sales.declare()), timeout=TIMEOUT)
        assert sales.live_jobs() == [first.job_id]

        scripts.edit("sql/sales.sql", "SUM(prize)", "SUM(price)")
        second = control.run(Deploy(pipeline=sales.declare(), restart=True), timeout=TIMEOUT)

    wait_until(lambda: {*scripts.shop.rows(SUMS)} == {*scripts.warehouse.rows("SELECT * FROM sales")}, what="the sums")
    assert sales.restored_from() == second.savepoint
    site.assert_holds(second.job_id)
    assert scripts.shop.password not in site.logs()


@pytest.mark.slow
@pytest.mark.parametrize("entry_class", ["Ticks", None], ids=["named", "from the manifest"])
def test_a_users_jar_goes_on_from_its_savepoint(scripts, site, entry_class, tmp_path):
    def runs():
        return scripts.warehouse.rows("SELECT MIN(n), MAX(n) FROM ticks GROUP BY run ORDER BY 1")

    build_jar(scripts.folder / "java/Ticks.java", tmp_path)
    ticks = scripts["ticks"]
    ticks.settings = {"entry_class": entry_class}
    if isinstance(site, Kubernetes):
        assert "The image of flink lacks ticks.jar" in str(ticks.plan().problems[0])
        jars = job_jars(ticks.declare()).items()
        site.connect(image=site.build_image(lambda folder: [(folder / "jobs" / n).write_bytes(jar) for n, jar in jars]))
    with ticks.control() as control:
        for restart in (False, True):
            control.run(Deploy(pipeline=ticks.declare(), restart=restart), timeout=TIMEOUT)

    first, second = wait_until(lambda: len(runs()) == 2 and runs(), what="two runs")
    assert (first[0], second[0]) == (1, first[1] + 1)
    assert scripts.warehouse.password not in site.logs()

    # A `main` that waits for its job throws now, which must not end the JobManager.
    ticks.cancel_jobs()
    assert ticks.plan().action == "resume"
    assert ticks.status().job_state == "CANCELED"


@pytest.mark.slow
def test_a_backfill_script_leaves_only_the_streams_cluster(scripts, site):
    scripts.warehouse.run("CREATE TABLE numbers (n INT PRIMARY KEY)")
    sink = """CREATE TABLE numbers (n INT PRIMARY KEY NOT ENFORCED)
        WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'numbers');"""
    (scripts.folder / "patch.sql").write_text(f"{sink} INSERT INTO numbers VALUES (-1)")
    ticks = create_table("ticks", {"n": "INT"}, {"connector": "datagen", "rows-per-second": "1", "fields.n.min": "0"})
    own = scripts.script(f"{sink} {ticks}; INSERT INTO numbers SELECT n FROM ticks", backfill_script="patch.sql")
    own.deploy()

    report = own.run(Backfill())

    assert scripts.warehouse.rows("SELECT n FROM numbers WHERE n < 0") == [(-1,)]
    site.assert_holds(report.job_id)


def run_to_its_end(site, text):
    deadline = time.time() + TIMEOUT
    with site.runtime() as runtime:
        run = BoundedRun(
            script=UserScript.read(text, "<sql>", {}),
            connections=AirflowConnections(),
            runtime=runtime,
            job_name="a bounded script",
            run="first",
            attempt=uuid.uuid4(),
            deadline=deadline,
            progress=Progress(),
            record=lambda _: None,
        )
        job_id = run.begin()
        while job_id:
            outcome = SqlJobTrigger(flink_conn_id="flink", job_id=job_id, deadline=deadline).wait()["outcome"]
            job_id = run.go_on(outcome and JobState(outcome), overdue=False)


def test_a_bounded_script_runs_job_after_job_and_names_the_one_that_fails(site, target):
    target.run("CREATE TABLE numbers (n INT CHECK (n < 10))")
    site.patch.setenv("AIRFLOW_CONN_DB", target.airflow_json)
    script = """SET 'table.local-time-zone' = 'Asia/Tokyo';
        CREATE TABLE numbers (n INT) WITH (
          'connector' = 'jdbc', 'airflow.conn-id' = 'db', 'table-name' = 'numbers', 'sink.max-retries' = '0');
        SHOW TABLES;
        INSERT INTO numbers SELECT CAST(HOUR(CAST(TO_TIMESTAMP_LTZ(0, 0) AS TIMESTAMP)) AS INT);
        INSERT INTO numbers SELECT n + 1 FROM numbers;"""

    with pytest.raises(FlinkCdcError, match=r"<sql>:6: .* failed.* is violated"):
        run_to_its_end(site, script)

    assert target.rows("SELECT n FROM numbers") == [(9,)]
    site.assert_holds()


def test_a_job_that_is_sent_twice_runs_once(site, target):
    target.run("CREATE TABLE numbers (n INT)")
    url = f"jdbc:mysql://{target.host}:{target.port}/{target.name}"
    login = {"url": url, "username": target.user, "password": target.password, "table-name": "numbers"}
    table = create_table("numbers", {"n": "INT"}, {"connector": "jdbc", **login})
    job_id, script = uuid.uuid4().hex, Script(config={}, setup=(table,), inserts=("INSERT INTO numbers VALUES (1)",))

    with site.runtime() as runtime, runtime.sql_session(script) as session:
        assert runtime.job(job_id) is None
        for is_awaited in (False, True, True):
            with suppress(Rejected):
                session.submit(job_id, None)
            if is_awaited:
                wait_until(lambda: runtime.job(job_id).state is JobState.FINISHED, what="the job's end")
        site.assert_holds(job_id)
        runtime.remove_cluster(job_id)

    site.assert_holds()
    assert target.rows("SELECT n FROM numbers") == [(1,)]


@pytest.mark.slow
def test_a_savepoint_that_is_gone_is_named(shop, site):
    shop.deploy()
    shutil.rmtree(shop.run(Stop()).savepoint.removeprefix("file:"))

    with pytest.raises(OperationFailed, match=r"state is lost.*Cannot find checkpoint or savepoint"):
        shop.deploy()

    assert not shop.live_jobs()
    site.assert_holds()


@pytest.mark.slow
def test_a_bounded_script_whose_deferred_task_is_killed_leaves_no_cluster(site):
    ticks = create_table("ticks", {"n": "INT"}, {"connector": "datagen", "rows-per-second": "1"})
    setup = ticks, create_table("nowhere", {"n": "INT"}, {"connector": "blackhole"})
    job_id, script = (
        uuid.uuid4().hex,
        Script(config={}, setup=setup, inserts=("INSERT INTO nowhere SELECT n FROM ticks",)),
    )
    with site.runtime() as runtime, runtime.sql_session(script) as session:
        session.submit(job_id, None)
        wait_until(lambda: is_steady(runtime, job_id), what="the job to run")

    asyncio.run(SqlJobTrigger(flink_conn_id="flink", job_id=job_id, deadline=time.time() + TIMEOUT).on_kill())

    site.assert_holds()
    with site.runtime() as runtime:
        wait_until(lambda: not ((job := runtime.job(job_id)) and job.is_alive), what="the job to end")


def is_steady(runtime, job_id):
    with suppress(Unreachable):
        return runtime.job(job_id).steady
    return False
