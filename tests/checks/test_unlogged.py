"""Changes that MySQL logs no rows for are named, where the differences fit them."""

import pytest

from airflow_provider_flinkcdc.engines.mysql.cascades import cascading_keys
from airflow_provider_flinkcdc.engines.registry import open_database
from tests.support.comparing import address, numbers


def causes(sides, **request):
    return " ".join(sides.check(**request).causes)


@pytest.mark.parametrize(
    ("reloaded", "cause"), [(0, "what a TRUNCATE"), (100, "what a TRUNCATE"), (480, "A TRUNCATE and a reload")]
)
def test_a_truncate_is_named_with_its_cure(sides, full, reloaded, cause):
    sides.fill(500)
    sides.source.run(f"TRUNCATE t; INSERT INTO t SELECT n, n FROM {numbers(sides.source, 500)} WHERE n <= {reloaded}")

    found = causes(sides, full=full)

    assert cause in found
    assert "flinkcdc resync" in found
    assert "Cascaded" not in found


@pytest.mark.parametrize(
    ("rule", "change", "cause"),
    [
        ("ON DELETE CASCADE", "DELETE FROM p WHERE id = 1", "Cascaded deletes: ON DELETE CASCADE"),
        ("ON DELETE SET NULL", "DELETE FROM p WHERE id = 1", "Cascaded changes: ON DELETE SET NULL sets `p`"),
        ("ON DELETE RESTRICT ON UPDATE CASCADE", "UPDATE p SET id = 99 WHERE id = 1", "ON UPDATE CASCADE sets `p`"),
        ("ON DELETE CASCADE ON UPDATE CASCADE", "UPDATE t SET v = 0", None),
        ("ON UPDATE CASCADE", "DELETE FROM t WHERE id = 1", None),
    ],
)
def test_a_cascade_is_named_only_if_it_could_have_made_the_difference(sides, rule, change, cause):
    sides.fill(10, table="p")
    sides.fill(100, "id INT PRIMARY KEY, p BIGINT, v INT", "n, 1 + n % 10, n")
    sides.source.run(f"ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES p (id) {rule}; {change}")

    found = causes(sides, full=True)

    assert "TRUNCATE" not in found
    assert ("resync" in found, "Cascaded" in found) == (bool(cause), bool(cause))
    assert (cause or "") in found


@pytest.mark.parametrize("session", ["sql_mode = ''", "sql_mode = 'ANSI_QUOTES'", "sql_quote_show_create = 0"])
def test_cascading_keys_are_read_however_the_server_quotes_them(source, session):
    source.run(
        "CREATE TABLE p (a INT, b INT, PRIMARY KEY (a, b)); CREATE TABLE t (`a, (1)` INT, b INT,"
        " CONSTRAINT plain FOREIGN KEY (b) REFERENCES p (a) ON DELETE RESTRICT,"
        " CONSTRAINT `a b` FOREIGN KEY (`a, (1)`, b) REFERENCES p (a, b) ON DELETE SET NULL ON UPDATE CASCADE)"
    )
    with open_database(address(source)) as database:
        database.configure(f"SET {session}")
        (key,) = cascading_keys(database, "t")

    assert (key.columns, key.rules) == (("a, (1)", "b"), ("ON DELETE SET NULL", "ON UPDATE CASCADE"))
