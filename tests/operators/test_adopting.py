"""A job is taken over from the control DAG's form."""

import pytest

from airflow_provider_flinkcdc import pipeline_dags
from tests.support.mirror import create_items

pytestmark = pytest.mark.slow


def test_the_job_of_a_lost_ledger_goes_on_from_its_state(mirror, source, target, run_dag, tmp_path):
    create_items(source)
    found = mirror.deploy().job_id
    mirror.wait()
    # A job that began anew would copy it again.
    target.run("UPDATE items SET label = 'kept' WHERE id = 200")
    for file in tmp_path.glob("ledger.db*"):
        file.unlink()
    source.run("DELETE FROM items WHERE id < 100")

    run = run_dag(pipeline_dags(mirror.declare())["control"], {"action": "adopt"})

    assert run.tasks == {"control": "success", "caught_up": "success"}
    assert mirror.live_jobs() == [run.xcoms["control", "return_value"]["job_id"]] != [found]
    assert target.rows("SELECT label FROM items WHERE id = 200") == [("kept",)]
    source.run("UPDATE items SET amount = 0 WHERE id = 200")
    mirror.assert_converged()
