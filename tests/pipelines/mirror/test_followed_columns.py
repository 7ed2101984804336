"""The job follows changes of columns in the log's order, and the ledger follows the job."""

import subprocess
from contextlib import closing
from threading import Timer

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Rollback
from tests.support.changing_columns import columns_of, plain_rows
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items, pairs, wired_mirror, writing
from tests.support.stack import own_user
from tests.support.waiting import wait_until

slow = pytest.mark.slow


def create(source, columns):
    source.run(f"CREATE TABLE t (id INT PRIMARY KEY, {columns})")


def assert_equal(mirror, but=0):
    mirror.wait()
    columns = columns_of(mirror.source, "t")
    found, wanted = (plain_rows(side, f"t WHERE id <> {but}", columns) for side in (mirror.target, mirror.source))
    assert found == wanted


@pairs("mysql to mysql", "postgres to postgres")
def test_ordinary_changes_need_no_restart_and_no_copy_and_every_verb_uses_the_new_columns(pair):
    source, target, is_mysql = pair.source, pair.target, pair.source.engine == "mysql"
    retype = "MODIFY {} {}" if is_mysql else "ALTER {} TYPE {}"
    source.run("DO 0" if is_mysql else "CREATE TYPE size AS ENUM ('s')")
    size = "ENUM('s')" if is_mysql else "size"
    create(source, f"v DECIMAL(8,2), gone INT NOT NULL, label VARCHAR(3), size {size}")
    source.run("INSERT INTO t VALUES (1, 1.25, 1, 'a', 's'), (2, 2.5, 2, 'b', 's'), (9, 9, 9, 'z', 's')")
    job_id = pair.deploy(["t"]).job_id
    pair.wait()
    # Only a copy would undo this.
    target.run("UPDATE t SET label = 'own' WHERE id = 9")

    for change, write in (
        ("ADD c VARCHAR(9)", "c = 'new'"),
        ("RENAME COLUMN v TO v2", "v2 = 3.75"),
        (retype.format("label", "VARCHAR(40)"), "label = 'a far longer one'"),
        ("RENAME COLUMN id TO k; ALTER TABLE t RENAME COLUMN k TO id", "id = 3"),
        ("DROP COLUMN gone", "c = 'newer'; INSERT INTO t (id) VALUES (4)"),
        *[(retype.format("v2", "DECIMAL(14,4)"), "v2 = 1.2345"), ("MODIFY size ENUM('s', 'xl')", "size = 'xl'")]
        * is_mysql,
    ):
        write, _, more = write.partition(";")
        source.run(f"ALTER TABLE t {change}; UPDATE t SET {write} WHERE id = 2; {more}")
        assert_equal(pair, but=9)
    assert target.rows("SELECT gone, label FROM t WHERE id IN (1, 9) ORDER BY id") == [(1, "a"), (9, "own")]
    assert "v" not in columns_of(target, "t")

    source.run("ALTER TABLE t ADD colour VARCHAR(9) DEFAULT 'red'")
    assert_equal(pair)
    if not is_mysql:
        source.run("ALTER TYPE size ADD VALUE 'xl'")
        source.run("UPDATE t SET size = 'xl'; ALTER TABLE t ALTER v2 TYPE DECIMAL(14,4); UPDATE t SET v2 = 1.2345")
        assert_equal(pair)
        # This changes every value, and neither the type nor the log shows it.
        source.run("ALTER TABLE t ALTER v2 TYPE DECIMAL(14,4) USING v2 * 2")
        assert_equal(pair)
    assert (pair.live_jobs(), pair.cluster.failures(job_id), pair.status().drift) == ([job_id], [], ())

    changes = [change for revision in pair.history().revisions for change in revision.changes]
    assert {"The source renamed t.v to v2.", "The source added t.colour, which is copied."} <= {*changes}
    assert pair.plan(["t"]).action == "nothing"
    target.run("UPDATE t SET colour = 'blue', v2 = 0")
    assert pair.check(pair.declare(["t"]), full=True).verdict == "fail"
    pair.run(Backfill())
    assert_equal(pair)


@pytest.mark.parametrize("pair", ["mysql to postgres", pytest.param("postgres to mysql", marks=slow)], indirect=True)
@pytest.mark.parametrize("policy", [None, pytest.param("add", marks=slow)])
def test_what_is_hidden_stays_so_under_a_new_name(pair, policy, monkeypatch):
    def assert_hidden():
        pair.wait()
        assert "secret" not in str(target.rows("SELECT * FROM t"))

    source, target = pair.source, pair.target
    monkeypatch.setenv("AIRFLOW_CONN_KEY", '{"conn_type": "generic", "password": "a long key, and a random one too"}')
    create(source, "email VARCHAR(40), card VARCHAR(40), note VARCHAR(40), plain VARCHAR(40)")
    source.run("INSERT INTO t VALUES (1, 'secret 1', 'secret 2', 'secret 3', 'open')")
    tables = [MirrorTable("t", hash_columns=["email"], mask_columns={"card": "***"}, exclude_columns=["note"])]
    settings = {"hash_key_conn_id": "key", "on_new_column": policy}
    pair.deploy(tables, **settings)
    pair.deploy(tables, max_lag=7, parallelism=2, **settings)

    for old, new in (("email", "mail"), ("card", "pan"), ("note", "remark"), ("plain", "shown")):
        source.run(f"ALTER TABLE t RENAME COLUMN {old} TO {new}")
    source.run("INSERT INTO t VALUES (2, 'secret 4', 'secret 5', 'secret 6', 'open')")
    assert_hidden()
    assert target.rows("SELECT LENGTH(mail), pan, shown FROM t") == [(64, "***", "open")] * 2
    assert pair.check(pair.declare(tables, **settings), full=True).verdict == "pass"
    pair.deploy(tables, restart=True, max_lag=7, parallelism=2, **settings)
    pair.run(Rollback())
    source.run("UPDATE t SET mail = 'secret 7', remark = 'secret 8', shown = 'still open'")
    assert_hidden()
    assert target.rows("SELECT LENGTH(mail), shown FROM t") == [(64, "still open")] * 2

    source.run("ALTER TABLE t ADD fresh INT DEFAULT 5")
    # Neither an earlier name, nor what comes as a hidden column goes.
    source.run("ALTER TABLE t ADD email VARCHAR(40) DEFAULT 'secret 9'")
    assert_hidden()
    source.run("ALTER TABLE t DROP COLUMN mail, ADD contact VARCHAR(40) DEFAULT 'secret 10'")
    assert_hidden()
    pair.run(Reconcile())
    assert_hidden()
    assert ("fresh" in columns_of(target, "t")) == (policy == "add")
    assert {drift.column for drift in pair.status().drift} - {"fresh"} == {"email", "contact"}
    source.run("ALTER TABLE t DROP COLUMN pan")
    pair.wait()
    with pytest.raises(DeclarationError, match="has no column `card`"):
        pair.deploy(tables, **settings)


@slow
def test_changes_that_were_made_while_the_stream_was_stopped_are_followed_in_their_order(mirror, source, target):
    create(source, "a INT, b INT, v DECIMAL(8,4)")
    source.run("INSERT INTO t VALUES (1, 10, 20, 1.2345)")
    mirror.deploy(["t"])
    mirror.wait()
    mirror.cancel_jobs()

    source.run(
        "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a; INSERT INTO t VALUES (2, 11, 21, 2.3456);"
        "ALTER TABLE t MODIFY v DECIMAL(8,1); ALTER TABLE t MODIFY v DECIMAL(10,6);"
        "ALTER TABLE t ADD c INT DEFAULT 7; ALTER TABLE t ALTER c DROP DEFAULT; ALTER TABLE t CHANGE c d BIGINT"
    )
    mirror.run(Reconcile())

    assert_equal(mirror)


@slow
def test_a_table_that_the_target_may_not_alter_is_held_until_it_may(source, target, flink_cluster, tmp_path):
    create(source, "v INT")
    create_items(source)
    with own_user(target) as limited, wired_mirror(source, limited, flink_cluster, tmp_path) as mirror:
        target.run(f"REVOKE ALTER ON *.* FROM {limited.user}")
        mirror.deploy(["t", "items"])
        mirror.wait()

        source.run("ALTER TABLE t ADD c INT; INSERT INTO t VALUES (1, 2, 3); UPDATE items SET amount = 5")
        mirror.wait(tables=["items"])
        mirror.assert_equal("items")
        with pytest.raises(NotCaughtUp, match=r"`t`: The target cannot be altered.*ALTER command denied"):
            mirror.wait()

        target.run(f"GRANT ALTER ON *.* TO {limited.user}")
        wait_until(lambda: not mirror.status().held_rows, what="the job to try again")
        assert_equal(mirror)


def test_the_watch_takes_in_a_new_table_and_never_a_shadow(mirror, source, target):
    create_items(source)
    mirror.deploy(["*"])
    source.run("CREATE TABLE _items_new LIKE items; CREATE TABLE _items_gho LIKE items")
    mirror.wait()

    create_items(source, "notes")
    with pytest.raises(NotCaughtUp, match="`notes` is new"):
        mirror.wait()
    mirror.run(Reconcile())

    mirror.assert_converged("items", "notes")
    assert {name for (name,) in target.rows("SHOW TABLES")} == {"items", "notes", "flinkcdc_position"}
    assert mirror.plan(["*"]).action == "nothing"


@slow
def test_a_swap_by_pt_online_schema_change_is_followed_under_writes(mirror, source, target):
    create_items(source, rows=20_000)
    job_id = mirror.deploy(["*"]).job_id
    place = f"h={source.host},P={source.port},u={source.user},p={source.password},D={source.name},t=items"
    change = "ADD colour VARCHAR(9) DEFAULT 'red', MODIFY amount BIGINT NOT NULL DEFAULT 0"
    options = ["--execute", "--no-version-check", "--recursion-method", "none", "--no-check-replication-filters"]
    mirror.wait()

    with writing(source):
        subprocess.run(["pt-online-schema-change", "--alter", change, *options, place], check=True, timeout=200)

    mirror.assert_converged()
    assert {name for (name,) in target.rows("SHOW TABLES")} == {"items", "flinkcdc_position"}
    assert (mirror.live_jobs(), mirror.cluster.failures(job_id), mirror.status().drift) == ([job_id], [], ())


@fake_in_ci
def test_the_watch_does_not_copy_a_backup_of_a_table_that_hides_a_column(mirror, source, target):
    create_items(source)
    mirror.deploy([MirrorTable("items", exclude_columns=["label"]), "*"])
    source.run("CREATE TABLE items_bak LIKE items; INSERT INTO items_bak SELECT * FROM items")

    mirror.run(Reconcile())

    assert ("items_bak",) not in target.rows("SHOW TABLES")
    with pytest.raises(NotCaughtUp, match="column `label`, which another table hides"):
        mirror.wait()


@slow
def test_names_that_are_used_again_reveal_nothing(mirror, source, target):
    def assert_hidden():
        source.run("UPDATE t SET v = v + 1")
        mirror.wait()
        assert "secret" not in str(target.rows("SELECT * FROM t"))

    create(source, "v INT, plain VARCHAR(9), note VARCHAR(9)")
    source.run("INSERT INTO t VALUES (1, 1, 'open', 'secret')")
    tables = [MirrorTable("t", exclude_columns=["note"])]
    mirror.deploy(tables, on_new_column="add")
    mirror.deploy(tables, on_new_column="add", parallelism=2)
    source.run("ALTER TABLE t DROP plain; ALTER TABLE t RENAME COLUMN note TO plain")
    assert_hidden()
    mirror.run(Rollback())
    assert_hidden()

    source.run("ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'secret'")
    assert_hidden()
    source.run("ALTER TABLE t RENAME COLUMN note TO remark")
    assert_hidden()
    mirror.deploy(tables, on_new_column="add")
    assert_hidden()


WHILE_BEHIND = {
    "mysql": {
        "swapped names": "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a",
        "narrowed and restored": "ALTER TABLE t MODIFY v DECIMAL(8,1); ALTER TABLE t MODIFY v DECIMAL(8,4)",
        "a name used again": "DELETE FROM t; TRUNCATE t; INSERT INTO t VALUES (1, 5, 6, 7);"
        " ALTER TABLE t RENAME COLUMN a TO old; ALTER TABLE t ADD a INT",
        "a swap, and then other columns": "CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t;"
        " RENAME TABLE t TO gone, u TO t; UPDATE t SET b = 77; ALTER TABLE t DROP a, ADD z INT",
        "another database": "DROP DATABASE {0}; CREATE DATABASE {0};"
        " CREATE TABLE {0}.t (id INT PRIMARY KEY, a INT, b INT, v DECIMAL(8,4)); INSERT INTO {0}.t (id) VALUES (5)",
    },
    "postgres": {
        "converted": "ALTER TABLE t ADD c INT; UPDATE t SET a = 10; ALTER TABLE t ALTER a TYPE BIGINT USING a * 100",
        "up, down, up": "ALTER TABLE t ADD d INT; UPDATE t SET d = 1; ALTER TABLE t DROP d; ALTER TABLE t ADD d INT",
    },
}


@slow
@pytest.mark.parametrize("pair", ["mysql to mysql", "postgres to postgres"], indirect=True)
def test_the_source_may_be_several_changes_ahead_of_the_log(pair):
    create(pair.source, "a INT, b INT, v DECIMAL(8,4)")
    pair.source.run("INSERT INTO t VALUES (1, 10, 20, 1.2345), (2, 11, 21, 2.3456)")
    pair.deploy(["t"])
    pair.wait()

    for statements in WHILE_BEHIND[pair.source.engine].values():
        pair.cancel_jobs()
        pair.source.run(statements.format(pair.source.name))
        pair.run(Reconcile())
        assert_equal(pair)


@slow
def test_a_copy_does_not_read_a_hidden_column_that_has_taken_anothers_name(mirror, source, target):
    create(source, "note VARCHAR(9), ssn VARCHAR(9)")
    mirror.deploy([MirrorTable("t", exclude_columns=["ssn"])])
    mirror.wait()
    mirror.cancel_jobs()
    source.run("TRUNCATE t; INSERT INTO t VALUES (1, 'open', 'secret')")
    create_items(source, rows=100_000)
    source.run("ALTER TABLE t DROP note, RENAME COLUMN ssn TO note")

    mirror.run(Reconcile())
    mirror.wait()

    assert (
        [row for row in target.rows("SELECT * FROM t") if "secret" not in row] == target.rows("SELECT * FROM t") != []
    )


@slow
def test_a_row_that_one_cascade_changes_and_another_deletes_takes_its_children_along(mirror, source):
    source.run(
        "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE c (id INT PRIMARY KEY, a INT, b INT,"
        " FOREIGN KEY (a) REFERENCES a (id) ON DELETE SET NULL, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);"
        "CREATE TABLE g (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);"
        "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1, 1, 1);"
        "INSERT INTO g VALUES (1, 1)"
    )
    mirror.deploy(["c", "g"])
    mirror.assert_converged("c", "g")

    source.run("BEGIN; DELETE FROM a; DELETE FROM b; COMMIT")

    mirror.assert_converged("c", "g")


@slow
@pytest.mark.parametrize("pair", ["mysql to mysql", "postgres to postgres"], indirect=True)
def test_a_new_column_takes_the_name_of_one_that_is_renamed_with_it(pair):
    create(pair.source, "b INT")
    pair.source.run("INSERT INTO t VALUES (1, 1)")
    pair.deploy(["t"])
    pair.wait()

    joint = "," if pair.source.engine == "mysql" else "; ALTER TABLE t"
    pair.source.run(f"ALTER TABLE t RENAME COLUMN b TO d{joint} ADD b TEXT; INSERT INTO t VALUES (2, 2, 'new')")

    assert_equal(pair)


@slow
def test_a_deploy_straight_after_a_migration_lets_the_job_follow_it(mirror, source, target):
    create(source, "a INT")
    source.run("INSERT INTO t VALUES (1, 1)")
    mirror.deploy(["t"])
    mirror.wait()

    with closing(target.connect()) as reader:
        reader.cursor().execute("BEGIN")
        reader.cursor().execute("SELECT * FROM t")
        source.run("ALTER TABLE t DROP a; ALTER TABLE t ADD a DATE DEFAULT '2024-02-29'")
        (release := Timer(4, reader.commit)).start()
        mirror.deploy(["t"], restart=True)
        release.join()

    assert_equal(mirror)
