"""Runs declarations of any kind on the real servers, wired up through AIRFLOW_CONN_* variables."""

import json
import random
import shutil
import uuid
from contextlib import closing, contextmanager

import pytest

from airflow_provider_flinkcdc import MirrorPipeline, load_pipelines
from airflow_provider_flinkcdc.model.requests import Check, Deploy
from sandbox.examples import FOLDER, SHOP, WAREHOUSE, cluster_json
from tests.support.background import in_background
from tests.support.mirror import MirrorUnderTest


class Example(MirrorUnderTest):
    def __init__(self, examples, read):
        super().__init__(examples.shop, examples.warehouse)
        self._read = read
        self.settings = {}

    def declare(self, tables=None, **settings):
        return self._read().but(name=self.name, **self.settings | settings)

    def deploy(self, *, restart=False, **settings):
        return self.run(Deploy(pipeline=self.declare(**settings), restart=restart))

    def verdicts(self, **options):
        """Each table's missing, extra and different rows."""
        with self.control() as control:
            result = control.check(self.declare(), Check(**{"full": True} | options))
        assert result.verdict != "inconclusive", result
        assert all(table.compared or table.source_rows == 0 for table in result.tables), result
        return {table.table: (table.missing, table.extra, table.different) for table in result.tables}

    def restored_from(self):
        (job,) = self.live_jobs()
        return self.cluster.checkpoints(job).restored_from


class Examples:
    def __init__(self, shop, warehouse, directory, patch):
        self.shop, self.warehouse, self.patch = shop, warehouse, patch
        self.folder, self.ledger = directory / "examples", directory / "ledger.db"
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.opened = []
        shutil.copytree(FOLDER, self.folder)

    def __getitem__(self, name):
        return self._open(lambda: load_pipelines(self.folder / f"{name}.yaml")[0])

    def mirror(self, source, target, tables):
        connections = {"flink_conn_id": "flink", "source_conn_id": source, "target_conn_id": target}
        return self._open(lambda: MirrorPipeline(name="mirror", tables=tables, **connections))

    def script(self, text, **settings):
        """A SQL pipeline, whose script is `own.sql`."""
        (self.folder / "own.sql").write_bytes(text.encode())
        declaration = {"name": "own", "kind": "sql", "flink_conn_id": "flink", "script": "own.sql", **settings}
        (self.folder / "own.yaml").write_text(json.dumps(declaration))
        return self["own"]

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def connect(self, **connections):
        for name, value in connections.items():
            self.patch.setenv(f"AIRFLOW_CONN_{name.upper()}", value)

    def _open(self, read):
        self.opened.append(Example(self, read))
        return self.opened[-1]


@contextmanager
def wired_examples(shop, warehouse, cluster, directory, flink=None):
    shop.run(SHOP)
    warehouse.run(WAREHOUSE)
    with pytest.MonkeyPatch.context() as patch:
        examples = Examples(shop, warehouse, directory, patch)
        examples.connect(
            flinkcdc_ledger=json.dumps({"conn_type": "sqlite", "host": str(examples.ledger)}),
            flink=flink or cluster_json(cluster, ()),
            mysql_shop=shop.airflow_json,
            mysql_warehouse=warehouse.airflow_json,
        )
        try:
            yield examples
        finally:
            for example in examples.opened:
                with closing(example.cluster):
                    example.cancel_jobs()


def trading(database):
    """Writes to the shop's orders, products, shipments and stock until the block ends, on MySQL or PostgreSQL."""

    def write(done):
        chance = random.Random()
        with closing(database.connect()) as connection, connection.cursor() as cursor:
            while not done.wait(0.05):
                order, product = chance.randint(4, 40), chance.randint(1, 3)
                price = chance.randint(1, 9999) / 100
                cursor.execute(f"DELETE FROM orders WHERE id = {order}")
                cursor.execute(f"DELETE FROM shipments WHERE id = {order}")
                for statement in chance.sample(
                    [
                        f"INSERT INTO orders VALUES ({order}, {product}, {price}, '2026-02-01')",
                        f"INSERT INTO shipments VALUES ({order}, {order}, 'town {price}')",
                        f"UPDATE orders SET price = price + 1, product_id = {product} WHERE id = {order - 1}",
                        f"UPDATE products SET name = 'product {price}' WHERE id = {product}",
                        f"UPDATE stock SET quantity = quantity + 1 WHERE product_id = {product}",
                    ],
                    4,
                ):
                    cursor.execute(statement)

    return in_background(write)


def same_rows(one, other, query, other_query=None):
    ours, theirs = sorted(one.rows(query)), sorted(other.rows(other_query or query))
    assert ours
    assert theirs == ours


@pytest.fixture
def examples(source, target, cluster, make_database, tmp_path):
    """Asks for `make_database` so that its jobs end before those databases are dropped."""
    with wired_examples(source, target, cluster, tmp_path) as wired:
        yield wired
