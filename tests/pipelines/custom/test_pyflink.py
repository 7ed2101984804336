import json

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError
from sandbox.examples import cluster_json
from sandbox.java import java_home
from sandbox.system_jars import pyflink_python
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_without_a_gateway_a_python_function_runs_under_our_job_id_and_is_redeployed_from_a_savepoint(
    examples, cluster
):
    def labels():
        return dict(examples.warehouse.rows("SELECT id, label FROM labels"))

    connection = json.loads(cluster_json(cluster, ["pyflink"]))
    del connection["extra"]["gateway_url"]
    examples.connect(flink=json.dumps(connection))
    examples.patch.setenv("JAVA_HOME", str(java_home()))
    examples.patch.setenv("FLINKCDC_VAR_PYTHON", str(pyflink_python()))
    pipeline = examples["python_labels"]
    assert [pipeline.deploy(checkpoint_interval=1).job_id] == pipeline.live_jobs()
    examples.shop.run("INSERT INTO products VALUES (4, 'rug')")
    wait_until(lambda: labels().get(4) == "RUG!", timeout=120, what="the function's results")

    examples.edit("python/labels.py", "}!", "}?")
    savepoint = pipeline.deploy().savepoint
    examples.shop.run("INSERT INTO products VALUES (5, 'vase')")
    wait_until(lambda: labels().get(5) == "VASE?", timeout=120, what="the new function's results")
    assert (labels()[1], pipeline.restored_from()) == ("KETTLE!", savepoint)

    examples.edit("sql/python_labels.sql", "shout(name)", "shout(nome)")
    with pytest.raises(DeclarationError, match=r"python_labels.sql:11: .*'nome' not found"):
        pipeline.plan()
