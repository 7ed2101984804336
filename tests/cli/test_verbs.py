import json
import os
import pty
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tests.support.clusters import fake_in_ci
from tests.support.waiting import wait_until

ORDERS = "SELECT * FROM orders ORDER BY id"
COUNTS = ("table", "verdict", "compared", "missing", "extra", "different", "unsettled")


def test_a_check_prints_its_diagnosis_and_shows_values_only_when_asked(shop, target):
    target.run("DELETE FROM orders WHERE id = 3; INSERT INTO orders VALUES (99, '', 0)")
    target.run("UPDATE orders SET note = %s WHERE id = 7", ["[/red]\x1b[2Jchanged"])

    (table,) = shop.json("check", "shop.yaml", "--full", code=3)["tables"]
    masked = shop("check", "shop.yaml", "--sample", "500", "--seed", "0", code=3).stdout
    shown = shop("check", "shop.yaml", "--where", "id = 7", "--show-values", code=3).stdout

    assert [table[name] for name in COUNTS] == ["orders", "fail", 21, 1, 1, 1, 0]
    assert all(text in masked for text in ("key (3)", "key (99)", "key (7) in note", "note (1)"))
    assert "changed" not in masked
    assert r"note: source 'note 7', target '[/red]\x1b[2Jchanged'" in shown
    assert "key (3)" not in shown


def test_an_expectation_in_the_file_fails_a_check_of_equal_tables_and_is_in_the_report(shop):
    expectation = "{type: expect_column_values_to_be_between, column: price, min_value: 1.1, max_value: 18.1}"
    shop.declare(f"tables:\n- name: orders\n  check:\n    expectations: [{expectation}]")

    result = shop.json("check", "shop.yaml", "--report", "reports", code=3)

    (table,) = result["tables"]
    assert (table["different"], table["expectations"][0]["success"]) == (0, False)
    assert "2 of 20 sampled rows" in table["expectations"][0]["message"]
    assert "1 of 1 expectations failed" in Path(result["report"]).read_text()


def test_a_terminal_gets_a_progress_bar_on_stderr(shop):
    ours, theirs = pty.openpty()
    shop.env["TERM"] = "xterm"
    process = shop.start("check", "shop.yaml", "--full", "--max-rows-per-second", "15", "--json", stderr=theirs)
    os.close(theirs)
    drawn = b""
    with suppress(OSError):  # Linux ends a closed terminal with an error.
        while chunk := os.read(ours, 4096):
            drawn += chunk
    os.close(ours)

    assert '"verdict": "pass"' in process.communicate(timeout=180)[0]
    assert "━" in drawn.decode()


def test_a_check_that_runs_out_of_time_is_inconclusive_and_one_that_is_interrupted_ends(shop):
    slow = ("check", "shop.yaml", "--full", "--max-rows-per-second", "1")
    assert shop.json(*slow, "--timeout", "1", code=4)["verdict"] == "inconclusive"

    process = shop.start(*slow)
    assert "orders" in process.stderr.readline()
    process.terminate()
    assert "Interrupted" in shop.finish(process, code=1).stderr


@fake_in_ci
def test_a_misspelled_table_gets_its_line_and_the_nearest_table(shop, live_jobs):
    shop.declare("tables:\n- ordres")

    for verb in ("plan", "deploy", "check"):
        done = shop(verb, "shop.yaml", code=2)
        assert "shop.yaml:6" in done.stdout + done.stderr
        assert "Did you mean `orders`?" in done.stdout + done.stderr
    assert live_jobs() == []


def test_a_job_that_the_ledger_does_not_know_is_adopted_by_its_id(shop, source, target, live_jobs):
    target.run("DELETE FROM orders")
    stranger = shop.json("deploy", "shop.yaml")["job_id"]
    shop("wait", "shop.yaml")
    shop.connect(flinkcdc_ledger=json.dumps({"conn_type": "sqlite", "host": str(shop.folder / "new.db")}))
    # Only a job that starts afresh would write this row again.
    target.run("DELETE FROM orders WHERE id = 1")
    source.run("UPDATE orders SET note = 'streamed' WHERE id = 2")

    adopted = shop.json("adopt", "shop.yaml", "--job-id", stranger.upper())
    shop("wait", "shop.yaml")

    assert live_jobs() == [adopted["job_id"]] != [stranger]
    assert target.rows(ORDERS) == source.rows(ORDERS)[1:]


def aborted(shop):
    with closing(sqlite3.connect(shop.folder / "ledger.db")) as ledger:
        return ledger.execute("SELECT id FROM flinkcdc_operations WHERE abort_reason IS NOT NULL").fetchall()


@fake_in_ci
def test_a_pipelines_whole_life(shop, source, target, live_jobs):
    target.run("DROP TABLE orders")
    assert "CREATE TABLE" in shop("plan", "shop.yaml").stdout
    plan = shop.json("plan", "shop.yaml")
    shop("deploy", "shop.yaml", "--expect", "another", code=1)

    deployed = shop.json("deploy", "shop.yaml", "--expect", plan["hash"])
    source.run("UPDATE orders SET note = 'streamed' WHERE id = 1")
    assert shop.json("wait", "shop.yaml", "--table", "orders")["proved"]
    assert target.rows(ORDERS) == source.rows(ORDERS)
    status = shop.json("status", "shop.yaml")
    assert (status["version"], status["wanted"], status["job_state"]) == (1, "running", "RUNNING")
    assert live_jobs() == [deployed["job_id"]] == [status["job_id"]]
    assert not shop.json("reconcile", "shop.yaml")["changed"]
    assert shop.json("savepoint", "shop.yaml")["savepoint"]

    with closing(target.connect()) as holder:
        # The lock keeps this backfill at work for as long as the test needs it.
        holder.cursor().execute("BEGIN; SELECT id FROM orders WHERE id = 2 FOR UPDATE")
        held = shop.start("backfill", "shop.yaml")
        wait_until(lambda: live_jobs() not in ([], [deployed["job_id"]]), what="the batch job")
        assert "held by the backfill" in shop.json("stop", "shop.yaml", code=5)["error"]
        held.terminate()
        wait_until(lambda: aborted(shop), what="the abort")
    assert "Interrupted" in shop.finish(held, code=1).stderr
    status = shop.json("status", "shop.yaml")
    assert (status["job_state"], status["operation"], live_jobs()) == ("RUNNING", None, [status["job_id"]])

    target.run("UPDATE orders SET price = 0 WHERE id IN (2, 15)")
    assert f"{shop.name}: pass" in shop("backfill", "shop.yaml", "--table", "orders", "--where", "id <= 10").stdout
    assert target.rows("SELECT id FROM orders WHERE price = 0") == [(15,)]
    assert shop.json("check", "shop.yaml", "--repair")["tables"][0]["repaired"] == 1
    assert target.rows(ORDERS) == source.rows(ORDERS)

    shop("stop", "shop.yaml")
    source.run("INSERT INTO orders VALUES (21, 'while stopped', 1)")
    assert live_jobs() == []
    assert "stopped" in shop("check", "shop.yaml", code=4).stdout
    assert "stopped" in shop("wait", "shop.yaml", code=1).stderr
    assert "stopped on purpose" in shop.json("backfill", "shop.yaml")["check_skipped"]
    assert f"{shop.name}: stopped" in shop("status", "shop.yaml").stdout

    target.run("INSERT INTO orders VALUES (99, 'stray', 0)")
    shop("resync", "shop.yaml")
    assert target.rows(ORDERS) == source.rows(ORDERS)
    assert len(live_jobs()) == 1
    history = shop("history", "shop.yaml").stdout
    assert all(kind in history for kind in ("deploy", "savepoint", "backfill", "repair", "stop", "resync"))
