"""A source that is written at every tick, and its target. Both can be put back as they were in a few milliseconds."""

from tests.fake_flink.mirror_job import Change
from tests.fake_flink.mirror_tasks import MirrorTasks
from tests.fake_flink.writing import literal, transaction

TABLES = ("items", "orders")
COLD_ROWS = 12
"""Rows that the writes never touch, so that no later change hides damage to them."""
DAMAGED_KEYS = (-1, 2, COLD_ROWS)


class Side:
    def __init__(self, database):
        self.connection = database.connect()
        self.schema = {}

    def run(self, *statements):
        with transaction(self.connection) as cursor:
            cursor.execute(";".join(statements or ["DO 0"]))
            while cursor.nextset():
                pass

    def rows(self, sql):
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def read_schema(self):
        tables = [name for (name,) in self.rows("SHOW TABLES")]
        self.schema = {name: self.rows(f"SHOW CREATE TABLE `{name}`")[0][1] for name in tables}

    def save(self):
        return {name: (ddl, self.rows(f"SELECT * FROM `{name}`")) for name, ddl in self.schema.items()}

    def restore(self, saved):
        wanted = {name: ddl for name, (ddl, _) in saved.items()}
        statements = [f"DROP TABLE `{name}`" for name, ddl in self.schema.items() if wanted.get(name) != ddl]
        for name, (ddl, rows) in saved.items():
            statements.append(f"DELETE FROM `{name}`" if self.schema.get(name) == ddl else ddl)
            if rows:
                values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
                statements.append(f"INSERT INTO `{name}` VALUES {values}")
        self.run(*statements)
        self.schema = wanted


class Shop:
    source_side, tasks_class = Side, MirrorTasks

    def __init__(self, source, target):
        self.source, self.target = self.source_side(source), Side(target)
        self.tasks = self.tasks_class(self.source.connection, self.target.connection)
        self.newest = COLD_ROWS
        self.has_colour = False
        for table in TABLES:
            rows = ", ".join(f"({key}, 'cold')" for key in range(1, COLD_ROWS + 1))
            self.source.run(
                f"CREATE TABLE {table} (id INT PRIMARY KEY, label VARCHAR(20))", f"INSERT INTO {table} VALUES {rows}"
            )
        self.source.read_schema()

    def write(self):
        """Each row is inserted, then updated, and every other one deleted. So a missed change shows for good."""
        self.newest += 1
        statements, changes = [], []
        for table in TABLES:
            for key, label in ((self.newest, "new"), (self.newest - 1, "updated"), (self.newest - 3, None)):
                if key > COLD_ROWS and (label or key % 2):
                    statements.append(
                        self._upsert(table, key, label) if label else f"DELETE FROM {table} WHERE id = {key}"
                    )
                    changes.append(self._change(table, key, label))
        self.source.run(*statements)
        self.tasks.record(changes)

    def delete(self, table, key):
        self.source.run(f"DELETE FROM {table} WHERE id = {key}")
        self.tasks.record([self._change(table, key, None)])

    def add_colour(self):
        """No row is logged for the default that old rows get."""
        self.source.run("ALTER TABLE items ADD COLUMN colour VARCHAR(20) DEFAULT 'red'")
        self.source.read_schema()
        self.has_colour = True

    def damage(self):
        stale, wrong, missing = DAMAGED_KEYS
        self.target.run(
            f"REPLACE INTO items (id, label) VALUES ({stale}, 'stale'), ({wrong}, 'wrong')",
            f"DELETE FROM items WHERE id = {missing}",
        )

    def notice(self, sql):
        """Keeps up with a statement that the provider has run in MySQL."""
        if sql.startswith(("CREATE", "ALTER", "DROP")):
            self.source.read_schema()
            self.target.read_schema()

    def held(self):
        """The slots and publications that the source has."""
        return ()

    def log_mark(self):
        """Where its slot stands, as the ledger spells that."""

    def save(self):
        return self.source.save(), self.target.save(), tuple(self.tasks.log), self.newest, self.has_colour

    def restore(self, saved):
        source, target, log, self.newest, self.has_colour = saved
        self.source.restore(source)
        self.target.restore(target)
        self.tasks.log = list(log)

    def close(self):
        self.source.connection.close()
        self.target.connection.close()

    def _change(self, table, key, label):
        row = {"id": key, "label": label} | ({"colour": "red"} if self.has_colour and table == "items" else {})
        return Change(table, [], [row]) if label else Change(table, [row], [])

    def _upsert(self, table, key, label):
        return f"REPLACE INTO {table} (id, label) VALUES ({key}, '{label}')"
