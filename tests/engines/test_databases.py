import socket
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from tests.support.comparing import address


@pytest.fixture(params=["mysql", "postgres"])
def scratch(request, make_database):
    return make_database(request.param)


def test_a_table_is_described_with_its_keys(scratch):
    scratch.run("CREATE TABLE t (a INT, b VARCHAR(7), c DECIMAL(9,2) DEFAULT 1, PRIMARY KEY (b, a), UNIQUE (c))")
    with open_database(address(scratch)) as database:
        table = database.describe("t")
        assert (database.table_names(), database.describe("no'ne")) == (["t"], None)
        assert scratch.name in database.identity()
        assert database.has_applied(database.log_position()) is None
    assert (table.primary_key, table.unique_keys) == (("b", "a"), (("c",),))
    _, b, c = table.columns
    assert (b.length, b.nullable, c.precision, c.scale, c.nullable, c.has_default) == (7, False, 9, 2, True, True)


def test_settings_outlive_a_failed_statement(scratch):
    scratch.run("CREATE TABLE t (a INT)")
    with open_database(address(scratch)) as database:
        database.configure(*database.dialect.read_only_session)
        for _ in range(2):
            with pytest.raises(Rejected, match=r"(?i)read.only"):
                database.execute("INSERT INTO t VALUES (1)")


def test_a_refused_login_and_a_closed_port_are_told_apart(scratch):
    with pytest.raises(Rejected, match="connection scratch") as refusal:
        open_database(replace(address(scratch), password="wr'ong;--")).table_names()
    assert "ong;--" not in str(refusal.value)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match="connection scratch"):
            open_database(replace(address(scratch), port=unlistening.getsockname()[1])).table_names()
