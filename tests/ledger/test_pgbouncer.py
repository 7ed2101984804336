"""The ledger behind a PgBouncer that hands each transaction another session."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_flinkcdc.model.requests import Backfill
from sandbox.pgbouncer import PgBouncer
from tests.support.mirror import create_items


@pytest.mark.slow
def test_a_pipelines_life_with_callers_side_by_side(mirror, source, make_database, run_dir, monkeypatch):
    ledger = make_database("postgres")
    create_items(source)
    with PgBouncer(run_dir / "pgbouncer", ledger) as bouncer:
        monkeypatch.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", bouncer.address.airflow_json)

        with ThreadPoolExecutor(3) as callers:
            assert {each.wanted for each in callers.map(lambda _: mirror.status(), range(3))} == {"stopped"}
            mirror.deploy()
            backfill = callers.submit(mirror.run, Backfill())
            while not backfill.done():
                mirror.history()
            backfill.result()

        assert mirror.check(full=True).verdict == "pass"
        assert [each.kind for each in mirror.history().operations] == ["backfill", "deploy"]
