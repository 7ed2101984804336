"""Scripts run on the real cluster: their rows, their errors, and their retries."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_flinkcdc import FlinkCdcError
from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from tests.support.waiting import wait_until

PASSWORD = "it's; -- hush\\"
SINK = "CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');\n"
ENDLESS = f"""SET execution.runtime-mode = streaming;
{SINK}CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');
INSERT INTO nowhere SELECT n FROM ticks;
"""


def jdbc(name):
    options = f"'connector' = 'jdbc', 'airflow.conn-id' = 'db', 'table-name' = '{name}', 'sink.max-retries' = '0'"
    return f"CREATE TABLE {name} (n INT, note STRING) WITH ({options});\n"


@pytest.fixture
def database(target, monkeypatch):
    """Its tables have no key, so that a job which runs twice shows."""
    target.run("CREATE TABLE a (n INT, note TEXT); CREATE TABLE b LIKE a")
    target.run(f"CREATE USER {target.name} IDENTIFIED BY %s", [PASSWORD])
    target.run(f"GRANT ALL ON {target.name}.* TO {target.name}")
    login = {"login": target.name, "password": PASSWORD}
    monkeypatch.setenv("AIRFLOW_CONN_DB", json.dumps(json.loads(target.airflow_json) | login))
    yield target
    target.run(f"DROP USER {target.name}")


def test_a_script_runs_in_order_and_shows_its_password_nowhere(instance, database, caplog):
    caplog.set_level(logging.INFO)
    script = f"""\ufeffFlink SQL> SET parallelism.default = 1;
        CREATE TABLE numbers (n INT) WITH (
            'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3');
        CREATE VIEW `odd; ones` AS SELECT n FROM numbers /*+ OPTIONS('number-of-rows' = '3') */ WHERE MOD(n, 2) = 1;
        {jdbc("a")}{jdbc("b")}{SINK}SHOW CREATE TABLE a; -- it's only logged;
        INSERT INTO a SELECT n, '${{NOTE}}' FROM `odd; ones`;
        BEGIN STATEMENT SET;
        INSERT INTO b SELECT n * ${{FACTOR}}, CASE WHEN n > 1 THEN note ELSE ';' END FROM a;
        INSERT INTO nowhere VALUES (1);
        END""".replace("\n", "\r\n")
    note = "'); DROP TABLE a; --\n\\"

    trigger = instance.start(script, variables={"NOTE": note, "FACTOR": 10})
    stored = repr((trigger.serialize(), instance.context["task_state_store"]))
    result = instance.finish(trigger)

    assert database.rows("SELECT * FROM b ORDER BY n") == [(10, ";"), (30, note)]
    assert instance.jobs() == dict.fromkeys(result["job_ids"], "FINISHED")
    assert result["job_ids"][1] in instance.xcoms["_link_FlinkJobLink"]
    assert "'password' = '***'" in caplog.text
    assert "hush" not in f"{stored} {caplog.text} {instance.xcoms} {result}"


def test_a_retry_runs_the_job_that_failed_and_not_the_one_that_finished(instance, database):
    database.run("ALTER TABLE b ADD CONSTRAINT small CHECK (n < 2)")
    script = f"{jdbc('a')}{jdbc('b')}INSERT INTO a VALUES (1, 'a');\nINSERT INTO b VALUES (2, 'b');"

    with pytest.raises(FlinkCdcError, match=r"<sql>:4: .* failed.* 'small' is violated") as failure:
        instance.run(script, deferrable=False)
    database.run("ALTER TABLE b DROP CHECK small")
    instance.start(script)
    wait_until(lambda: sorted(instance.jobs().values()) == ["FAILED", "FINISHED", "FINISHED"])
    result = instance.start(script)

    assert ".java:" not in str(failure.value)
    assert len(result["job_ids"]) == 2
    assert database.rows("SELECT * FROM a UNION ALL SELECT * FROM b") == [(1, "a"), (2, "b")]


def test_a_retry_attaches_to_the_running_job_and_clearing_replaces_it(instance):
    first = instance.start(ENDLESS)
    assert instance.start(ENDLESS).job_id == first.job_id
    instance.clear()

    second = instance.resume(instance.start(ENDLESS))

    assert instance.jobs().keys() == {first.job_id, second.job_id}
    assert instance.jobs()[first.job_id] == "CANCELED"
    asyncio.run(second.on_kill())
    with pytest.raises(FlinkCdcError, match=r"<sql>:4: .* was cancelled"):
        instance.resume(second)


def test_the_deadline_cancels_the_job(instance):
    trigger = instance.start(ENDLESS)
    trigger.deadline -= 120

    with pytest.raises(FlinkCdcError, match=r"<sql>:4: The task ran out of time.* was cancelled"):
        instance.resume(trigger)
    assert instance.jobs() == {trigger.job_id: "CANCELED"}


def test_killing_the_task_in_the_worker_cancels_the_job(instance):
    with ThreadPoolExecutor() as pool:
        task = pool.submit(instance.run, ENDLESS, deferrable=False)
        wait_until(instance.jobs)
        instance.operator.on_kill()
        with pytest.raises(FlinkCdcError, match="The task was killed"):
            task.result()

    assert list(instance.jobs().values()) == ["CANCELED"]


@pytest.mark.parametrize("arrived", [True, False])
def test_a_submission_whose_answer_was_lost_is_not_made_twice(instance, database, arrived):
    script = f"{jdbc('a')}INSERT INTO a VALUES (1, 'a')"
    store = instance.context["task_state_store"]

    def die_around_the_submission(key, progress):
        if not progress["submitted"]:
            store[key] = progress
        if progress["submitted"] == arrived:
            raise SystemExit

    store.set = die_around_the_submission
    with pytest.raises(SystemExit):
        instance.start(script)
    del store.set
    (recorded,) = (progress["job_id"] for progress in store.values())

    assert instance.run(script) == {"job_ids": [recorded]}
    assert database.rows("SELECT * FROM a") == [(1, "a")]


def test_a_job_that_the_cluster_has_forgotten_is_no_success(instance):
    trigger = instance.start(ENDLESS)
    FlinkCdcRestHook("flink").cancel(trigger.job_id)
    trigger.job_id = "0" * 32

    with pytest.raises(FlinkCdcError, match="may or may not have finished"):
        instance.resume(trigger)


@pytest.mark.parametrize(
    ("rest", "error", "complaint"),
    [
        ("/* a\nb */ INSERT INTO nowhere\nSELECT 1\nFROM FROM x", AirflowFailException, r"^<sql>:5: .*'FROM'"),
        (
            "BEGIN STATEMENT SET;\nINSERT INTO nowhere VALUES (1);\n\nINSERT INTO nowhere\nSELECT oops;\nEND;",
            AirflowFailException,
            "^<sql>:6: .*Column 'oops' not found",
        ),
        (
            "CREATE TABLE p (n INT) WITH ('connector' = 'print', 'colour' = 'red');\nINSERT INTO p VALUES (1)",
            FlinkCdcError,
            "^<sql>:2: Line 3 cannot use this table.*Unsupported options: colour",
        ),
        (
            "CREATE TABLE p WITH ('connector' = 'print') AS SELECT 1 AS n;\nINSERT INTO p VALUES (2)",
            AirflowFailException,
            "^<sql>:3: `p` is known only to the job that fills it",
        ),
    ],
)
def test_a_refusal_is_given_at_the_scripts_line(instance, rest, error, complaint):
    with pytest.raises(error, match=complaint) as refusal:
        instance.run(SINK + rest)

    assert "column" not in str(refusal.value)
    assert instance.jobs() == {}
