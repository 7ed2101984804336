"""RDS's log retention, on a MySQL that is given what RDS's documentation describes."""

import pytest

from airflow_provider_flinkcdc.engines.mysql import preflight, preflight_server
from airflow_provider_flinkcdc.engines.registry import open_database
from tests.support.comparing import address
from tests.support.stack import ScratchDatabase


@pytest.mark.parametrize(
    ("hours", "seconds", "warning"),
    [
        ("NULL", 300, "for only a few minutes"),
        ("'24'", 86_400, "for only 24 h"),
        ("'168'", 604_800, None),
        (None, None, "may not see"),
    ],
)
def test_the_retention_is_rdss_own(own_mysql, monkeypatch, hours, seconds, warning):
    server = ScratchDatabase(**vars(own_mysql.address), name="mysql")
    server.run("DROP PROCEDURE IF EXISTS rds_show_configuration")
    if hours:
        server.run(
            "CREATE PROCEDURE rds_show_configuration() SELECT 'source delay' AS name, '0' AS value, '' AS description"
            f" UNION SELECT 'binlog retention hours', {hours}, ''"
        )
    monkeypatch.setattr(preflight, "_RDS_FOLDER", server.rows("SELECT @@basedir")[0][0])

    with open_database(address(server)) as database:
        facts = preflight._server_facts(database)

    warnings = [problem.message for problem in preflight_server.source_problems(facts)]
    assert (facts.log_retention, [warning in each for each in warnings]) == (seconds, [True] * bool(warning))
