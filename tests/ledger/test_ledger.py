"""The ledger, on each engine that can hold it."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from sqlalchemy import Engine, event, inspect, text

from airflow_provider_flinkcdc.ledger.journal import Journal, Suspects
from airflow_provider_flinkcdc.ledger.ledger import Lease, Ledger
from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import StopPhase
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import metadata
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM
from airflow_provider_flinkcdc.model.errors import LeaseLost, Refused, Unreachable
from airflow_provider_flinkcdc.model.verdicts import CheckResult, TableVerdict

STOP = Operation(kind="stop", caller="a test", request="digest", goal="Stopped 🛑", phase=StopPhase())


@pytest.fixture(params=["sqlite", "mysql", "postgres"])
def address(request, tmp_path, make_database):
    if request.param == "sqlite":
        return DatabaseAddress(conn_id="flinkcdc_ledger", engine="sqlite", host=str(tmp_path / "ledger.db"))
    database = make_database(request.param)
    login = {field: getattr(database, field) for field in ("engine", "host", "port", "user", "password")}
    return DatabaseAddress(conn_id="flinkcdc_ledger", database=database.name, **login)


@pytest.fixture
def new_store(address):
    with ExitStack() as stores:
        yield lambda: stores.enter_context(closing(Store(address)))


def enrolled(store, name="shop"):
    ledger = Ledger(store, name)
    ledger.enrol()
    return ledger


def test_processes_that_start_together_migrate_once_to_the_declared_tables(address, new_store):
    program = (
        "from airflow_provider_flinkcdc.ledger.ledger import Ledger, Store;"
        "from airflow_provider_flinkcdc.model.connections import DatabaseAddress;"
        "from airflow_provider_flinkcdc.model.tls import Tls;"
        "import alembic.command; print(flush=True); input();"
        f"Ledger(Store(DatabaseAddress(**{vars(address)})), 'shop').enrol()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda process: process.communicate("\n")[1], processes)) == ["", "", ""]

    with new_store().transaction() as connection:
        for table in metadata.tables.values():
            assert {column["name"] for column in inspect(connection).get_columns(table.name)} == set(table.c.keys())
        assert connection.scalar(text("SELECT COUNT(*) FROM flinkcdc_pipelines")) == 1


def test_a_ledger_from_a_newer_release_is_refused(new_store):
    with new_store().transaction() as connection:
        connection.execute(text("UPDATE flinkcdc_ledger_version SET version_num = '9999'"))

    with pytest.raises(Refused, match=r"format 9999.*Upgrade"):
        Ledger(new_store(), "shop").read()


def test_a_ledger_that_a_newer_release_migrates_at_the_same_moment_is_refused(new_store):
    newer, overtaken = new_store(), []
    with newer.transaction() as connection:
        connection.execute(text("DELETE FROM flinkcdc_ledger_version"))

    def let_the_newer_release_in(_connection, _cursor, statement, *_):
        if not overtaken and re.search("GET_LOCK|advisory_xact_lock|BEGIN IMMEDIATE", statement):
            overtaken.append(statement)
            with newer.transaction() as connection:
                connection.execute(text("INSERT INTO flinkcdc_ledger_version VALUES ('9999')"))

    event.listen(Engine, "before_cursor_execute", let_the_newer_release_in)
    try:
        with pytest.raises(Refused, match="format 9999"):
            Ledger(new_store(), "shop").read()
    finally:
        event.remove(Engine, "before_cursor_execute", let_the_newer_release_in)


def test_of_many_callers_one_opens_an_operation(new_store):
    ledgers = [enrolled(new_store()) for _ in range(6)]
    seen = ledgers[0].read()

    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(lambda ledger: ledger.open_operation(seen, PipelineState(), STOP), ledgers))

    (winner,) = filter(None, opened)
    assert (ledgers[0].read().open_operation.id, ledgers[0].operation(winner).operation) == (winner, STOP)


def test_a_holder_that_wakes_after_its_lease_was_taken_records_nothing(new_store):
    store = new_store()
    ledger = enrolled(store)
    operation = ledger.open_operation(ledger.read(), PipelineState(), STOP)
    stalled = Lease(store, "shop", operation)
    assert stalled.take()
    with ledger.lease(operation) as lease:
        assert lease is None

    with store.transaction() as connection:
        connection.execute(text("UPDATE flinkcdc_pipelines SET lease_until = lease_until - 30"))
    with ledger.lease(operation) as lease:
        lease.save(PipelineState(job_id="new"), STOP)
        with pytest.raises(LeaseLost):
            stalled.save(PipelineState(job_id="old"), STOP)

    assert ledger.read().state.job_id == "new"


def test_pipelines_have_their_own_records_and_server_ids(new_store):
    store = new_store()
    firsts = sorted(enrolled(store, name).read().first_server_id for name in ("shop", "SHOP", "other"))

    assert firsts[0] + MAX_PARALLELISM <= firsts[1] <= firsts[2] - MAX_PARALLELISM
    assert enrolled(store).read().first_server_id in firsts


def test_a_check_replaces_only_the_suspects_of_its_tables(new_store):
    def result(*tables):
        verdicts = [TableVerdict(table=table, verdict="fail", missing=1, summary="") for table in tables]
        return CheckResult(pipeline="shop", verdict="fail", mode="full", basis="", tables=verdicts)

    journal = Journal(new_store(), "shop")
    many = Suspects(key_columns=("a", "b"), keys=[(str(number), "é" * 50) for number in range(2000)], incomplete=True)
    journal.record_check(result("a", "b"), {"a": Suspects(key_columns=("id",), keys=[("1",)]), "b": many})
    journal.record_check(result("a"), {})

    assert journal.suspects() == {"b": many}
    assert [check.differences for check in journal.checks()] == [1, 2]


def test_a_ledger_that_cannot_be_opened_is_named(address):
    broken = (
        replace(address, host="/no/such/ledger.db")
        if address.engine == "sqlite"
        else replace(address, password="wr0ng")
    )

    with closing(Store(broken)) as store, pytest.raises(Unreachable, match="flinkcdc_ledger") as error:
        Ledger(store, "shop").read()

    assert "wr0ng" not in str(error.value)
