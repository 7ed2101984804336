"""A seeded random history of a source and its mirror: writes, events that the log does not spell out, kills."""

import random

import psycopg
import pymysql

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.requests import Reconcile
from tests.support.changing_columns import ChangingColumns, columns_of, plain_rows
from tests.support.mirror import cut_the_jobs_connections

KEYS = 12
CASCADES_INTO_A_DUPLICATE = 1761
CASCADES = "ON DELETE CASCADE ON UPDATE CASCADE"
# `regions` and `coupons` are not mirrored, and still cascade into tables that are.
SCHEMA = f"""
    CREATE TABLE regions (id INT PRIMARY KEY);
    CREATE TABLE coupons (code VARCHAR(9) PRIMARY KEY);
    CREATE TABLE customers (
        id INT PRIMARY KEY, region INT, name VARCHAR(20) UNIQUE, v INT, j JSON,
        FOREIGN KEY (region) REFERENCES regions (id) {CASCADES});
    CREATE TABLE orders (
        id INT PRIMARY KEY, customer INT, coupon VARCHAR(9), v INT,
        FOREIGN KEY (customer) REFERENCES customers (id) {CASCADES},
        FOREIGN KEY (coupon) REFERENCES coupons (code) ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE TABLE twins (id INT, v INT, FOREIGN KEY (id) REFERENCES customers (id) {CASCADES});
    CREATE TABLE odd (id INT PRIMARY KEY, v INT, FOREIGN KEY (id) REFERENCES regions (id) ON DELETE CASCADE);
    CREATE TABLE parts (id INT, n INT, v INT, PRIMARY KEY (id, n), FOREIGN KEY (id) REFERENCES orders (id) {CASCADES});
    CREATE TABLE tree (id INT PRIMARY KEY, above INT, v INT, FOREIGN KEY (above) REFERENCES tree (id) ON DELETE CASCADE)
"""
EVENTS = "(id INT PRIMARY KEY, v INT)"
PARTITIONS = "PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (6), PARTITION high VALUES LESS THAN MAXVALUE)"
TABLES = ("customers", "orders", "parts", "tree", "events", "twins", "odd")
MIRRORED = (*TABLES, "things")
ODD_ROWS = "MOD(v, 2) = 1"
DECLARED = [MirrorTable(name, row_filter=ODD_ROWS, soft_delete=True) if name == "odd" else name for name in MIRRORED]
# {a} and {b} are keys, {v} is a value that no other step has, and {table} is any mirrored table.
INSERTS = (
    "INSERT INTO regions VALUES ({a})",
    "INSERT INTO coupons VALUES ('c{a}')",
    """INSERT INTO customers (id, region, name, v, j) VALUES ({a}, {b}, 'n{v}', {v}, '{{"n": 100000}}')""",
    "INSERT INTO orders (id, customer, v) VALUES ({a}, {b}, {v})",
    "INSERT INTO parts (id, n, v) VALUES ({a}, {b}, {v})",
    "INSERT INTO tree (id, above, v) VALUES ({a}, (SELECT MAX(id) FROM (SELECT id FROM tree) t WHERE id < {b}), {v})",
    "INSERT INTO events (id, v) VALUES ({a}, {v})",
    "INSERT INTO twins (id, v) SELECT id, MOD({b}, 2) FROM customers WHERE id = {a}",
    "INSERT INTO odd (id, v) SELECT id, {v} FROM regions WHERE id = {a}",
)
CHANGES = (
    "UPDATE {table} SET v = {v} WHERE id BETWEEN {a} AND {b}",
    "UPDATE orders SET coupon = 'c{b}' WHERE id <= {a}",
    "UPDATE orders SET coupon = 'C{b}' WHERE id = {a}",
    "UPDATE orders SET customer = {b} WHERE id = {a}",
    "UPDATE {table} SET id = {b} WHERE id = {a}",
    "UPDATE regions SET id = {b} WHERE id = {a}",
    "UPDATE coupons SET code = 'c{b}' WHERE code = 'c{a}'",
    "DELETE FROM {table} WHERE id = {a}",
    "DELETE FROM regions WHERE id = {a}",
    "DELETE FROM coupons WHERE code = 'c{a}'",
    "BEGIN; DELETE FROM customers WHERE id = {a}; INSERT INTO orders (id, v) VALUES ({b}, {v}); COMMIT",
    "BEGIN; CREATE TEMPORARY TABLE was AS SELECT id, name FROM customers;"
    " UPDATE customers SET name = NULL WHERE id IN ({a}, {b});"
    " UPDATE customers SET name = (SELECT name FROM was WHERE was.id = {a} + {b} - customers.id)"
    " WHERE id IN ({a}, {b}); COMMIT",
    "ALTER TABLE {table} ADD COLUMN spare INT; UPDATE {table} SET v = {v}; ALTER TABLE {table} DROP COLUMN spare",
)
ODD = {
    "postgres": (
        "TRUNCATE events",
        "TRUNCATE orders CASCADE",
        "BEGIN; TRUNCATE tree; INSERT INTO tree VALUES (1); COMMIT",
    ),
    "mysql": (
        "TRUNCATE events",
        "TRUNCATE parts",
        "ALTER TABLE events TRUNCATE PARTITION low",
        f"ALTER TABLE events FORCE; CREATE TABLE aside {EVENTS}; INSERT INTO aside VALUES (0, {{v}});"
        " ALTER TABLE events EXCHANGE PARTITION low WITH TABLE aside; DROP TABLE aside",
        "CREATE TABLE aside LIKE events; INSERT INTO aside SELECT id, {v} FROM events WHERE id > {a};"
        " RENAME TABLE events TO gone, aside TO events; DROP TABLE gone",
        f"DROP TABLE events; CREATE TABLE events {EVENTS} {PARTITIONS}",
        "SET binlog_format = 'STATEMENT'; UPDATE {table} SET v = {v} WHERE id > {a}",
        "SET binlog_format = 'STATEMENT'; DELETE FROM {table} WHERE id = {a}",
        "SET binlog_format = 'STATEMENT'; DELETE FROM regions WHERE id = {a}",
        "SET binlog_row_value_options = 'PARTIAL_JSON'; UPDATE customers SET v = {v}, j = JSON_SET(j, '$.n', {v})",
        "SET binlog_row_image = 'MINIMAL'; UPDATE {table} SET v = {v} WHERE id > {a}",
        "SET binlog_row_image = 'MINIMAL'; UPDATE {table} SET id = {b} WHERE id = {a}",
        "SET binlog_row_image = 'MINIMAL'; INSERT IGNORE INTO events (id) VALUES ({a});"
        " DELETE FROM orders WHERE id = {a}",
        "SET binlog_transaction_compression = ON; UPDATE {table} SET v = {v}; DELETE FROM customers WHERE id = {a}",
        "XA START 'x{xa}'; DELETE FROM {table}; XA END 'x{xa}'; XA PREPARE 'x{xa}'; XA ROLLBACK 'x{xa}'",
        "XA START 'x{xa}'; DELETE FROM {table} WHERE id = {a}; XA END 'x{xa}'; XA PREPARE 'x{xa}'; XA COMMIT 'x{xa}'",
    ),
}


class History:
    def __init__(self, mirror, seed):
        self.mirror, self.steps = mirror, []
        self._chance, self._source = random.Random(seed), mirror.source
        self._columns = ChangingColumns(mirror.source.engine, self._chance)

    def begin(self):
        source = self._source
        source.run(f"{SCHEMA}; CREATE TABLE events {EVENTS} {PARTITIONS if source.engine == 'mysql' else ''}")
        source.run(ChangingColumns.TABLE)
        self.fill()
        self.mirror.deploy(DECLARED)
        self.mirror.target.run("ALTER TABLE customers ADD UNIQUE (name)")

    def fill(self):
        """Every key of every table, unless it is taken."""
        for statement in INSERTS:
            rows = "; ".join(self._spelled(statement, a=key) for key in range(1, KEYS + 1))
            if self._source.engine == "mysql":
                self._source.run(f"BEGIN; {rows.replace('INSERT', 'INSERT IGNORE')}; COMMIT")
            else:
                self._source.run(f"{rows};".replace(";", " ON CONFLICT DO NOTHING;"))
        self.steps.append("fill")

    def play(self, statement):
        """One that the source refuses is a step like any other."""
        self.steps.append(self._spelled(statement))
        try:
            self._source.run(self.steps[-1])
        except (pymysql.IntegrityError, psycopg.IntegrityError):
            pass
        except pymysql.OperationalError as error:
            if error.args[0] != CASCADES_INTO_A_DUPLICATE:
                raise

    def step(self, upsets=0.02):
        chance = self._chance
        draw = chance.random()
        if draw < upsets:
            upset = chance.choice([self._redeploy, self._cut_connections, self._cancel])
            self.steps.append(upset.__name__)
            upset()
        elif draw > 0.95:
            self.fill()
        elif draw > 0.65:
            self.play(self._columns.statement())
        else:
            self.play(chance.choice(chance.choices([INSERTS, CHANGES, ODD[self._source.engine]], [3, 5, 1])[0]))

    def assert_converged(self):
        self.mirror.wait()
        for table in MIRRORED:
            columns = columns_of(self._source, table)
            found = self._rows(self.mirror.target, table, columns, "_deleted_at IS NULL")
            wanted = self._rows(self._source, table, columns, ODD_ROWS)
            assert found == wanted, "\n".join([f"{table}: {sorted(found ^ wanted)}, after:", *self.steps[-60:]])
        assert len(self.mirror.live_jobs()) == 1

    def _rows(self, database, table, columns, odd_rows):
        if table == "twins":
            listed = ", ".join(columns)
            return plain_rows(
                database, f"(SELECT {listed}, COUNT(*) n FROM twins GROUP BY {listed}) t", [*columns, "n"]
            )
        return plain_rows(database, f"odd WHERE {odd_rows}" if table == "odd" else table, columns)

    def _spelled(self, statement, **given):
        chance, number = self._chance, self._chance.randrange(10**8)
        keys = {"a": chance.randint(1, KEYS), "b": chance.randint(1, KEYS)}
        # An XA transaction's name is the whole server's.
        return statement.format(**keys | given, v=number, xa=self._source.name, table=chance.choice(TABLES))

    def _redeploy(self):
        self.mirror.deploy(DECLARED, restart=True)

    def _cut_connections(self):
        # Its next step would otherwise meet a job that is about to fail.
        cut_the_jobs_connections(self.mirror.target)
        self.play("UPDATE events SET v = {v}; DELETE FROM events WHERE id = 0; INSERT INTO events VALUES (0, {v})")
        self.mirror.wait()

    def _cancel(self):
        self.mirror.cancel_jobs()
        for _ in range(10):
            self.step(upsets=0)
        self.mirror.run(Reconcile())
