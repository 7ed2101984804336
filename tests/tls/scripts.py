"""Scripts for an address that Python itself would refuse."""

from dataclasses import replace

from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.jobs.connector_options import connector_options
from airflow_provider_flinkcdc.jobs.mirror_scripts import stream_script
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.tls import Tls
from tests.support.flink_jobs import mirror_of


def one_row_into(address):
    connector = "upsert-kafka" if address.engine == "kafka" else "jdbc"
    place = {"table-name": "items"}
    if address.engine == "kafka":
        place = {"topic": f"{address.database}.items", "key.format": "json", "value.format": "json"}
    options = {"connector": connector, **connector_options(("connector", connector), address), **place}
    table = create_table("items", {"id": "INT", "v": "INT"}, options, ["id"])
    return Script(
        config={"restart-strategy.type": "none"}, setup=(table,), inserts=("INSERT INTO items VALUES (9, 90)",)
    )


def stream_of(owner, address, directory):
    with open_database(replace(address, user=owner.user, password=owner.password, tls=Tls())) as database:
        table = MirroredTable(source=database.describe("items"), target="copy", key=("id",))
    return stream_script(mirror_of([table], directory, heartbeat=False), address, address, 5400)
