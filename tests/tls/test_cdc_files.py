"""Flink CDC's own pipeline files."""

import pytest

from airflow_provider_flinkcdc import CdcYamlPipeline
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.custom import Custom
from airflow_provider_flinkcdc.model.errors import DeclarationError, OperationFailed
from airflow_provider_flinkcdc.pipelines.custom.cdc_yaml import CdcYamlLauncher
from airflow_provider_flinkcdc.pipelines.custom.reading import read_files
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from sandbox.examples import cluster_json
from sandbox.flink import Flink
from sandbox.java import java_home
from tests.support.examples import wired_examples
from tests.support.waiting import wait_until


def test_a_type_that_is_handed_only_a_login_refuses_a_connection_that_asks_for_tls(connect, tmp_path):
    (tmp_path / "a.yaml").write_text("source: {type: values}\nsink: {type: doris, airflow.conn-id: c}")
    job = read_files(CdcYamlPipeline(name="a", flink_conn_id="f", definition=str(tmp_path / "a.yaml"))).job
    program = Custom(name="a", flink_conn_id="f", job=job, checkpoint_dir="/c", savepoint_dir="/s")
    launcher = CdcYamlLauncher(
        program, open_runtime(ClusterAddress(conn_id="f", rest_url="")), AirflowConnections(), 1, job
    )
    connect("c", "mysql", {"ssl_mode": "REQUIRED"})

    with pytest.raises(DeclarationError, match=r"doris .* cannot honour `ssl_mode` of connection c"):
        launcher.flows()


@pytest.mark.slow
def test_the_client_and_the_job_verify_the_source(secured, target, connect, ca, stranger, tmp_path):
    shop, login = secured("mysql")
    with (
        Flink(tmp_path / "flink", few_rows=True, without_jars=["flink-sql-connector-mysql-cdc"]) as flink,
        wired_examples(shop, target, flink.address, tmp_path) as examples,
    ):
        examples.patch.setenv("JAVA_HOME", str(java_home()))
        examples.connect(flink=cluster_json(flink.address, ["cdc-yaml"]))
        examples.edit("cdc/products.yaml", r"\.*.products", f"{shop.name}.products")
        examples.edit("cdc/products.yaml", "mysql_shop", "secure")
        pipeline = examples["cdc_pipeline"]

        connect("secure", login, {"ssl_ca": str(stranger.certificate)})
        with pytest.raises(OperationFailed, match="does not trust the authority"):
            pipeline.deploy()
        connect("secure", login, {"ssl_ca": ca})
        pipeline.deploy(checkpoint_interval=1)
        shop.run("INSERT INTO products VALUES (4, 'rug')")

        wait_until(lambda: ", rug], op=INSERT" in flink.task_manager.log.read_text(), what="a change")
