"""Scripts and plans for an address that Python itself would refuse."""

from contextlib import closing
from dataclasses import replace

from airflow_provider_flinkcdc.engines.registry import connector_options, open_database, open_target, source_for
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.tls import Tls
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import stream_plan
from tests.support.flink_jobs import create_tables, mirror_of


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
    """Only its source is reached by `address`."""
    plain = replace(address, user=owner.user, password=owner.password, tls=Tls(), flink_host=None)
    with open_database(plain) as database, closing(open_target(plain)) as target:
        table = MirroredTable(source=database.describe("items"), target="copy", key=("id",), engine=address.engine)
        mirror = mirror_of([table], directory, source_identity=database.identity())
        create_tables(mirror, target)
        return stream_plan(mirror, address, target, 5400).but(start=source_for(plain).position(mirror, database))
